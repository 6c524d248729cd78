"""Whatever ends a pass, it lands whole or not at all, and the next one converges."""

import random
import time

import psutil
import psycopg
import pytest

from harness import wait_until
from replica import Replica


@pytest.fixture
def long_load(sqlite):
    sqlite.execute("""
        CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 60000)
        INSERT INTO t SELECT i, printf('%.*c', iif(i % 100, 20, 9000), 'x') || i FROM n""")
    return sqlite


def test_a_rollback_takes_the_positions_with_it(replica, apiary, db):
    for _ in range(2):
        db.execute("BEGIN")
        changed = replica.sync()
        db.execute("ROLLBACK")
        db.execute("BEGIN; SAVEPOINT before")
        assert replica.sync() == changed
        db.execute("ROLLBACK TO before")
        assert replica.sync(quick=True) == changed
        db.execute("COMMIT")
        replica.check()
        apiary.run_task()


def test_several_passes_in_one_transaction(replica, apiary, db):
    db.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
    for _ in range(3):
        replica.converge()
        apiary.random_writes(30)
    db.execute("COMMIT")
    replica.converge()


def test_a_pass_beside_a_cursor_on_its_target_and_inside_a_handler(mirror, long_load, db):
    mirror.migrate()
    db.execute("BEGIN; DECLARE early CURSOR FOR SELECT * FROM copy.t WHERE id = 5")
    db.execute("DO $$ BEGIN PERFORM pgsink_sync('copy'); RAISE 'undo';"
               " EXCEPTION WHEN raise_exception THEN PERFORM pgsink_sync('copy'); END $$")
    assert db.rows("FETCH early") == []
    db.execute("COMMIT")
    assert mirror.verify() == {}


def test_a_row_deleted_by_hand_during_a_pass_is_not_lost(loaded, apiary, db, step):
    apiary.backfill_cost(step)
    editor = db.another()
    editor.execute("BEGIN; DELETE FROM apiary.task_executions WHERE id = %s", step.execution)
    result = db.start(*loaded.statement("sync"))
    editor.wait_until_blocked(db)
    editor.execute("COMMIT")
    result.exception()
    loaded.converge()


def test_a_read_only_transaction_is_refused(loaded, apiary, db):
    apiary.run_task()
    db.execute("SET default_transaction_read_only = on")
    assert loaded.error().sqlstate == "25006"


@pytest.mark.parametrize("how", ["cancel", "terminate"])
def test_a_pass_can_be_ended_half_way(loaded, apiary, db, how):
    apiary.history(20)
    with loaded.rewrites(0), loaded.pass_held_at("step_runs") as (session, result):
        db.execute(f"SELECT pg_{how}_backend(%s)", session.pid)
        assert isinstance(result.exception(), psycopg.OperationalError)
    wait_until(lambda: not db.rows("SELECT * FROM pgsink_progress"))
    loaded.sync(quick=True)
    loaded.check()


@pytest.mark.server_store("it watches the backend that runs the pass")
def test_timeouts_at_every_stage_of_a_load_leak_nothing(mirror, long_load, db):
    backend = psutil.Process(db.pid)
    timeout = 1.0
    while True:
        db.execute(f"SET statement_timeout = {round(timeout)}")
        try:
            mirror.sync()
            break
        except psycopg.errors.QueryCanceled:
            assert backend.num_threads() == 1
        timeout *= 1.3
    db.execute("RESET statement_timeout")
    assert timeout > 1 and mirror.verify() == {}
    assert not [notice for notice in db.notices if notice.severity == "WARNING"]


def test_failed_passes_leak_no_descriptor_or_memory(loaded, apiary, db):
    apiary.history(10)
    loaded.add_trigger("task_logs", "RAISE 'no'")
    backend = psutil.Process(db.pid)

    def fail_often():
        for _ in range(25):
            loaded.error()
        memory = backend.memory_info()
        relations = [file for file in backend.open_files() if str(db.cluster.data) in file.path]
        return backend.num_fds() - len(relations), memory.rss - memory.shared

    (descriptors, memory), (descriptors_after, memory_after) = fail_often(), fail_often()
    assert descriptors_after <= descriptors
    assert memory_after - memory < 8 << 20


@pytest.mark.parametrize("first_load", [True, False])
@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_two_passes_at_once(replica, apiary, db, isolation, first_load):
    if not first_load:
        replica.sync()
        apiary.run_task()
    second = db.another()
    second.execute(f"BEGIN ISOLATION LEVEL {isolation}; SELECT 1")
    db.execute("BEGIN")
    replica.sync()
    result = second.start(*replica.statement("sync"))
    db.wait_until_blocked(second)
    db.execute("COMMIT")
    if isolation == "READ COMMITTED":
        assert result.result() == [(0,)]
    else:
        assert result.exception().sqlstate == "40001"
    second.execute("COMMIT")
    replica.check()
    assert replica.converge() == 0


def test_a_stale_snapshot_does_not_act_on_stale_state(loaded, apiary, db, step):
    cost = apiary.row("task_executions", step.execution)["cost_usd"]
    stale = db.another()
    stale.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    apiary.backfill_cost(step)
    loaded.sync()
    apiary.update("task_executions", step.execution, cost_usd=cost)
    assert stale.error(*loaded.statement("sync")).sqlstate == "40001"
    stale.execute("ROLLBACK")
    assert loaded.converge() == 1


def test_readers_are_not_blocked_by_a_pass(loaded, apiary, db):
    before = loaded.count("task_logs")
    apiary.run_task()
    with loaded.pass_held_at("workflow_instances") as (_, result):
        db.execute("SET lock_timeout = '5s'")
        assert loaded.count("task_logs") == before
        assert db.rows("SELECT * FROM pgsink_status")
    result.result()


@pytest.mark.parametrize("victim", ["backend", "postmaster"])
@pytest.mark.parametrize("wal_level", ["minimal", "replica"])
def test_kill_9_at_any_point(new_cluster, long_load, victim, wal_level):
    cluster = new_cluster({"wal_level": wal_level, "max_wal_senders": 0})
    db = cluster.connect()
    db.execute("CREATE EXTENSION pgsink")
    replica = Replica(db, long_load.path, kind="sqlite")
    delays = random.Random(victim)

    def crash():
        if victim == "backend":
            cluster.kill_backend(replica.db.pid)
        else:
            cluster.kill()
            cluster.start()
        replica.db.close()
        replica.use(cluster.connect())

    for round_number in range(3):
        result = replica.db.start(*replica.statement("sync"))
        time.sleep(delays.uniform(0, 0.08))
        crash()
        result.exception()
        replica.sync()
        crash()
        assert replica.verify() == {}
        long_load.execute("UPDATE t SET v = v || '.' WHERE id % 7 = ?", round_number)
    replica.db.close()
