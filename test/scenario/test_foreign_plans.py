"""What is pushed down, judged by the pages that a query reads."""

import pytest

from foreign import Foreign

ROWS = 20_000
TIMES = {
    "offsets": "datetime(t + (i % 25 - 12) * 3600, 'unixepoch') || printf('%+03d:00', i % 25 - 12)",
    "go": "datetime(t - 14400, 'unixepoch') || ' -0400 EDT m=+' || i",
    "seconds": "t",
    "milliseconds": "t * 1000",
    "julian": "julianday(t, 'unixepoch')",
}


def make_events(db, sqlite, time=TIMES["offsets"], declared="TIMESTAMP"):
    """An event an hour from the start of 2024."""
    sqlite.execute(f"""
        CREATE TABLE events(id INTEGER PRIMARY KEY, task TEXT, kind TEXT, n INT,
                            at {declared}, body TEXT);
        WITH rows(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM rows WHERE i < {ROWS})
        INSERT INTO events
        SELECT i, 'task-' || (i / 10), 'kind-' || (i % 2), i % 1000, {time}, printf('%.400c', 'x')
        FROM (SELECT i, 1704067200 + i * 3600 AS t FROM rows);
        CREATE INDEX by_kind ON events(kind);
        CREATE INDEX by_task ON events(task, n);
        CREATE INDEX by_n ON events(n);
        CREATE INDEX by_time ON events(at DESC);
        CREATE TABLE keyed(task TEXT PRIMARY KEY, body TEXT) WITHOUT ROWID;
        INSERT INTO keyed SELECT task, body FROM events GROUP BY task;
        CREATE VIEW seen AS SELECT id, task, body FROM events""")
    foreign = Foreign(db, sqlite.path).import_all()
    foreign.redeclare("events", at="timestamptz")
    foreign.copy_all()
    return foreign


@pytest.fixture
def events(db, sqlite):
    return make_events(db, sqlite)


def assert_reads_little(foreign, query):
    assert foreign.check(query), query
    assert foreign.pages(query) < 250, query


def test_selective_queries_read_little(events):
    assert events.pages("SELECT body FROM events") > 2000
    for query in [
        "SELECT * FROM events WHERE id = 77",
        "SELECT * FROM events WHERE id > 19990",
        "SELECT * FROM events WHERE id IN (5, 9000, 19000)",
        "SELECT * FROM events WHERE task = 'task-77'",
        "SELECT * FROM events WHERE task = 'task-77' OR task = 'task-900'",
        "SELECT * FROM events WHERE task LIKE 'task-177%'",
        "SELECT * FROM events WHERE task = ANY (ARRAY['task-1', 'task-' || 900])",
        "SELECT * FROM events WHERE kind = 'kind-1' AND n = 7",
        "SELECT * FROM events WHERE id = (SELECT 40 + 2)",
        "SELECT * FROM events WHERE at > now() - (now() - '2026-04-10')",
        "SELECT * FROM events WHERE at >= '2026-04-10'::date",
        "SELECT * FROM events ORDER BY id DESC LIMIT 20",
        "SELECT * FROM events WHERE kind = 'kind-1' ORDER BY id DESC LIMIT 20",
        "SELECT * FROM events ORDER BY at LIMIT 20 OFFSET 5",
        "SELECT * FROM events ORDER BY at DESC NULLS LAST LIMIT 20",
        "SELECT * FROM events ORDER BY n DESC, id LIMIT 3",
        "SELECT max(at) FROM events",
        "SELECT min(id), max(id) FROM events",
        "SELECT kind, count(*) FROM events GROUP BY kind",
        "SELECT * FROM keyed WHERE task IN ('task-5', 'task-1500')",
        "SELECT * FROM seen WHERE task = 'task-5'",
        "SELECT * FROM seen WHERE id = 5",
        "SELECT * FROM events a JOIN events b ON b.id = a.n WHERE a.task = 'task-50'",
        "SELECT * FROM events JOIN (VALUES ('task-3'), ('task-999')) v(task) USING (task)",
    ]:
        assert_reads_little(events, query)


@pytest.mark.parametrize("time, declared", [
    *((time, "TIMESTAMP") for time in TIMES), ("offsets", "TEXT"), ("seconds", "")])
def test_a_time_range_uses_the_index_whatever_the_spelling(db, sqlite, time, declared):
    foreign = make_events(db, sqlite, TIMES[time], declared)
    query = "SELECT * FROM events WHERE at >= '2025-01-01 03:00Z' AND at < '2025-01-02 03:00Z'"
    assert len(foreign.check(query)) == 24
    assert foreign.pages(query) < 400


def test_a_generic_plan_searches_with_each_parameter(db, events):
    db.execute("SET plan_cache_mode = force_generic_plan;"
               " PREPARE find(text[], int)"
               " AS SELECT id FROM events WHERE task = ANY ($1) AND n > $2")
    assert db.column("EXECUTE find('{task-1, task-2}', 27)") == [28, 29]
    assert db.column("EXECUTE find('{task-3, NULL}', 38)") == [39]
    assert db.column("EXECUTE find(NULL, 0)") == []
    assert events.pages("EXECUTE find('{task-1}', 0)") < 50


def test_a_large_scan_has_two_threads_and_keeps_rowid_order(db, events):
    for query in ["SELECT id, body FROM events", "SELECT id, body FROM events ORDER BY id DESC"]:
        assert events.scans(query)[0]["Reader Threads"] == 2
        events.check(query, ordered=True)
    assert events.scans("SELECT * FROM events LIMIT 5")[0]["Reader Threads"] == 1


def test_groups_past_work_mem_are_left_to_postgresql(db, events):
    query = "SELECT task, avg(n), sum(id), max(at) FROM events GROUP BY task HAVING min(n) > 3"
    for work_mem, fallback_runs in [("16MB", 0), ("64kB", 1)]:
        db.execute(f"SET work_mem = '{work_mem}'; SET enable_sort = off")
        pushed, fallback = events.scans(query)
        assert (pushed["Pushed Aggregation"], fallback["Actual Loops"]) == ("events", fallback_runs)
        events.check(query)


def test_estimates_before_and_after_analyze(db, events):
    def estimate(query):
        return db.value(f"EXPLAIN (FORMAT JSON) {query}")[0]["Plan"]["Plan Rows"]

    assert estimate("TABLE events") == ROWS
    assert estimate("SELECT * FROM events WHERE id = 5") == 1
    assert estimate("SELECT * FROM events WHERE id <= 100") == pytest.approx(100, abs=2)
    assert estimate("SELECT * FROM events WHERE task = 'task-7'") == pytest.approx(10, abs=2)
    joined = estimate("SELECT * FROM events a JOIN events b ON a.n = b.id")
    assert joined == pytest.approx(ROWS, 0.01)
    db.execute("ANALYZE events, seen")
    assert estimate("SELECT * FROM events WHERE kind = 'kind-1'") == ROWS / 2
    assert estimate("TABLE seen") == ROWS


def test_query_shapes_that_pushdown_must_not_disturb(db, events):
    db.execute("CREATE TABLE public.local AS SELECT generate_series(1, 9) AS id;"
               " ALTER FOREIGN TABLE live.events DROP kind; ALTER TABLE copy.events DROP kind")
    for query in [
        "SELECT e FROM events e WHERE id < 3",
        "SELECT FROM events WHERE n = 3",
        "SELECT tableoid::regclass::text FROM events WHERE id = 1",
        "SELECT n FROM events ORDER BY n FETCH FIRST 2 ROWS WITH TIES",
        "SELECT DISTINCT n FROM events ORDER BY n LIMIT 30",
        "SELECT n, count(*) OVER () FROM events ORDER BY n LIMIT 1",
        "SELECT id FROM events WHERE id % 7 = 0 ORDER BY at LIMIT 30",
        "SELECT generate_series(1, (id % 2)::int), id FROM events ORDER BY at LIMIT 30",
        "SELECT n, count(*) FROM events WHERE n < 3 GROUP BY ROLLUP (n)",
        "SELECT n, grouping(n) FROM events WHERE n = 3 GROUP BY n",
        "SELECT count(*), sum(n) FROM events WHERE now() IS NULL",
        "SELECT count(*), sum(n) FROM events WHERE id = (SELECT NULL::int)",
        "SELECT count(DISTINCT n), count(*) FILTER (WHERE n = 1) FROM events",
        "SELECT 1 FROM events HAVING count(*) > (SELECT 5)",
        "SELECT l.id, g.* FROM local l, LATERAL"
        " (SELECT task, sum(n) FROM events WHERE id < 9 * l.id GROUP BY 1) g",
        "SELECT * FROM local l LEFT JOIN LATERAL"
        " (SELECT l.id + n FROM events WHERE id = l.id) e ON true",
        "SELECT id FROM (SELECT id, at FROM events UNION ALL SELECT id, now() FROM local) u"
        " ORDER BY at LIMIT 3",
        "SELECT * FROM local JOIN events USING (id) FOR UPDATE OF local",
    ]:
        events.check(query)
