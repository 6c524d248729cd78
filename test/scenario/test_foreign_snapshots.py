"""A statement sees one snapshot, holds nothing once it ends, and can be cancelled."""

import psycopg
import pytest

from foreign import Foreign
from harness import wait_until
from workload import LiveWriter

ROWS = 30_000
ADD_ROW = "INSERT INTO t(v) VALUES ('new')"


@pytest.fixture
def foreign(db, sqlite):
    sqlite.execute(f"""
        CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT, n INT);
        WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS})
        INSERT INTO t SELECT i, printf('%.200c', 'x'), iif(i = 20000, 'bad', i) FROM n;
        CREATE VIEW endless AS WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
        SELECT i FROM n WHERE i < 0""")
    return Foreign(db, sqlite.path).import_all()


@pytest.fixture
def writer(sqlite, foreign):
    """The application, running. It never waits for a lock."""
    with sqlite.connect() as connection:
        connection.executescript("PRAGMA busy_timeout = 0; SELECT count(*) FROM t")
        yield connection


def run_with_a_write_midway(db, writer, query):
    """The query waits at `pause()` while a row is added."""
    db.execute("CREATE FUNCTION public.pause() RETURNS void LANGUAGE sql"
               " AS 'SELECT pg_advisory_xact_lock(1)'")
    other = db.another()
    other.execute("SELECT pg_advisory_lock(1)")
    result = db.start(query)
    other.wait_until_blocked(db)
    writer.execute(ADD_ROW)
    other.execute("SELECT pg_advisory_unlock(1)")
    return result.result()[0]


def test_all_scans_of_a_statement_see_one_snapshot(db, writer):
    db.execute("""
        CREATE FUNCTION steady() RETURNS bigint STABLE LANGUAGE plpgsql AS $$ BEGIN
          BEGIN PERFORM sum(n) FROM t; EXCEPTION WHEN data_exception THEN END;
          RETURN (SELECT count(*) FROM t);
        END $$;
        CREATE FUNCTION fresh() RETURNS bigint VOLATILE LANGUAGE plpgsql
        AS 'BEGIN RETURN (SELECT count(*) FROM t); END'""")
    assert run_with_a_write_midway(
        db, writer,
        "SELECT (SELECT count(*) FROM t), pause(), (SELECT count(v) FROM t), steady(), fresh()"
    ) == (ROWS, "", ROWS, ROWS, ROWS + 1)


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_a_cursor_keeps_its_snapshot_while_statements_move_on(db, writer, foreign, isolation):
    db.execute(f"BEGIN ISOLATION LEVEL {isolation};"
               " DECLARE c CURSOR FOR SELECT id, v FROM t; MOVE 9000 c")
    writer.execute(ADD_ROW)
    assert db.value("SELECT count(*) FROM t") == ROWS + 1
    assert [row[0] for row in db.rows("FETCH ALL c")] == list(range(9001, ROWS + 1))
    db.execute("CLOSE c")
    assert (foreign.open_files(), foreign.threads()) == ([], 1)


@pytest.mark.parametrize("script", [
    "SELECT count(v) FROM t",
    "SELECT v FROM t LIMIT 9000",
    "EXPLAIN VERBOSE TABLE t",
    "ANALYZE t",
    "BEGIN; SELECT count(v) FROM t",
    "BEGIN; TABLE t",
    "BEGIN; SAVEPOINT s; SELECT v, 1 / (id - 15000) FROM t",
    "BEGIN; SAVEPOINT s; DECLARE c CURSOR FOR SELECT v FROM t; MOVE 9000 c; ROLLBACK TO s",
    "BEGIN; DECLARE c CURSOR FOR SELECT v FROM t; MOVE 9000 c; COMMIT",
    "BEGIN; DECLARE c CURSOR FOR TABLE t; SAVEPOINT s; MOVE ALL c",
    "DECLARE c CURSOR WITH HOLD FOR SELECT v FROM t",
    "BEGIN; DO 'BEGIN PERFORM * FROM t; EXCEPTION WHEN OTHERS THEN END'",
])
def test_nothing_is_held_afterwards(db, foreign, script):
    try:
        db.execute(script)
    except psycopg.DataError:
        pass
    assert (foreign.open_files(), foreign.threads()) == ([], 1)
    assert [path.name for path in foreign.path.parent.iterdir()] == [foreign.path.name]


def test_only_committed_rows_are_seen_and_the_writer_never_waits(db, writer):
    writer.executescript(f"{ADD_ROW}; BEGIN IMMEDIATE; {ADD_ROW}")
    db.execute("BEGIN; DECLARE c CURSOR FOR SELECT id FROM t ORDER BY id DESC")
    assert db.value("FETCH c") == ROWS + 1
    writer.executescript(ADD_ROW)
    assert db.value("SELECT max(id) FROM t") == ROWS + 3


def test_a_writer_that_starts_midway_is_a_serialization_failure(db, sqlite, foreign):
    db.execute("BEGIN; DECLARE c CURSOR FOR SELECT id FROM t; FETCH c")
    sqlite.execute("DELETE FROM t WHERE id > 100; PRAGMA wal_checkpoint")
    assert db.error("FETCH ALL c").sqlstate == "40001"
    db.execute("ROLLBACK")
    assert db.value("SELECT count(*) FROM t") == 100


def test_scans_agree_with_each_other_beside_a_live_writer(db, apiary):
    apiary.history(150)
    apiary.stop()
    foreign = Foreign(db, apiary.path, kind="apiary").import_all()
    query = ("SELECT (SELECT count(*) FROM task_logs), (SELECT count(message) FROM task_logs),"
             " (SELECT count(id) FROM task_logs WHERE level <> '')")
    seen = [0]
    with LiveWriter(foreign.path, rate=2000):
        while len(set(seen)) < 40:
            (count,) = set(db.rows(query)[0])
            seen.append(count)
    assert seen == sorted(seen)


@pytest.mark.parametrize("query", [
    "TABLE endless",
    "SELECT count(*) FROM endless",
    "SELECT (SELECT count(*) FROM t b WHERE b.v LIKE '%y%' || a.id) FROM t a",
])
def test_a_query_can_be_cancelled(db, foreign, query):
    db.execute("SET statement_timeout = '150ms'")
    assert "timeout" in db.error(query).message
    assert (foreign.open_files(), foreign.threads()) == ([], 1)


def test_a_backend_ends_cleanly_with_its_thread_running(db, foreign, writer):
    other = db.another()
    db.execute("BEGIN; DECLARE c CURSOR FOR SELECT v FROM t; MOVE 9000 c")
    assert foreign.threads() == 2
    other.execute("SELECT pg_terminate_backend(%s)", db.pid)
    wait_until(lambda: not other.rows("SELECT FROM pg_stat_activity WHERE pid = %s", db.pid))


def test_memory_is_bounded_by_bytes_not_rows(db, sqlite):
    sqlite.execute("""
        CREATE TABLE t(id INTEGER PRIMARY KEY, b BLOB);
        WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2100)
        INSERT INTO t SELECT i, zeroblob(iif(i > 2000, 1000000, 1)) FROM n""")
    Foreign(db, sqlite.path).import_all()

    def peak_kilobytes():
        with open(f"/proc/{db.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))

    before = peak_kilobytes()
    assert db.value("SELECT sum(length(b)) FROM t") == 100_002_000
    assert peak_kilobytes() - before < 40_000


def test_a_damaged_file_is_an_error(db, foreign):
    with open(foreign.path, "r+b") as file:
        file.seek(4096 * 900)
        file.write(b"\xff" * 4096 * 3)
    assert db.error("SELECT count(v) FROM t").sqlstate == "XX001"
    assert db.value("SELECT n FROM t WHERE id = 1") == 1
