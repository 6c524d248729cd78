"""What a row deleted at the source does to the target."""

import pytest

from replica import Replica

MARKED = "apiary_deleted_at IS NOT NULL"


def test_pruned_logs_stay_in_the_archive(loaded, apiary, db):
    before = db.rows("SELECT * FROM apiary.task_logs ORDER BY id")
    apiary.prune()
    with loaded.rewrites(0):
        assert loaded.converge() == 0
        assert loaded.call("backfill") == 0
        assert loaded.verify(repair=True) == {}
    assert db.rows("SELECT * FROM apiary.task_logs ORDER BY id") == before


def test_a_deleted_task_is_marked_and_keeps_its_costs(loaded, apiary, db, step):
    costs = "SELECT id, cost_usd, input_prompt FROM apiary.task_executions ORDER BY id"
    before = db.rows(costs)
    apiary.delete_task(step.run)
    assert loaded.converge() == 3 + 3 + 4
    assert db.rows(costs) == before
    assert loaded.count("internal_tasks", "apiary_deleted_at > now() - interval '1 hour'") == 1
    with loaded.rewrites(0):
        assert loaded.call("backfill") == 0
        assert loaded.verify(repair=True) == {}


def test_clearing_logs_marks_the_executions(loaded, apiary, step):
    apiary.clear_logs(step.run)
    assert loaded.converge() == 3
    assert loaded.count("task_executions", MARKED) == 3


@pytest.mark.parametrize("policy_by_then", ["mark", "keep", "mirror"])
def test_a_marked_row_that_returns_is_unmarked(loaded, apiary, step, policy_by_then):
    row = apiary.row("internal_tasks", step.run.task)
    apiary.delete_task(step.run)
    loaded.sync()
    apiary.insert("internal_tasks", **row)
    loaded.alter(config={"tables": {"internal_tasks": {"deletes": policy_by_then}}})
    assert loaded.converge() == 1


def test_a_deleted_open_row_is_marked_once(replica, apiary, step):
    apiary.start_step(step.run)
    replica.sync()
    apiary.delete_task(step.run)
    replica.sync(quick=True)
    replica.converge()
    with replica.rewrites(0):
        assert replica.sync(quick=True) == 0


def test_refreshed_pull_requests_leave_no_duplicates(loaded, apiary, step):
    for quick in (False, True, True, False):
        apiary.refresh_pull_requests(step.run, count=2)
        loaded.sync(quick=quick)
    loaded.check()
    assert loaded.count("task_pull_requests", f"task_id = '{step.run.task}'") == 2


@pytest.mark.parametrize("policy", ["keep", "mirror", "mark"])
def test_a_policy_holds_for_every_class(db, apiary, step, policy):
    replica = Replica(db, apiary.path, config={"defaults": {"deletes": policy}})
    replica.converge()
    apiary.delete_task(step.run)
    apiary.prune()
    apiary.refresh_pull_requests(apiary.finished[0].run)
    apiary.execute("DELETE FROM pr_event_dispatches")
    replica.converge()
    assert replica.verify() == {}


@pytest.mark.parametrize("policy", ["mirror", "mark"])
def test_a_new_policy_applies_to_rows_deleted_earlier(db, apiary, step, policy):
    replica = Replica(db, apiary.path, config={"defaults": {"deletes": "keep"}})
    replica.converge()
    apiary.delete_task(step.run)
    replica.converge()
    replica.alter(config={"defaults": {"deletes": policy}})
    assert replica.converge() > 0


def test_a_kept_row_that_returns_changed_is_updated(db, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);"
                   " INSERT INTO t VALUES (1, 'a'), (2, 'a')")
    replica = Replica(db, sqlite.path, kind="sqlite", config={"defaults": {"deletes": "keep"}})
    replica.converge()
    sqlite.execute("DELETE FROM t")
    assert replica.converge() == 0
    sqlite.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    assert replica.converge() == 1


def test_other_kinds_mirror_by_default(mirror, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT);"
                   " INSERT INTO t VALUES (1), (2)")
    mirror.sync()
    sqlite.execute("DELETE FROM t")
    assert mirror.converge() == 2


def test_a_table_without_a_key_always_mirrors(db, sqlite):
    sqlite.execute("CREATE TABLE t (v TEXT); INSERT INTO t VALUES ('a'), ('a'), ('b')")
    replica = Replica(db, sqlite.path, kind="sqlite", config={"defaults": {"deletes": "keep"}})
    replica.converge()
    sqlite.execute("DELETE FROM t WHERE rowid = 1; VACUUM")
    replica.converge()
    assert replica.count("t") == 2
