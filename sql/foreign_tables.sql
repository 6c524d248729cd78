CREATE EXTENSION pgsink;
\getenv folder PG_ABS_BUILDDIR
\set file :folder /runs.db
\! sqlite3 "$PG_ABS_BUILDDIR/runs.db" "CREATE TABLE runs(id INTEGER PRIMARY KEY, agent TEXT COLLATE NOCASE, turns INT, at DATETIME, usage JSON); CREATE INDEX by_time ON runs(at)"
\! sqlite3 "$PG_ABS_BUILDDIR/runs.db" "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40) INSERT INTO runs SELECT i, iif(i % 4, 'coder', 'Coder'), i, date('2026-01-01', i || ' days') || ' 23:30:00-04:00', json_object('tokens', i) FROM n"
\! sqlite3 "$PG_ABS_BUILDDIR/runs.db" "INSERT INTO runs VALUES (41, 'reviewer', 'n/a', 'soon', 'timed out')"
CREATE SERVER app FOREIGN DATA WRAPPER pgsink OPTIONS (kind 'sqlite', database :'file');
IMPORT FOREIGN SCHEMA main FROM SERVER app INTO public;
\d runs
SET timezone = 'UTC';
SET datestyle = 'ISO';

-- Times compare as instants, and text by PostgreSQL's rules.
SELECT * FROM runs WHERE at >= '2026-01-05' AND at < '2026-01-07';
SELECT agent, count(*), max(at) FROM runs WHERE id <= 40 GROUP BY agent ORDER BY 2;

-- A repaired value warns, and a refused one is an error or NULL.
SELECT at, usage FROM runs WHERE id = 41;
SELECT sum(turns) FROM runs;
ALTER FOREIGN TABLE runs OPTIONS (ADD on_error 'null');
SELECT sum(turns), avg(turns) FROM runs;

-- What is pushed down.
EXPLAIN (VERBOSE, COSTS OFF) SELECT turns FROM runs WHERE at > now() - interval '1 day' AND upper(agent) = 'CODER';
EXPLAIN (VERBOSE, COSTS OFF) SELECT turns FROM runs WHERE agent IN ('a', 'b') ORDER BY id DESC LIMIT 3;
EXPLAIN (COSTS OFF) SELECT turns FROM runs ORDER BY at LIMIT 3;
EXPLAIN (COSTS OFF) SELECT count(*), sum(turns) FROM runs WHERE agent LIKE 'c%';
