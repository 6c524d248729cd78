"""`pgsink sync --direct` loses nothing, and goes on by itself, whatever befalls its target."""

import contextlib
import os
import random
import time

import pytest

from command import Command
from harness import Relay, wait_until
from oracle import Oracle
from workload import VERSIONS, Apiary

SEEDS = range(int(os.environ.get("PGSINK_SEEDS", 2)))
COMMIT = b"COMMIT\0"


def catches_up(db, apiary):
    oracle = Oracle(db, "apiary", database=apiary.path, instance="prod")
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: not oracle.problems())
    oracle.check()


def follow(cli, dsn, interval="1h"):
    cli.configure(target={"dsn": dsn}, sync={"interval": interval})
    cli.run("backfill", "--direct", "--migrate")
    sync = cli.start("sync", "--direct", "--migrate", "-v")
    sync.wait_for("no changes")
    return sync


@pytest.fixture
def relay(cluster):
    with Relay(cluster) as started:
        yield started


@pytest.mark.parametrize("fault", ["cut before", "cut after", "silence"])
def test_a_connection_that_fails_during_commit(cli, db, apiary, relay, fault):
    sync = follow(cli, relay.dsn(db) + " tcp_user_timeout=1000")
    written = "SELECT rows_written_total FROM apiary.apiary_sync_source"
    before = db.value(written)
    has_failed = relay.at(COMMIT, fault)
    apiary.log_service()
    assert has_failed.wait(30)
    sync.wait_for("lost the connection")
    # After a silence, the server still has the old transaction open, with its locks.
    catches_up(db, apiary)
    assert db.value(written) == before + 1
    assert sync.stop() == 0


def test_a_slow_statement_is_not_taken_for_a_silent_network(cli, db, apiary, relay):
    sync = follow(cli, relay.dsn(db) + " tcp_user_timeout=600")
    db.add_trigger("apiary.service_logs", "PERFORM pg_sleep(1.5)")
    apiary.log_service()
    catches_up(db, apiary)
    assert "pass failed" not in sync.output()


@pytest.fixture
def long_read(cli, db, sqlite, relay):
    """The owner's connection to a file that is large enough to be read under a lock."""
    sqlite.execute("""
        CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 20000)
        INSERT INTO t SELECT i, 'v' || i FROM n""")
    cli.configure(source={"dsn": "source.db", "kind": "sqlite"}, target={"dsn": relay.dsn(db)})
    with sqlite.connect() as owner:
        owner.execute("UPDATE t SET v = 'in the WAL' WHERE id = 1")
        yield owner


def test_a_silent_network_does_not_hold_the_owners_checkpoint_back(cli, long_read, relay):
    is_silent = relay.at(b"PGCOPY", "silence")
    backfill = cli.start("backfill", "--direct", "--migrate")
    assert is_silent.wait(30)
    long_read.execute("UPDATE t SET v = 'later' WHERE id = 2")
    long_read.execute("PRAGMA busy_timeout = 20000")
    assert long_read.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)
    assert backfill.process.poll() is None


def test_a_slow_target_does_not_hold_the_owners_checkpoint_back(cli, db, long_read):
    long_read.execute("UPDATE t SET v = printf('%.*c', 1000, 'x') || id")
    cli.run("migrate", "--direct")
    db.execute("CREATE TABLE go ()")
    db.add_trigger("prod.t", "WHILE NEW.id = 1 AND NOT EXISTS (TABLE public.go) LOOP"
                   " PERFORM pg_sleep(0.05); END LOOP")
    backfill = cli.start("backfill", "--direct")
    wait_until(lambda: db.rows("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    long_read.execute("UPDATE t SET v = 'later'")
    long_read.execute("PRAGMA busy_timeout = 20000")
    assert long_read.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)
    db.execute("INSERT INTO go DEFAULT VALUES")
    assert backfill.process.wait(60) == 0
    assert db.value("SELECT count(*) FROM prod.t WHERE v = repeat('x', 1000) || id") == 20000


def test_a_long_statement_does_not_cost_a_long_read_its_snapshot(cli, db, long_read):
    cli.run("migrate", "--direct")
    db.execute("CREATE SEQUENCE tries")
    db.add_trigger("prod.t", "IF NEW.id = 1 AND nextval('public.tries') = 1 THEN"
                             " PERFORM pg_sleep(3.5); END IF")
    backfill = cli.start("backfill", "--direct")
    wait_until(lambda: db.value("SELECT is_called FROM tries"))
    long_read.execute("PRAGMA busy_timeout = 100")
    while db.rows("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"):
        long_read.execute("UPDATE t SET v = v || '.' WHERE id = 20000")
        long_read.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert backfill.process.wait(timeout=60) == 0
    assert db.value("SELECT v FROM prod.t WHERE id = 20000") == "v20000"


def test_a_restart_and_a_failover_to_a_standby_that_is_behind(new_cluster, apiary, folder):
    primary = new_cluster()
    with (primary.connect() as db, Relay(primary) as relay,
          contextlib.closing(Command(db, folder)) as cli):
        sync = follow(cli, relay.dsn(db), interval="200ms")
        primary.kill()
        apiary.run_task()
        sync.wait_for("pass failed")
        primary.start()
        with primary.connect() as restarted:
            catches_up(restarted, apiary)
            standby = new_cluster({"primary_conninfo": ""}, primary=primary)
            (standby.data / "postgresql.auto.conf").write_text("")
            standby.restart()
            apiary.run_task()
            apiary.backfill_cost(apiary.finished[0])
            catches_up(restarted, apiary)

        relay.cluster = standby
        primary.kill()
        sync.wait_for("read-only")
        with standby.connect() as promoted:
            assert Oracle(promoted, "apiary", database=apiary.path, instance="prod").problems()
            promoted.execute("SELECT pg_promote()")
            catches_up(promoted, apiary)


def test_a_full_disk(cli, db, apiary):
    cli.run("migrate", "--direct")
    file = db.cluster.data / db.value("SELECT pg_relation_filepath('apiary.step_runs')")
    file.unlink()
    file.symlink_to("/dev/full")
    sync = cli.start("sync", "--direct")
    sync.wait_for("No space left", times=2)
    assert "No space left" in db.value("SELECT last_error FROM apiary.apiary_sync_source")
    assert db.rows("TABLE apiary.apiary_quarantine") == []
    db.execute("TRUNCATE apiary.step_runs")  # which gives it a new file
    catches_up(db, apiary)


def test_a_follower_sees_what_is_done_to_its_tables(cli, db, apiary):
    sync = follow(cli, db.dsn)
    apiary.log_service()
    sync.wait_for("1 rows across")
    db.execute("ALTER TABLE apiary.service_logs ALTER id TYPE integer;"
               "ALTER TABLE apiary.service_logs ADD CHECK (message <> 'bad')")
    apiary.execute("UPDATE service_logs SET message = 'bad' WHERE id = 1")
    sync.wait_for("1 quarantined")
    db.execute("DROP TABLE apiary.service_logs")
    apiary.log_service()
    wait_until(lambda: db.value("SELECT to_regclass('apiary.service_logs')"))
    catches_up(db, apiary)
    assert "pass failed" not in sync.output()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_follower_converges_on_any_history_of_faults(cli, db, folder, relay, seed):
    chance = random.Random(seed)
    with Apiary(folder / "a.db", VERSIONS[seed % len(VERSIONS)], seed) as apiary:
        apiary.history(3)
        cli.configure(source={"dsn": "a.db"}, target={"dsn": relay.dsn(db)},
                      sync={"interval": "300ms", "batch_size": chance.choice([3, 2000])})
        cli.run("backfill", "--direct", "--migrate")
        sync = cli.start("sync", "--direct", "--migrate")
        sync.wait_for("following")
        for _ in range(40):
            apiary.random_writes(chance.choice([1, 3, 15]))
            time.sleep(chance.uniform(0, 0.03))
            if chance.random() < 0.1:
                relay.at(COMMIT, chance.choice(["cut before", "cut after"]))
            elif chance.random() < 0.05 and apiary.legacy:
                apiary.upgrade()
        catches_up(db, apiary)
        assert sync.stop() == 0
        assert "no changes" in cli.run("sync", "--once")
