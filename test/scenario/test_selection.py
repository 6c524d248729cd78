"""Filters and columns that change, and rows that move in and out of a filter."""

from replica import Replica


def only(table, column, op, value):
    return {"tables": {table: {"filters": [{"column": column, "op": op, "value": value}]}}}


def test_a_row_that_comes_to_match_arrives_behind_the_watermark(db, apiary, step):
    replica = Replica(db, apiary.path,
                      config=only("task_executions", "status", "in", ["success", "failed"]))
    slow = apiary.start_step(step.run)
    apiary.finish_step(apiary.start_step(step.run))
    replica.converge()
    apiary.finish_step(slow)
    assert replica.converge() == 2


def test_a_row_that_stops_matching_is_not_left_looking_current(db, apiary, step):
    replica = Replica(db, apiary.path, config=only("task_executions", "status", "ne", "failed"))
    running = apiary.start_step(step.run)
    replica.sync()
    apiary.finish_step(running, succeeded=False)
    replica.sync()
    assert replica.count("task_executions", "status = 'running' AND apiary_deleted_at IS NULL") == 0


def test_a_filter_on_a_column_that_is_left_out_follows_its_changes(db, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, shown INT);"
                   " INSERT INTO t VALUES (1, 0), (2, 1)")
    config = {"defaults": {"exclude_columns": ["shown"]}, **only("t", "shown", "eq", 1)}
    replica = Replica(db, sqlite.path, kind="sqlite", config=config)
    replica.converge()
    sqlite.execute("UPDATE t SET shown = 1 - shown")
    assert replica.converge() == 2


def test_a_wider_filter_brings_the_older_rows(db, apiary):
    replica = Replica(db, apiary.path, config=only("task_logs", "id", "gt", 20))
    replica.converge()
    replica.alter(config=only("task_logs", "id", "gt", 5))
    with replica.rewrites(15):
        replica.converge()


def test_a_time_window_compares_instants(db, apiary):
    apiary.execute("DELETE FROM service_logs")
    for message, time in [("in", "2025-12-31 22:00:00-04:00"), ("out", "2026-01-01 03:00:00+05:30"),
                          ("in", "2025-12-31 22:00:00 -0400 -04 m=+1.5"), ("in", None),
                          ("out", "2026-01-01 23:00:00-04:00")]:
        apiary.insert("service_logs", message=message, timestamp=time)
    window = {"defaults": {"since": "2026-01-01", "until": "2026-01-02"}}
    Replica(db, apiary.path, config=window).sync()
    assert db.column("SELECT message FROM apiary.service_logs") == ["in"] * 3


def test_a_column_or_table_that_was_left_out_catches_up(loaded, apiary):
    loaded.alter(config={"defaults": {"exclude_columns": ["message", "cost_usd"]},
                         "tables": {"internal_tasks": {"enabled": False}}})
    with loaded.rewrites(0):
        loaded.converge()
    apiary.random_writes(80)
    loaded.converge()
    loaded.alter(config={})
    loaded.converge()


def test_the_time_of_a_pass_in_an_extra_field_rewrites_nothing(db, apiary, step):
    extras = {"synced_at": "${now}", "label": "${table}/${row.id}"}
    replica = Replica(db, apiary.path, config={"tables": {"step_runs": {"extra_fields": extras}}})
    replica.converge()
    apiary.reject_at_gate(step)
    with replica.rewrites(1):
        replica.converge()
        assert replica.call("backfill") == 0
    assert replica.verify() == {}
    assert db.value("SELECT label FROM apiary.step_runs ORDER BY synced_at DESC LIMIT 1"
                    ) == f"step_runs/{step.id}"


def test_a_changed_extra_field_reaches_old_rows(db, apiary):
    replica = Replica(db, apiary.path, config={"defaults": {"extra_fields": {"Tenant": "a"}}})
    replica.sync()
    replica.alter(config={"defaults": {"extra_fields": {"Tenant": "b"}}})
    replica.converge()
    assert db.column('SELECT DISTINCT "Tenant" FROM apiary.task_logs') == ["b"]


def test_naming_a_table_that_this_apiary_lacks_skips_it(replica):
    assert replica.sync(tables=["dispatcher_state", "step_runs"]) == replica.count("step_runs")
    assert replica.tables() == ["step_runs"]
