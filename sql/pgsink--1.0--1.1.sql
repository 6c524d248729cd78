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
