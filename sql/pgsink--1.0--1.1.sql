\echo Use "ALTER EXTENSION pgsink UPDATE" to load this file. \quit

-- pgsink_status gains a column. It is replaced in place, which keeps its grants and the views on it.
ALTER FUNCTION pgsink_status_rows() RENAME TO pgsink_status_rows_1_0;
CREATE FUNCTION pgsink_status_rows()
  RETURNS TABLE (server name, state text, pid integer, last_pass_at timestamptz, lag interval,
                 last_error text, passes_total bigint, pass_errors_total bigint,
                 rows_written_total bigint, rows_quarantined_total bigint, last_pass_rows bigint,
                 last_pass_duration interval, retained_wal_bytes bigint, last_error_at timestamptz)
  AS 'MODULE_PATHNAME' LANGUAGE C ROWS 5;
CREATE OR REPLACE VIEW pgsink_status AS SELECT * FROM pgsink_status_rows();
DROP FUNCTION pgsink_status_rows_1_0();

CREATE FUNCTION pgsink_cutover(server name, dry_run boolean DEFAULT false)
  RETURNS TABLE (table_name text, action text, detail text) AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION pgsink_reports(server name, schema name DEFAULT NULL) RETURNS SETOF text
  AS 'MODULE_PATHNAME' LANGUAGE C ROWS 10;

CREATE FUNCTION pgsink_history_rows()
  RETURNS TABLE (server name, instance text, started_at timestamptz, duration interval,
                 passes bigint, rows_changed bigint, error text)
  AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE VIEW pgsink_history AS SELECT * FROM pgsink_history_rows();
GRANT SELECT ON pgsink_history TO PUBLIC;

CREATE FUNCTION pgsink_files_rows()
  RETURNS TABLE (server name, instance text, path text, state text, last_pass_at timestamptz,
                 last_error text)
  AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE VIEW pgsink_files AS SELECT * FROM pgsink_files_rows();
GRANT SELECT ON pgsink_files TO PUBLIC;

DROP FUNCTION pgsink_reload(name, text, boolean);
CREATE FUNCTION pgsink_reload(server name, archive_as text DEFAULT NULL,
                              overwrite boolean DEFAULT false, instance text DEFAULT NULL)
  RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE C;

COMMENT ON FOREIGN DATA WRAPPER pgsink IS 'Reads and replicates SQLite files, and captures PostgreSQL';
COMMENT ON EVENT TRIGGER pgsink_dropped IS 'Warns when a dropped server leaves a slot on its source';

COMMENT ON FUNCTION pgsink_backfill IS 'Compares every row with the source and writes what differs';
COMMENT ON FUNCTION pgsink_configure IS 'Creates or alters a server to match a pgsink.yaml';
COMMENT ON FUNCTION pgsink_cutover IS 'Makes a replica the application''s own database';
COMMENT ON FUNCTION pgsink_doctor IS 'Checks the source, the config and the target';
COMMENT ON FUNCTION pgsink_follow IS 'Starts a background worker that keeps the target current';
COMMENT ON FUNCTION pgsink_metrics IS 'Returns metrics in the Prometheus text format';
COMMENT ON FUNCTION pgsink_migrate IS 'Adds missing tables, columns and indexes to the target';
COMMENT ON FUNCTION pgsink_pause IS 'Ends the background worker that pgsink_follow started';
COMMENT ON FUNCTION pgsink_reload IS 'Accepts a replaced source, or resumes a stopped server';
COMMENT ON FUNCTION pgsink_reports IS 'Creates or replaces the views that report on Apiary';
COMMENT ON FUNCTION pgsink_stop IS 'Stops a server, and drops what pgsink made on its source';
COMMENT ON FUNCTION pgsink_sync IS 'Copies the source''s changes once; returns the rows changed';
COMMENT ON FUNCTION pgsink_verify IS 'Counts the rows that differ between source and target';
COMMENT ON PROCEDURE pgsink_run IS 'Keeps the target current in this session until it is cancelled';

COMMENT ON VIEW pgsink_files IS 'The state of each file of a server with the option databases';
COMMENT ON VIEW pgsink_history IS 'Recent calls, failures, and each minute of a follower''s work';
COMMENT ON VIEW pgsink_progress IS 'How far each running load or verify has come';
COMMENT ON VIEW pgsink_status IS 'State, lag, last error and counters of each server';
COMMENT ON VIEW pgsink_table_status IS 'Counters and quarantined rows of each replicated table';

COMMENT ON FUNCTION pgsink_files_rows IS 'Internal: the rows of the view pgsink_files';
COMMENT ON FUNCTION pgsink_handler IS 'Internal: the handler of the wrapper pgsink';
COMMENT ON FUNCTION pgsink_history_rows IS 'Internal: the rows of the view pgsink_history';
COMMENT ON FUNCTION pgsink_progress_rows IS 'Internal: the rows of the view pgsink_progress';
COMMENT ON FUNCTION pgsink_status_rows IS 'Internal: the rows of the view pgsink_status';
COMMENT ON FUNCTION pgsink_table_status_rows IS 'Internal: the rows of the view pgsink_table_status';
COMMENT ON FUNCTION pgsink_validator IS 'Internal: checks the options of the wrapper pgsink';
COMMENT ON FUNCTION pgsink_warn_of_dropped IS 'Internal: run by the event trigger pgsink_dropped';

-- By this the command proves that the server reads the very file that it sees itself.
CREATE FUNCTION pgsink_file_identity(path text) RETURNS text AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION pgsink_file_identity IS
  'Internal: lets the pgsink command prove that the server reads the same file as it does';
