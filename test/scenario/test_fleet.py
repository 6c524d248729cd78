"""Many instances share one schema: they create and migrate it at once, and show in its view."""

import contextlib
import datetime
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from replica import Replica
from workload import Apiary

MOMENT = datetime.timedelta(seconds=30)


def fleet(db):
    return {row.apiary_instance: row for row in db.records("SELECT * FROM apiary.apiary_fleet")}


def instances(db, sqlite, names):
    return [Replica(db.another(), sqlite.path, name, kind="sqlite", schema="copy", instance=name)
            for name in names]


def at_once(replicas):
    """Every other one migrates first, and the rest leave that to their pass."""
    def run(number):
        if number % 2:
            replicas[number].migrate()
        replicas[number].sync()

    with ThreadPoolExecutor(len(replicas)) as pool:
        list(pool.map(run, range(len(replicas))))


@pytest.mark.both_stores
def test_hosts_of_several_versions_start_and_upgrade_at_once(db, folder):
    with contextlib.ExitStack() as stack:
        hosts = [stack.enter_context(Apiary(folder / f"{n}.db", version="0.13")).history(3)
                 for n in range(4)]
        replicas = [Replica(db.another(), host.path, f"host{n}", schema="apiary")
                    for n, host in enumerate(hosts)]
        at_once(replicas)
        for host in hosts[1:]:
            host.upgrade()
        for host in hosts:
            host.run_task()
        at_once(replicas)
        for replica in replicas:
            replica.check()
    assert db.value("SELECT sum(pass_errors_total) FROM apiary.apiary_sync_source") == 0


def test_two_passes_that_both_add_a_column_do_not_deadlock(db, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)")
    replicas = instances(db, sqlite, "ab")
    at_once(replicas)
    sqlite.execute("ALTER TABLE t ADD v INT DEFAULT 7")
    # Both reach the table together when this lock goes.
    db.execute("BEGIN; LOCK copy.t")
    calls = [one.db.start(*one.statement("sync")) for one in replicas]
    for one in replicas:
        db.wait_until_blocked(one.db)
    db.execute("COMMIT")
    assert [call.result() for call in calls] == [[(1,)], [(1,)]]


def test_later_instances_load_side_by_side(db, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)")
    first, slow, quick = instances(db, sqlite, "abc")
    first.sync()
    slow.db.execute("BEGIN")
    assert slow.sync() == 1
    quick.db.execute("SET lock_timeout = '1s'")
    assert quick.sync() == 1


def test_the_view_shows_a_failing_host_and_a_silent_one(db, apiary, folder):
    silent = Replica(db, apiary.path, "silent", schema="apiary")
    silent.sync()
    with Apiary(folder / "other.db") as other:
        failing = Replica(db, other.path, "failing", schema="apiary", interval="100ms")
        failing.sync()
    before = fleet(db)
    assert all(datetime.timedelta() < row.lag < MOMENT and row.last_error is None
               for row in before.values())

    other.path.rename(folder / "moved.db")
    failing.call("follow")
    wait_until(lambda: fleet(db)["failing"].last_error)
    after = fleet(db)
    failing.call("pause")
    assert "other.db" in after["failing"].last_error
    assert after["failing"].last_contact_at > before["failing"].last_contact_at
    assert after["silent"].last_contact_at == before["silent"].last_contact_at
    assert all(after[name].lag > before[name].lag for name in before)


def test_the_view_allows_for_a_hosts_clock(loaded, db):
    db.execute("UPDATE apiary.apiary_sync_source SET last_pass_at = last_pass_at + '1 h',"
               " clock_offset = clock_offset - '1 h'")
    assert datetime.timedelta() < fleet(db)["apiary"].lag < MOMENT


def test_distribute_says_what_it_needs(db, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    assert '"instance"' in db.error(
        "CREATE SERVER s FOREIGN DATA WRAPPER pgsink"
        " OPTIONS (kind 'sqlite', database '/a.db', distribute 'true')").message
    replica = Replica(db, sqlite.path, "copy", kind="sqlite", instance="a", distribute=True)
    assert "CREATE EXTENSION citus" in replica.error().hint
