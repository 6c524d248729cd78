"""Each table class, through quick passes after a gap in the WAL, where no page is compared."""

import contextlib
import sqlite3

import pytest

from replica import Replica
from workload import Apiary


def by_class(replica):
    """Empties the WAL, and makes a quick pass."""
    with contextlib.closing(sqlite3.connect(replica.oracle.options["database"])) as connection:
        assert connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
    return replica.sync(quick=True)


def quick(replica, changed):
    """A quick pass writes just these rows and is exact, and leaves a full pass nothing to do."""
    assert by_class(replica) == changed
    replica.check()
    with replica.rewrites(0):
        assert by_class(replica) == 0
        assert replica.sync() == 0


def test_a_quick_pass_loads_a_new_target(replica):
    by_class(replica)
    replica.check()


def test_a_quick_pass_within_the_wal_is_exact(loaded, apiary, step):
    apiary.backfill_cost(step)
    assert loaded.sync(quick=True) == 1


def test_a_quick_pass_does_not_compare(loaded, apiary, step):
    apiary.backfill_cost(step)
    assert by_class(loaded) == 0
    assert loaded.converge() == 1


def test_append_only_takes_rows_past_the_watermark(loaded, apiary, step):
    apiary.log(step.run)
    apiary.log_service()
    apiary.emit_event(step.run)
    apiary.poll_ci(step.run)
    quick(loaded, 4)


def test_append_only_goes_on_after_the_table_was_emptied(loaded, apiary, step):
    apiary.prune(share=1)
    quick(loaded, 0)
    apiary.log(step.run)
    quick(loaded, 1)


def test_append_only_takes_a_row_stamped_before_the_last(loaded, apiary, step):
    apiary.bind(step.run.task, "late", days=3)
    quick(loaded, 1)


def test_a_reused_rowid_is_not_taken_for_the_old_row(loaded, apiary, step):
    apiary.execute("DELETE FROM source_bindings WHERE rowid > 4")
    new = apiary.bind(step.run.task, "new", days=3)
    by_class(loaded)
    assert loaded.count("source_bindings", f"id = '{new}'") == 1


def test_mutable_takes_updated_rows(loaded, apiary, step):
    apiary.refresh_task(step.run)
    apiary.set_instance_state(step.run, "blocked", "interrupted")
    apiary.worker_heartbeat()
    quick(loaded, 3)


@pytest.mark.parametrize("overlap, seen", [("30s", 1), ("5s", 0)])
def test_mutable_steps_back_by_the_overlap(db, apiary, step, overlap, seen):
    replica = Replica(db, apiary.path, overlap=overlap)
    apiary.refresh_task(apiary.finished[-1].run)
    replica.sync()
    apiary.update("internal_tasks", step.run.task, title="committed late",
                  updated_at=apiary.clock.local(seconds=20))
    assert by_class(replica) == seen
    assert replica.converge() == 1 - seen


@pytest.mark.parametrize("legacy", [False, True])
def test_mutable_compares_instants_not_text(loaded, apiary, step, legacy):
    apiary.clock.legacy = legacy
    for _ in range(4):
        apiary.clock.travel()
        apiary.refresh_task(step.run)
        assert by_class(loaded) == 1
    loaded.check()


def test_mutable_survives_a_row_dated_in_the_future(loaded, apiary, step):
    apiary.clock.real = True
    apiary.update("internal_tasks", apiary.finished[0].run.task,
                  updated_at=apiary.clock.local(days=-400))
    quick(loaded, 1)
    apiary.refresh_task(step.run)
    quick(loaded, 1)


def test_mutable_leaves_an_unreadable_cursor_to_the_full_pass(loaded, apiary, step):
    apiary.update("internal_tasks", step.run.task, title="new", updated_at="soon")
    apiary.refresh_task(apiary.finished[0].run)
    assert by_class(loaded) >= 1
    loaded.converge()


def test_open_row_follows_a_step_from_start_to_finish(loaded, apiary, step):
    running = apiary.start_step(step.run)
    quick(loaded, 2)
    apiary.heartbeat(running)
    quick(loaded, 1)
    apiary.finish_step(running, minutes=90)
    quick(loaded, 2)


@pytest.mark.parametrize("version", ["0.13", "newest"])
def test_open_row_knows_both_vocabularies(db, folder, version):
    with Apiary(folder / "apiary.db", version) as apiary:
        settled = apiary.history().finished[4]
        running = apiary.start_step(settled.run)
        claim = apiary.claim_job(apiary.enqueue_job(settled.run))
        replica = Replica(db, apiary.path)
        replica.sync()
        apiary.finish_step(running)
        apiary.finish_job(claim)
        quick(replica, 4)
        apiary.update("step_runs", settled.id, summary="a settled row is not read again")
        assert by_class(replica) == 0


def test_open_row_follows_approvals_questions_and_pull_requests(replica, apiary, step):
    request, question = apiary.request_approval(step.run), apiary.ask_question(step.run)
    apiary.link_pull_request(step.run, None)
    replica.sync()
    apiary.escalate_approval(request)
    apiary.link_pull_request(step.run, "open")
    quick(replica, 2)
    apiary.resolve_approval(request)
    apiary.expire_question(question)
    apiary.link_pull_request(step.run, "merged")
    quick(replica, 4)


def test_open_row_has_no_limit_on_open_rows(replica, apiary, step):
    apiary.execute(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5500)"
        " INSERT INTO step_runs (id, workflow_instance_id, step_id, state)"
        " SELECT 'dead' || i, 'wf', 'plan', 'blocked' FROM n")
    replica.sync()
    apiary.execute("UPDATE step_runs SET state = 'failed' WHERE state = 'blocked'")
    assert by_class(replica) == 5500


def test_follow_parent_takes_the_rows_of_a_parent_that_moved(loaded, apiary, step):
    apiary.snapshot_workflow(step.run)
    assert by_class(loaded) == 0
    apiary.set_instance_state(step.run, "running")
    quick(loaded, 2)


def test_follow_parent_takes_new_children(loaded, apiary):
    apiary.propose_improvements()
    apiary.start_task()
    quick(loaded, 3 + 4)


def test_snapshot_reads_the_whole_table(loaded, apiary):
    apiary.poll_pull_request_events()
    apiary.execute("UPDATE pr_event_dispatches SET pr_number = 8")
    quick(loaded, 3)


def test_a_change_that_a_quick_pass_saw_can_be_undone(replica, apiary, step):
    running = apiary.start_step(step.run)
    replica.sync()
    before = apiary.row("task_executions", running.execution)
    apiary.finish_step(running)
    assert by_class(replica) == 2
    apiary.update("task_executions", running.execution, **before)
    assert replica.converge() == 1


def test_a_row_that_a_quick_pass_added_can_be_deleted(loaded, apiary):
    run = apiary.run_task()
    by_class(loaded)
    loaded.check()
    apiary.delete_task(run)
    loaded.converge()


def test_config_gives_a_class_to_any_table(db, sqlite):
    sqlite.execute("CREATE TABLE t (id TEXT PRIMARY KEY, v TEXT, changed DATETIME);"
                   " INSERT INTO t VALUES ('a', '', '2026-01-01'), ('b', '', '2026-01-02'),"
                   " ('c', '', '2026-01-03')")
    replica = Replica(db, sqlite.path, kind="sqlite",
                      config={"tables": {"t": {"class": "mutable", "cursor": "changed"}}})
    replica.sync()
    sqlite.execute("UPDATE t SET v = 'unstamped' WHERE id = 'a';"
                   " UPDATE t SET v = 'stamped', changed = '2026-01-04' WHERE id = 'b'")
    assert by_class(replica) == 1
    assert replica.converge() == 1


@pytest.mark.parametrize("replaced", [150, 900])
def test_rows_that_were_replaced_and_then_put_back_are_seen(db, sqlite, replaced):
    sqlite.execute("""
        CREATE TABLE t (k TEXT PRIMARY KEY, n INT, v TEXT);
        WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s LIMIT 1000)
        INSERT INTO t SELECT 'k' || i, i, 'old' FROM s""")
    replica = Replica(db, sqlite.path, kind="sqlite",
                      config={"tables": {"t": {"class": "append_only", "cursor": "n"}}})
    replica.sync()
    sqlite.execute(f"REPLACE INTO t SELECT k, n, 'new' FROM t WHERE n <= {replaced} ORDER BY n")
    assert by_class(replica) == replaced
    sqlite.execute("UPDATE t SET v = 'old', rowid = n")
    assert replica.converge() == replaced
