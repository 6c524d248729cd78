"""A statement's functions share its view of the file, and a slow view holds nobody up."""

import psycopg
import pytest

from foreign import Foreign
from harness import wait_until


@pytest.fixture
def foreign(db, sqlite):
    sqlite.execute("""
        CREATE TABLE t(id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1);
        CREATE VIEW endless AS WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
        SELECT i FROM n WHERE i < 0""")
    foreign = Foreign(db, sqlite.path).import_all()
    db.execute("CREATE FUNCTION steady() RETURNS bigint STABLE LANGUAGE plpgsql"
               " AS 'BEGIN RETURN (SELECT count(*) FROM t); END'")
    return foreign


@pytest.mark.parametrize("first", ["(SELECT count(*) FROM t)", "steady()"])
def test_a_stable_function_shares_the_snapshot_of_a_bound_statement(db, sqlite, foreign, first):
    with sqlite.connect() as writer, db.another() as gate:
        writer.execute("SELECT * FROM t").fetchall()
        gate.execute("SELECT pg_advisory_lock(1)")
        db.connection.cursor_factory = psycopg.Cursor
        result = db.start(f"SELECT {first}, pg_advisory_xact_lock(%s::int), steady()", 1)
        gate.wait_until_blocked(db)
        writer.execute("INSERT INTO t VALUES (2)")
        gate.execute("SELECT pg_advisory_unlock(1)")
        assert result.result() == [(1, "", 1)]
        assert db.value("SELECT steady()") == 2


def test_nothing_stays_open_after_a_function_s_statement(db, foreign):
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT steady()")
    assert foreign.open_files() == []
    db.execute("SAVEPOINT s")
    db.error("SELECT 1 / (steady() - 1)")
    db.execute("ROLLBACK TO s")
    assert foreign.open_files() == []
    db.error("SELECT 1 / (steady() - 1); COMMIT")
    db.execute("ROLLBACK")
    db.error("SELECT 1 / (steady() - 1)")
    assert foreign.open_files() == [] and not db.notices


def test_a_slow_view_does_not_hold_up_drop_database(db, foreign):
    other = db.another()
    name = db.cluster.unique_name("doomed")
    other.execute(f"CREATE DATABASE {name}")
    result = db.start("TABLE endless")
    try:
        wait_until(foreign.open_files)
        other.execute("SET statement_timeout = '60s'")
        other.execute(f"DROP DATABASE {name}")
        assert not result.done()
    finally:
        other.execute("SELECT pg_cancel_backend(%s)", db.pid)
        result.exception()


def test_a_slow_view_ends_with_its_client(db, foreign):
    client = foreign.db = db.another()
    client.execute("SET client_connection_check_interval = 20")
    client.connection.pgconn.send_query(b"TABLE live.endless")
    wait_until(foreign.open_files)
    client.close()
    wait_until(lambda: not db.rows("SELECT FROM pg_stat_activity WHERE pid = %s", client.pid))
