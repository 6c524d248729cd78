"""Real standbys of the source and of the target, and what their promotion does."""

import signal

import pytest

from capture import PLAIN, SOURCE_SETTINGS, Capture, server_version
from harness import wait_until

needs_failover_slots = pytest.mark.skipif(server_version() < 17, reason="needs PostgreSQL 17")


def catch_up(standby, primary):
    with primary.connect() as ahead, standby.connect() as behind:
        end = ahead.value("SELECT pg_current_wal_flush_lsn()::text")
        wait_until(lambda: behind.value("SELECT pg_last_wal_replay_lsn() >= %s", end))


def promote(standby):
    session = standby.connect()
    assert session.value("SELECT pg_promote()")
    return session


class Pair:
    """A source with a standby that has a copy of the capture's slot."""

    def __init__(self, db, primary, standby):
        self.primary, self.standby = primary, standby
        self.capture = Capture(db, primary.connect()).start(
            PLAIN + "; INSERT INTO t VALUES (1, 'a')", host=f"{standby.host},{primary.host}")
        # Only a comparison would undo this.
        db.execute("UPDATE up.t SET v = 'by hand'")

    def copy_slot(self):
        def is_copied():
            self.capture.source.execute("SELECT pg_log_standby_snapshot()")
            self.capture.sync(), self.capture.sync()
            catch_up(self.standby, self.primary)
            with self.standby.connect() as standby:
                standby.execute("SELECT pg_sync_replication_slots()")
                return standby.rows("SELECT FROM pg_replication_slots WHERE NOT temporary")

        wait_until(is_copied)

    def fail_over(self):
        self.primary.stop(signal.SIGQUIT)
        self.standby.stop()
        self.standby.start()
        self.capture.source = promote(self.standby)


@pytest.fixture
def pair(db, new_cluster):
    primary = new_cluster(SOURCE_SETTINGS)
    primary.connect().execute("SELECT pg_create_physical_replication_slot('standby', true)")
    standby = new_cluster({"hot_standby_feedback": "on", "primary_slot_name": "standby"},
                          primary=primary)
    return Pair(db, primary, standby)


@needs_failover_slots
def test_a_follower_goes_on_after_a_failover(pair):
    pair.copy_slot()
    capture = pair.capture
    with capture.following():
        capture.source.execute("INSERT INTO t VALUES (2, 'applied after the slot was copied')")
        wait_until(lambda: len(capture.rows()) == 2)
    capture.source.execute("INSERT INTO t VALUES (3, 'not applied before the failover')")
    catch_up(pair.standby, pair.primary)
    pair.fail_over()
    with capture.following():
        capture.source.execute("INSERT INTO t VALUES (4, 'on the new timeline')")
        capture.converge("t WHERE id > 1")
    assert capture.doctor() == []
    assert capture.differences() == [("t", 0, 1, 0)]
    assert capture.slots()[0].failover


@needs_failover_slots
@pytest.mark.parametrize("lost_table", ["t", "other"])
def test_a_failover_needs_a_reload_only_if_it_lost_what_the_target_has(pair, lost_table):
    capture = pair.capture
    capture.source.execute("CREATE TABLE other (LIKE t)")
    pair.copy_slot()
    pair.standby.stop()
    capture.source.execute(f"INSERT INTO {lost_table} SELECT generate_series(10, 999)")
    capture.sync()
    pair.fail_over()
    capture.source.execute("INSERT INTO t VALUES (2, 'in WAL that the old primary had used');"
                           " INSERT INTO other SELECT generate_series(1, 2000)")
    if lost_table == "t":
        assert "has lost changes" in capture.error().message
        capture.call("reload")
        capture.after("DELETE FROM t WHERE id = 1")
    else:
        assert capture.sync() == 1
        assert capture.differences() == [("t", 0, 1, 0)]


@needs_failover_slots
def test_no_pass_gets_ahead_of_a_standby_that_the_source_waits_for(pair):
    capture = pair.capture
    pair.standby.stop()
    pair.primary.restart({"synchronized_standby_slots": "standby"})
    capture.source = pair.primary.connect()
    capture.source.execute("INSERT INTO t VALUES (2, 'b')")
    capture.db.execute("SET statement_timeout = '700ms'")
    for function in "sync", "backfill":
        assert capture.error(function).sqlstate == "57014"
    capture.db.execute("RESET statement_timeout")
    pair.standby.start()
    assert capture.sync() == 1


def test_the_new_primary_is_found_and_without_the_slot_needs_a_reload(pair):
    capture = pair.capture
    assert capture.after("UPDATE t SET v = 'b'") == 1
    catch_up(pair.standby, pair.primary)
    pair.fail_over()
    assert "no failover slot" in capture.error().message
    capture.call("reload")
    capture.after("INSERT INTO t VALUES (2, 'c')")


@pytest.mark.parametrize("original", ["lives", "is gone"])
def test_a_promoted_copy_of_the_target_leaves_the_slot_alone(new_cluster, source, original):
    target = new_cluster({"shared_preload_libraries": "pgsink"})
    capture = Capture(target.connect(), source)
    capture.db.execute("CREATE EXTENSION pgsink")
    capture.start().call("follow")
    standby = new_cluster(primary=target)
    target.stop()
    (slot,) = wait_until(lambda: [slot for slot in capture.slots() if not slot.active])
    source.execute("INSERT INTO t VALUES (1, 'a')")
    copy = Capture(promote(standby), source)
    assert "promoted" in copy.await_state("needs_reload").last_error
    assert [now.confirmed_flush_lsn for now in capture.slots()] == [slot.confirmed_flush_lsn]
    if original == "is gone":
        hint = copy.error().hint
        copy.db.execute(hint[hint.index("UPDATE"):])
        assert copy.after() <= 1
        assert len(copy.slots()) == 1
    else:
        copy.call("reload")
        copy.after("INSERT INTO t VALUES (2, 'b')")
        copy.call("stop")
        target.start()
        capture.db = target.connect()
        capture.converge()
        assert capture.made_on_source() == ([slot.slot_name], [slot.slot_name])
