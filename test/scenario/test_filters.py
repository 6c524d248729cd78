"""Which rows the config selects, as they and the config change."""

import itertools

import pytest

SETTLED = {"column": "status", "op": "in", "value": ["success", "failed"]}


def filtered(table, *filters, **rules):
    return {"tables": {table: {"filters": list(filters), **rules}}}


def test_each_operator(mirror, sqlite, db):
    sqlite.execute("""
        CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, s TEXT, ok BOOLEAN, at TIMESTAMP);
        INSERT INTO t VALUES (1, 9, 'Ab', 1, '2026-01-01 23:00:00-04:00'),
          (2, 10, 'it''s', 0, '2026-01-02 01:00:00 +0000 UTC m=+1.5'),
          (3, 11, '7', 0, '2026-01-02T05:00:00+05:30'), (4, NULL, NULL, NULL, NULL)""")
    for column, op, value, expected in [
        ("n", "eq", 10, [2]), ("n", "ne", 10, [1, 3, 4]), ("n", "lt", 10, [1]),
        ("n", "lte", "10", [1, 2]), ("n", "gt", 9.5, [2, 3]), ("n", "gte", 11, [3]),
        ("s", "in", ["it's", 7], [2, 3]), ("s", "not_in", ["Ab", "7"], [2, 4]),
        ("s", "like", "a_", [1]), ("s", "is_null", None, [4]), ("s", "not_null", None, [1, 2, 3]),
        ("ok", "eq", True, [1]), ("at", "gte", "2026-01-02", [1, 2]),
        ("at", "eq", "2026-01-02T03:00:00Z", [1]), ("at", "ne", "2026-01-02 01:00", [1, 3, 4]),
        ("at", "in", ["2026-01-01 23:30:00"], [3]), ("at", "like", "2026-01-01%", [1]),
    ]:
        mirror.alter(config=filtered("t", {"column": column, "op": op, "value": value}))
        mirror.sync()
        assert db.column("SELECT id FROM copy.t ORDER BY 1") == expected, (column, op, value)


@pytest.mark.parametrize("quick", [False, True])
def test_since_and_until_compare_instants(replica, apiary, db, quick):
    replica.alter(config="defaults: {since: 2026-01-01, until: '2026-01-02T00:00:00+01:00'}")
    replica.sync()
    for message, time in [
        ("in", "2025-12-31 22:00:00-04:00"), ("in", "2026-01-01 00:00:00"), ("in", None),
        ("in", "2026-01-02 04:00:00.5 +0530 IST m=+3.1"), ("out", "2026-01-01 04:00:00+05:30"),
        ("out", "2026-01-01 23:00:00+00:00"),
    ]:
        apiary.insert("service_logs", level="info", message=message, timestamp=time)
    replica.sync(quick=quick)
    assert db.column("SELECT message FROM apiary.service_logs") == ["in"] * 4
    assert replica.count("step_runs") == 0 and replica.count("pr_event_watermarks") > 0


@pytest.mark.parametrize("order", itertools.permutations(range(3)), ids=str)
def test_a_row_is_invisible_until_it_settles_then_arrives_complete(replica, apiary, order):
    done = {"column": "state", "op": "in", "value": ["done", "failed"]}
    replica.alter(config={"tables": {"task_executions": {"filters": [SETTLED]},
                                     "step_runs": {"filters": [done]}}})
    replica.sync()
    steps = [apiary.start_step(apiary.start_task()) for _ in order]
    replica.sync(quick=True)
    for index in order:
        assert replica.count("task_executions", f"id = {steps[index].execution}") == 0
        apiary.finish_step(steps[index], minutes=90 * index)
        replica.sync(quick=True)
        replica.check("task_executions", "step_runs")


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("deletes", ["keep", "mirror", "mark"])
def test_a_row_that_stops_matching_is_never_left_stale(replica, apiary, db, deletes, quick):
    not_failed = {"column": "status", "op": "ne", "value": "failed"}
    replica.alter(config=filtered("task_executions", not_failed, deletes=deletes))
    step = apiary.start_step(apiary.start_task())
    replica.sync()
    apiary.finish_step(step, succeeded=False)
    replica.sync(quick=quick)
    held = db.rows("SELECT status, to_jsonb(e) ->> 'apiary_deleted_at' IS NOT NULL"
                   " FROM apiary.task_executions e WHERE id = %s", step.execution)
    assert held == {"keep": [("failed", False)], "mark": [("failed", True)], "mirror": []}[deletes]

    apiary.finish_step(step)
    replica.converge()


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("narrow", [
    {"defaults": {"since": "2025-01-06 09:20"}},
    filtered("task_logs", {"column": "id", "op": "gt", "value": 20}),
    filtered("task_executions", {"column": "model", "op": "eq", "value": "opus"}),
], ids=["since", "insert_only", "open_row"])
def test_widening_brings_the_older_rows_in(replica, narrow, quick):
    replica.alter(config=narrow)
    replica.sync()
    replica.alter(config={})
    assert replica.sync(quick=quick) > 0
    replica.check()


def test_narrowing_follows_the_deletes_policy(loaded):
    logs = loaded.count("task_logs")
    loaded.alter(config={"tables": {
        table: {"filters": [{"column": "id", "op": "eq", "value": -1}]}
        for table in ("task_logs", "step_runs", "task_pull_requests")}})
    loaded.converge()
    assert loaded.count("task_logs") == logs and loaded.count("task_pull_requests") == 0
    assert loaded.count("step_runs") == loaded.count("step_runs", "apiary_deleted_at IS NOT NULL")


def test_a_filter_may_use_an_excluded_column(replica):
    not_opus = {"column": "model", "op": "ne", "value": "opus"}
    replica.alter(config=filtered("task_executions", not_opus, exclude_columns=["model"]))
    replica.converge()
    assert "model" not in replica.columns("task_executions")


def test_a_table_can_ignore_the_global_filters_and_window(replica, apiary):
    replica.alter(config="""
        defaults: {enabled: no, since: 2030-01-01, filters: [{column: id, op: is_null}]}
        tables:
          task_logs: {enabled: yes}
          service_logs:
            enabled: yes
            ignore_global_filters: yes
            filters: [{column: id, op: lte, value: 3}]
        """)
    assert replica.sync() == replica.count("service_logs") == 3
    assert replica.tables() == ["service_logs", "task_logs"]
