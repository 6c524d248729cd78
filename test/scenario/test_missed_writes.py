"""Writes of Apiary's that no cursor sees, and that one default pass must catch all the same."""

import pytest

from replica import Replica
from workload import Apiary


@pytest.mark.parametrize("write, changed", [
    ("backfill_cost", 1), ("reject_at_gate", 1), ("heartbeat", 1), ("finish_step", 2)])
def test_a_settled_step_changes(loaded, apiary, step, write, changed):
    getattr(apiary, write)(step)
    with loaded.rewrites(changed):
        assert loaded.converge() == changed


def test_late_cost_reaches_the_step(loaded, apiary, step):
    apiary.backfill_cost(step)
    loaded.sync()
    apiary.refresh_step_cost(step)
    assert loaded.converge() == 1


def test_a_resume_inserts_steps_that_are_back_dated(loaded, apiary, step):
    apiary.resume(step.run)
    loaded.converge()
    assert loaded.count("step_runs", "skipped_cached") > 0


def test_a_finish_is_committed_long_after_its_time(loaded, apiary, step):
    apiary.finish_step(apiary.start_step(step.run), days=2)
    assert loaded.converge() == 2


def test_open_rows_arrive_with_a_null_cursor(loaded, apiary, step):
    apiary.start_step(step.run)
    apiary.claim_job(apiary.enqueue_job(step.run))
    assert loaded.converge() == 4


def test_the_real_result_overwrites_a_reaped_step(loaded, apiary, step):
    running = apiary.start_step(step.run, model="opus")
    apiary.reap(running)
    apiary.abandon(running)
    loaded.converge()
    apiary.finish_step(running)
    assert loaded.converge() == 2


def test_improvements_are_applied(loaded, apiary):
    apiary.apply_improvements(apiary.pick("improvement_runs"))
    assert loaded.converge() == 3


def test_a_merged_pull_request_changes(loaded, apiary, step):
    apiary.link_pull_request(step.run, "closed")
    assert loaded.converge() == 1


def test_a_pull_request_is_inserted_in_the_watermarks_own_second(loaded, apiary):
    newest = apiary.value("SELECT id FROM task_pull_requests ORDER BY created_at DESC LIMIT 1")
    apiary.insert("task_pull_requests",
                  **{**apiary.row("task_pull_requests", newest), "id": "twin", "pr_number": 99})
    assert loaded.converge() == 1


def test_inserts_are_committed_out_of_time_order(loaded, apiary, step):
    apiary.bind(step.run.task, "late", days=9)
    apiary.time_out_approval(apiary.request_approval(step.run, days=9))
    assert loaded.converge() == 2


def test_a_snapshot_is_replaced_after_its_parent_was_read(loaded, apiary, step):
    apiary.snapshot_workflow(step.run)
    assert loaded.converge() == 1


def test_questions_are_asked_answered_and_expire(loaded, apiary, step):
    questions = [apiary.ask_question(step.run) for _ in range(2)]
    assert loaded.converge() == 2
    apiary.answer_question(questions[0])
    apiary.expire_question(questions[1])
    assert loaded.converge() == 2


def test_prompts_are_scrubbed(loaded, apiary):
    apiary.scrub_prompts()
    loaded.converge()
    assert loaded.count("task_executions", "input_prompt IS NOT NULL") == 0


@pytest.fixture
def old(db, folder):
    with Apiary(folder / "apiary.db", "0.13") as apiary:
        for _ in range(5):
            apiary.request_approval(apiary.history(3).finished[-1].run)
        replica = Replica(db, apiary.path)
        replica.sync()
        yield apiary, replica


def test_respelled_times_rewrite_nothing(old):
    apiary, replica = old
    assert apiary.value("SELECT count(*) FROM task_logs WHERE timestamp LIKE '% % %'")
    apiary.normalize_times()
    with replica.rewrites(0):
        assert replica.converge() == 0


def test_an_upgrade_adds_columns_rebuilds_a_table_and_renames_states(old):
    apiary, replica = old
    apiary.insert("dispatcher_state", id=1, status="running")
    for version in ("0.17", "upgraded"):
        apiary.upgrade(version)
        replica.converge()
    assert replica.count("dispatcher_state") == 1
    apiary.migrate_states()
    replica.converge()
    assert replica.count("step_runs", "state = 'passed'") == 0
    assert replica.count("dispatch_jobs", "state = 'succeeded'") == 0
