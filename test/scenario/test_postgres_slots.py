"""The slot and publication: their life, and that nothing is lost or applied twice."""


import psutil
import pytest

from capture import (PARTITIONED, PASSING_PARTITION, PLAIN, SOURCE_SETTINGS, Capture,
                     server_version, source_database)
from harness import wait_until

NOTHING = ([], [])


def await_nothing_on_source(capture):
    wait_until(lambda: capture.made_on_source() == NOTHING)


def test_one_name_is_kept_over_a_pause_dropped_by_stop_and_made_anew_by_reload(capture):
    with capture.start().following():
        capture.await_state("following")
    slots, publications = capture.made_on_source()
    assert slots == publications and len(slots) == 1 and slots[0].startswith("pgsink_")
    assert capture.status().retained_wal_bytes >= 0
    capture.call("follow")
    wait_until(lambda: capture.slots()[0].active)
    capture.call("stop")
    assert capture.made_on_source() == NOTHING
    capture.source.execute("INSERT INTO t VALUES (1, 'a')")
    assert "stopped" in capture.error().message
    assert capture.call("reload") == 1
    capture.after("DELETE FROM t")


def test_a_first_load_that_fails_or_is_rolled_back_leaves_nothing(capture):
    capture.source.execute(PLAIN + "; INSERT INTO t VALUES (1, 'not a number')")
    assert capture.create({"t": {"types": {"v": "int"}}}).error().sqlstate == "22P02"
    await_nothing_on_source(capture)
    capture.source.execute("UPDATE t SET v = '1'")
    for undo in ["ROLLBACK", "ROLLBACK TO s; COMMIT"]:
        capture.db.execute(f"BEGIN; SAVEPOINT s; SELECT pgsink_sync('up'); {undo}")
        await_nothing_on_source(capture)
    assert capture.after() == 1


def test_a_load_waits_for_an_open_transaction_and_can_be_cancelled_meanwhile(capture):
    capture.source.execute(PLAIN)
    writer = capture.create().source.another()
    writer.execute("BEGIN; INSERT INTO t VALUES (1, 'open')")
    capture.db.execute("SET statement_timeout = '300ms'")
    assert capture.error().sqlstate == "57014"
    capture.db.execute("RESET statement_timeout")
    load = capture.db.start("SELECT pgsink_sync('up')")
    wait_until(lambda: len(capture.slots()) > 0)
    capture.source.execute("INSERT INTO t VALUES (2, 'meanwhile')")
    writer.execute("COMMIT")
    load.result()
    capture.after()


def test_a_pass_that_is_rolled_back_confirms_nothing(capture):
    capture.start().db.execute("BEGIN")
    for number in range(3):
        capture.source.execute(f"INSERT INTO t VALUES ({number}, 'a')")
        assert capture.sync() == 1
    capture.db.execute("ROLLBACK")
    assert capture.after() == 3


def test_the_slot_advances_while_the_captured_tables_are_idle(capture):
    capture.start(interval="200ms").source.execute("CREATE TABLE other AS SELECT 1")
    written = capture.source_lsn()
    capture.sync(), capture.sync()
    assert capture.has_confirmed(written)
    with capture.following():
        capture.source.execute("INSERT INTO other SELECT generate_series(1, 1000)")
        written = capture.source_lsn()
        wait_until(lambda: capture.has_confirmed(written))
    assert capture.after("INSERT INTO t VALUES (1, 'a')") == 1


@pytest.mark.parametrize("damage, cause", [
    ("SELECT pg_drop_replication_slot('{0}')", "missing"),
    ("SELECT pg_drop_replication_slot('{0}');"
     " SELECT pg_create_logical_replication_slot('{0}', 'pgoutput')", "moved past"),
    ("DROP PUBLICATION {0}; CREATE PUBLICATION {0} FOR TABLE t", "publication"),
    ("ALTER PUBLICATION {0} SET (publish = 'insert')", "publication")])
def test_a_gap_needs_a_reload(capture, damage, cause):
    capture.start().source.execute("INSERT INTO t VALUES (1, 'a')")
    capture.source.execute(damage.format(capture.slots()[0].slot_name))
    assert cause in capture.error().message
    with capture.following():
        assert "pgsink_reload" in capture.await_state("needs_reload").last_error
        capture.call("reload")
        capture.check()


@pytest.mark.parametrize("limit", ["WHERE (id > 1)", "(id)"])
def test_a_publication_that_leaves_out_rows_or_columns_needs_a_reload(capture, limit):
    capture.start(PLAIN + "; INSERT INTO t VALUES (1, 'a'), (2, 'b')", interval="1h")
    with capture.following():
        capture.source.execute("UPDATE t SET v = 'c'")
        capture.converge()
        (slot,) = capture.slots()
        capture.source.execute(f"ALTER PUBLICATION {slot.slot_name} SET TABLE t {limit}")
        capture.source.execute("UPDATE t SET v = 'd'")
        assert "rows or columns" in capture.await_state("needs_reload").last_error
        assert capture.rows() == ["(1,c)", "(2,c)"]
    assert "rows or columns" in capture.error().message
    capture.call("reload")
    capture.after("UPDATE t SET v = 'e'")


def test_a_reload_that_fails_leaves_the_capture_as_it_was(capture):
    capture.start().source.execute("INSERT INTO t VALUES (1, 'a')")
    made = capture.made_on_source()
    capture.db.alter_server("up", config={"tables": {"t": {}, "mistyped": {}}})
    assert "no table" in capture.error("reload").message
    capture.db.alter_server("up", config={"tables": {"t": {}}})
    capture.db.execute("ALTER TABLE up.t ADD CONSTRAINT refuses CHECK (v <> 'a')")
    assert capture.error("reload").sqlstate == "23514"
    capture.db.execute("ALTER TABLE up.t DROP CONSTRAINT refuses")
    wait_until(lambda: capture.made_on_source() == made)
    assert capture.after() == 1


@pytest.mark.skipif(server_version() < 18, reason="needs PostgreSQL 18")
@pytest.mark.parametrize("function", ["sync", "backfill"])
def test_a_pass_with_nothing_to_do_keeps_the_slot_from_idling_out(capture, function):
    capture.start()
    for _ in range(4):
        idle_since = capture.slots()[0].inactive_since
        capture.call(function)
        wait_until(lambda: (capture.slots()[0].inactive_since or idle_since) > idle_since)


def test_a_slot_that_nears_its_limit_warns_and_then_needs_a_reload(db, new_cluster):
    upstream = new_cluster({**SOURCE_SETTINGS, "max_slot_wal_keep_size": "64MB"}, tcp=True)
    capture = Capture(db, upstream.connect()).start()

    def write_segments(count):
        for _ in range(count):
            capture.source.execute("INSERT INTO t SELECT count(*) FROM t; SELECT pg_switch_wal()")

    assert capture.doctor("warning") == []
    write_segments(4)
    assert "retains" in capture.doctor("warning")[0]
    capture.after()
    assert "retains" in db.notices[-1].message
    assert capture.status().retained_wal_bytes > 48 << 20
    write_segments(6)
    capture.source.execute("CHECKPOINT")
    assert "invalidated" in capture.error().message
    capture.call("reload")
    capture.check()


def test_a_follower_lets_its_source_restart_and_notices_a_promotion(db, new_cluster):
    upstream = new_cluster(SOURCE_SETTINGS, tcp=True)
    capture = Capture(db, upstream.connect()).start()
    capture.call("follow")
    for number in range(2):
        capture.source.execute(f"INSERT INTO t VALUES ({number}, 'a')")
        capture.converge()
        upstream.stop()
        if number == 1:
            (upstream.data / "standby.signal").touch()
        upstream.start()
        capture.source = upstream.connect()
    capture.source.execute("SELECT pg_promote()")
    if server_version() < 17:
        assert "failover" in capture.await_state("needs_reload").last_error
    else:
        capture.source.execute("DELETE FROM t")
        capture.converge()
    upstream.stop()
    capture.call("stop")
    assert "pg_drop_replication_slot" in db.notices[-1].hint


def test_a_leftover_slot_has_its_own_error(capture):
    capture.start().db.execute("DROP SCHEMA up CASCADE")
    error = capture.error()
    assert error.sqlstate == "42710" and "left over" in error.message
    capture.call("reload")
    capture.after("INSERT INTO t VALUES (1, 'a')")


def test_dropping_a_server_says_what_remains_unless_it_was_stopped(capture):
    db = capture.start().db
    db.execute("DROP SERVER up CASCADE")
    (warning,) = [notice for notice in db.notices if notice.severity == "WARNING"]
    other = Capture(db, capture.source, "other").create()
    assert "orphan" in other.doctor("warning")[0]
    capture.source.execute(warning.hint.removeprefix("On the source, run "))
    assert capture.made_on_source() == NOTHING
    other.sync(), other.call("stop")
    db.execute("DROP SERVER other CASCADE")
    assert [notice for notice in db.notices if notice.severity == "WARNING"] == [warning]


def test_a_restored_dump_leaves_the_original_slot_alone(capture, cluster):
    dump = capture.start().db.dump()
    capture.source.execute("INSERT INTO t VALUES (1, 'a')")
    with cluster.database(extension=False) as restored:
        restored.psql(dump)
        copy = Capture(restored, capture.source)
        assert "pgsink_reload" in copy.error().hint
        copy.call("reload")
        assert len(capture.slots()) == 2
        copy.call("stop")
    assert capture.after() == 1


def test_a_large_transaction_is_whole_and_outlasts_a_short_sender_timeout(capture):
    capture.start().source.execute(
        f"ALTER DATABASE {capture.source.dbname} SET wal_sender_timeout = '200ms'")
    with capture.following():
        follower = psutil.Process(capture.await_state("following").pid)
        wait_until(lambda: capture.slots()[0].active)
        holder = capture.db.another()
        holder.execute("BEGIN; LOCK up.t")
        capture.source.execute("INSERT INTO t SELECT n, repeat('x', 1000)"
                               " FROM generate_series(1, 150000) n")
        holder.execute("SELECT pg_sleep(0.5); COMMIT")
        assert wait_until(lambda: capture.db.value("SELECT count(*) FROM up.t")) == 150000
        memory = follower.memory_info()
        assert memory.rss - memory.shared < 64 << 20
        assert capture.status().pass_errors_total == 0


def test_the_source_may_be_another_database_of_the_same_cluster(source_cluster, source):
    with source_database(source_cluster) as db:
        db.execute("CREATE EXTENSION pgsink")
        source.execute(PLAIN + "; INSERT INTO t VALUES (1, 'a')")
        capture = Capture(db, source).create()
        db.execute("BEGIN; CREATE TABLE written ()")
        assert "same cluster" in capture.error().message
        db.execute("ROLLBACK")
        assert capture.after() == 1
        capture.after("ALTER TABLE t ADD n int DEFAULT 5; INSERT INTO t VALUES (2, 'b')")
        capture.call("reload")
        with capture.following():
            source.execute("ALTER TABLE t ADD m int DEFAULT 6; DELETE FROM t WHERE id = 1")
            capture.converge()


def test_a_follower_in_the_sources_cluster_compares_when_the_stream_asks(source_cluster, source):
    with source_database(source_cluster) as db:
        db.execute("CREATE EXTENSION pgsink")
        capture = Capture(db, source).start(PARTITIONED)
        source.execute(PASSING_PARTITION)
        assert "pgsink_backfill" in capture.error().hint
        with capture.following():
            capture.converge()
            assert capture.status().pass_errors_total == 1  # the call


def test_a_source_without_room_for_temporary_files_is_streamed(capture):
    capture.start().source.execute(
        f"ALTER DATABASE {capture.source.dbname} SET temp_file_limit = 0;"
        f" ALTER DATABASE {capture.source.dbname} SET work_mem = 64")
    assert capture.after("INSERT INTO t SELECT generate_series(1, 5000)") == 5000


def test_a_large_backlog_of_long_values_is_streamed(capture):
    source = capture.start(PLAIN + "; ALTER TABLE t ALTER v SET STORAGE EXTERNAL").source
    source.execute("""DO $$ BEGIN FOR n IN 1..400 LOOP
        INSERT INTO t VALUES (n, repeat(md5(n::text), 1500)); COMMIT; END LOOP; END $$""")
    source.execute(f"ALTER DATABASE {source.dbname} SET log_statement = 'all'")
    start = source.cluster.log_size()
    assert capture.after(columns="id, md5(v)") == 400
    assert "START_REPLICATION" in source.cluster.log(start)
    assert "COPY (SELECT data" not in source.cluster.log(start)


@pytest.mark.parametrize("spare_slot", [True, False])
def test_a_large_backlog_arrives_exactly_once_though_it_is_read_in_parts(capture, spare_slot):
    source = capture.start("CREATE TABLE t (n int, v text); ALTER TABLE t REPLICA IDENTITY FULL;"
                           "CREATE TABLE other (v text)").source
    with source.another() as long:
        long.execute("BEGIN; INSERT INTO t VALUES (-1, 'spans the parts')")
        source.execute("""DO $$ BEGIN FOR n IN 1..2000 LOOP
            INSERT INTO t VALUES (n, 'a'); INSERT INTO other SELECT repeat('x', 1900)
            FROM generate_series(1, 5); COMMIT; END LOOP; END $$""")
        long.execute("INSERT INTO t VALUES (-2, 'spans the parts'); COMMIT")
    if not spare_slot:
        source.execute("SELECT pg_create_physical_replication_slot('taken_' || n, false, true)"
                       " FROM generate_series((SELECT count(*) + 1 FROM pg_replication_slots),"
                       " current_setting('max_replication_slots')::int) n")
    assert capture.after(columns="n, v") == 2002
    wait_until(lambda: len(capture.made_on_source()[0]) == 1)
