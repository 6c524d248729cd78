\echo Use "CREATE EXTENSION pgsink" to load this file. \quit

CREATE FUNCTION pgsink_validator(text[], oid) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION pgsink_handler() RETURNS fdw_handler
  AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FOREIGN DATA WRAPPER pgsink HANDLER pgsink_handler VALIDATOR pgsink_validator;

-- Every role may call these. Each checks that the caller has the rights of the server's owner.

CREATE FUNCTION pgsink_doctor(server name DEFAULT NULL)
  RETURNS TABLE (server name, severity text, table_name text, message text, hint text)
  AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION pgsink_migrate(server name, tables text[] DEFAULT NULL, dry_run boolean DEFAULT false)
  RETURNS TABLE (table_name text, action text, detail text) AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION pgsink_backfill(server name, tables text[] DEFAULT NULL, migrate boolean DEFAULT NULL)
  RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION pgsink_sync(server name DEFAULT NULL, tables text[] DEFAULT NULL,
                            quick boolean DEFAULT false, verbose boolean DEFAULT false)
  RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION pgsink_verify(server name, tables text[] DEFAULT NULL, repair boolean DEFAULT false)
  RETURNS TABLE (table_name text, source_rows bigint, missing bigint, different bigint, extra bigint)
  AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION pgsink_reload(server name, archive_as text DEFAULT NULL, overwrite boolean DEFAULT false)
  RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION pgsink_follow(server name) RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION pgsink_pause(server name) RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE FUNCTION pgsink_stop(server name) RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE PROCEDURE pgsink_run(server name, tables text[] DEFAULT NULL, verbose boolean DEFAULT false)
  AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION pgsink_configure(server name, yaml text) RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;

-- A dropped server of kind postgres can no longer reach its source, to drop the slot there.
CREATE FUNCTION pgsink_warn_of_dropped() RETURNS event_trigger AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE EVENT TRIGGER pgsink_dropped ON sql_drop WHEN TAG IN ('DROP SERVER', 'DROP OWNED')
  EXECUTE FUNCTION pgsink_warn_of_dropped();

-- These show the servers whose owner's rights the caller has, and all of them to pg_monitor.

CREATE FUNCTION pgsink_metrics(server name DEFAULT NULL) RETURNS text AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION pgsink_status_rows()
  RETURNS TABLE (server name, state text, pid integer, last_pass_at timestamptz, lag interval,
                 last_error text, passes_total bigint, pass_errors_total bigint,
                 rows_written_total bigint, rows_quarantined_total bigint, last_pass_rows bigint,
                 last_pass_duration interval, retained_wal_bytes bigint)
  AS 'MODULE_PATHNAME' LANGUAGE C ROWS 5;

CREATE FUNCTION pgsink_table_status_rows()
  RETURNS TABLE (server name, table_name text, class text, cursor_value text, rows_total bigint,
                 rows_refused bigint, rows_repaired bigint, last_change_at timestamptz)
  AS 'MODULE_PATHNAME' LANGUAGE C ROWS 50;

CREATE FUNCTION pgsink_progress_rows()
  RETURNS TABLE (server name, table_name text, rows_done bigint, rows_estimated bigint, pid integer)
  AS 'MODULE_PATHNAME' LANGUAGE C ROWS 1;

CREATE VIEW pgsink_status AS SELECT * FROM pgsink_status_rows();
CREATE VIEW pgsink_table_status AS SELECT * FROM pgsink_table_status_rows();
CREATE VIEW pgsink_progress AS SELECT * FROM pgsink_progress_rows();
GRANT SELECT ON pgsink_status, pgsink_table_status, pgsink_progress TO PUBLIC;
