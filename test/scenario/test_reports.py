"""The views that pgsink_reports installs."""

from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest

from manual import examples
from oracle.source import read_tables
from replica import Replica
from workload import Apiary

VIEWS = ["cost_by_day", "cost_by_agent", "cost_by_model", "today", "step_failures",
         "workflow_durations", "workflow_costs", "step_time", "open_work", "cost_by_ticket"]


def install(replica, **arguments):
    return replica.db.column(*replica.statement("reports", **arguments))


def source_rows(apiary):
    return {table.name: list(table.rows.values())
            for table in read_tables(apiary.path, "apiary", {})}


def totals(rows, key, value=lambda row: 1):
    sums = Counter()
    for row in rows:
        sums[key(row)] += value(row)
    return pytest.approx(dict(sums))


def check_reports(db, instance, rows):
    """Works out the answers from the source's rows, in UTC."""
    def reported(view, key, value):
        return dict(db.rows(f"SELECT {key}, sum({value})::float8 FROM apiary_reports.{view}"
                            " WHERE apiary_instance = %s GROUP BY 1", instance))

    def day(run):
        return run["created_at"].astimezone(timezone.utc).date()

    def cost(row):
        return row["cost_usd"]

    runs, steps = rows["task_executions"], rows["step_runs"]
    workflow = {row["id"]: row["workflow_id"] for row in rows["workflow_instances"]}
    assert reported("cost_by_day", "day", "cost") == totals(runs, day, cost)
    assert reported("cost_by_agent", "agent_id", "cost") == totals(
        runs, lambda run: run["agent_id"], cost)
    assert reported("cost_by_model", "model", "runs") == totals(runs, lambda run: run["model"])
    assert reported("cost_by_ticket", "workflow_id", "cost") == totals(
        runs, lambda run: workflow[run["workflow_instance_id"]], cost)
    today = db.value("SELECT current_date")
    assert reported("today", "0 + 0", "cost") == pytest.approx(
        {0: sum(cost(run) for run in runs if day(run) == today)})
    assert reported("step_failures", "step_id", "failed") == totals(
        steps, lambda step: step["step_id"], lambda step: step["state"] == "failed")
    assert reported("workflow_costs", "workflow_id", "cost") == totals(
        steps, lambda step: workflow[step["workflow_instance_id"]],
        lambda step: 0 if step["skipped_cached"] else cost(step))
    finished = [row for row in rows["workflow_instances"] if row["state"] in ("done", "failed")]
    assert reported("workflow_durations", "workflow_id", "finished") == totals(
        finished, lambda row: row["workflow_id"])
    pairs = Counter((run["step_id"], run["workflow_instance_id"]) for run in runs)
    assert reported("step_time", "step_id", "failovers") == totals(
        pairs, lambda pair: pair[0], lambda pair: pairs[pair] - 1)
    assert reported("open_work", "what", "1")["execution"] == sum(
        run["status"] == "running" for run in runs)


def work_until_now(apiary, tasks):
    apiary.clock.now = datetime.now(timezone.utc) - timedelta(days=3)
    apiary.history(tasks)
    apiary.resume(apiary.finished[0].run)
    apiary.clock.real = True
    apiary.run_task()
    apiary.start_step(apiary.start_task())


def test_totals_agree_with_the_oracle_for_instances_that_share_ids(replica, db, apiary, folder):
    db.execute("SET timezone = UTC")
    with Apiary(folder / "twin.db") as twin:
        work_until_now(twin.history(), 3)
        work_until_now(apiary, 10)
        Replica(db, twin.path, "twin", schema="apiary").sync()
        replica.sync()
        assert install(replica) == VIEWS and not db.notices
        assert db.value("SELECT count(*) > count(DISTINCT id) FROM apiary.workflow_instances")
        check_reports(db, "apiary", source_rows(apiary))
        check_reports(db, "twin", source_rows(twin))


def test_deleted_and_archived_work_keeps_its_cost_and_is_never_open(replica, db, apiary):
    def open_work():
        return sorted(db.column("SELECT what FROM apiary_reports.open_work"))

    def total():
        return db.value("SELECT sum(cost::numeric(12, 6)) FROM apiary_reports.cost_by_ticket")

    replica.sync()
    install(replica)
    before = open_work()
    run = apiary.start_task()
    apiary.finish_step(apiary.start_step(run, model="opus"))
    apiary.start_step(run)
    apiary.request_approval(run)
    replica.sync()
    spent = total()
    assert open_work() == sorted([*before, "approval", "execution", "workflow"])

    apiary.delete_task(run)
    replica.sync()
    assert (open_work(), total()) == (before, spent)

    apiary.start_step(apiary.start_task())
    replica.sync()
    apiary.clear()
    replica.call("reload", archive_as="old")
    assert open_work() == [] and float(total()) == pytest.approx(float(spent))


def test_two_grants_give_every_report_and_no_prompt(replica, db, apiary, new_role):
    apiary.request_approval(apiary.start_task())
    apiary.execute("UPDATE approval_requests SET message = 'SECRET'")
    apiary.execute("UPDATE task_executions SET input_prompt = 'SECRET', output_text = 'SECRET',"
                   " error_message = 'SECRET', status = iif(id = 1, 'running', status)")
    apiary.execute("UPDATE step_runs SET input_prompt = 'SECRET', output = 'SECRET',"
                   " summary = 'SECRET'")
    replica.sync()
    role = new_role()
    db.psql("".join(examples("docs/reports.md")).replace("analyst", role))
    install(replica)
    analyst = db.another(role)
    for view in VIEWS:
        shown = analyst.rows(f"SELECT apiary_instance, * FROM apiary_reports.{view}")
        assert shown and "SECRET" not in repr(shown), view
    assert analyst.error("SELECT FROM apiary.task_executions").sqlstate == "42501"
    assert analyst.error("SELECT pgsink_reports('apiary')").sqlstate == "42501"
    db.execute("ALTER TABLE apiary.task_executions DROP input_prompt")


@pytest.mark.server_store("the hint names the command instead")
def test_what_the_replica_lacks_is_null_until_they_are_installed_again(db, folder):
    with Apiary(folder / "old.db", "0.13") as old:
        replica = Replica(db, old.history().path, config={
            "defaults": {"exclude_columns": ["title"], "deletes": "mirror"},
            "tables": {"approval_requests": {"enabled": False}}})
        assert "pgsink_sync" in replica.error("reports").hint
        replica.sync()
        install(replica, schema='My "reports"')
        db.execute('SET search_path = "My ""reports""", public')
        assert "time_thinking_ms" in repr(db.notices) and "approval_requests" in repr(db.notices)
        assert all(db.value(f"SELECT count(*) FROM {view}") for view in VIEWS[:8])
        old.upgrade()
        old.run_task()
        replica.sync()
        assert db.value("SELECT count(thinking) FROM step_time") == 0
        install(replica, schema='My "reports"')
        assert db.value("SELECT count(thinking) FROM step_time") > 0


def test_it_needs_apiary_and_a_usable_schema(mirror, loaded):
    assert "kind apiary" in mirror.error("reports").message
    assert "reserved" in loaded.error("reports", schema="pg_reports").message
