"""The views, the metrics, and what a follower shows of itself."""

import re
import shutil
import subprocess
from datetime import timedelta

import pytest

from following import follow, sees_new_log_line, status, workers
from harness import wait_until
from replica import Replica


def metrics(db):
    lines = db.value("SELECT pgsink_metrics()").splitlines()
    return {name: float(value) for name, value in
            (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))}


def test_before_the_first_pass(replica, db):
    row = status(replica)
    assert (row.state, row.pid, row.last_pass_at, row.lag) == ("idle", None, None, None)
    assert metrics(db)['pgsink_up{instance="apiary"}'] == 0
    assert metrics(db)['pgsink_seconds_since_last_pass{instance="apiary"}'] == -1


def test_counters_count_written_and_refused_rows_once(replica, db, apiary):
    apiary.execute("UPDATE task_executions SET input_tokens = 'n/a' WHERE id = 1")
    apiary.execute("UPDATE task_executions SET started_at = 'soon' WHERE id = 2")
    written = replica.sync()
    replica.sync()
    now = metrics(db)
    assert now['pgsink_up{instance="apiary"}'] == 1
    assert now['pgsink_passes_total{instance="apiary"}'] == 2
    assert now['pgsink_rows_written_total{instance="apiary"}'] == written
    assert now['pgsink_rows_quarantined_total{instance="apiary"}'] == 1
    labels = '{instance="apiary",table="task_executions"}'
    assert now[f"pgsink_table_rows_written_total{labels}"] == replica.count("task_executions")
    assert now[f"pgsink_table_rows_quarantined_total{labels}"] == 1

    (table,) = db.rows("SELECT class, cursor_value::bigint, rows_total, rows_refused, rows_repaired"
                       " FROM pgsink_table_status WHERE table_name = 'task_executions'")
    rows = replica.count("task_executions")
    assert table == ("open_row", rows + 1, rows, 1, 1)


def test_lag_grows_while_calls_fail(loaded, db, apiary):
    before = status(loaded)
    loaded.add_trigger("service_logs", "RAISE 'not now'")
    apiary.log_service()
    loaded.error()
    after = status(loaded)
    assert after.last_pass_at == before.last_pass_at and after.lag > before.lag
    assert after.last_error is None


def test_lag_does_not_grow_under_a_follower_on_a_quiet_source(db, apiary):
    replica = Replica(db, apiary.path, interval="1h")
    follow(replica)
    assert wait_until(lambda: db.value(
        "SELECT clock_timestamp() - lag > last_pass_at + '500 ms' FROM pgsink_status"))


def test_lag_grows_under_a_follower_that_fails(loaded, apiary):
    follow(loaded)
    loaded.add_trigger("service_logs", "RAISE 'not now'")
    apiary.log_service()
    wait_until(lambda: status(loaded).lag > timedelta(seconds=1.2))
    assert metrics(loaded.db)['pgsink_up{instance="apiary"}'] == 0


def test_a_follower_shows_itself_and_logs_only_passes_that_changed_something(loaded, db, apiary):
    start = db.cluster.log_size()
    pid = follow(loaded).pid
    sees_new_log_line(loaded, apiary)
    (worker,) = wait_until(lambda: [row for row in workers(db) if row.state == "idle"])
    assert (worker.pid, worker.query) == (pid, "pgsink following apiary: waiting for changes")
    assert worker.xact_start is None
    lines = re.findall(r'LOG:  pgsink server "apiary": (.*) \(', db.cluster.log(start))
    assert lines == ["1 rows across 1 table(s)"]


def test_pg_monitor_sees_every_server_and_other_roles_only_their_own(loaded, db, new_role):
    monitor, stranger = db.another(new_role("IN ROLE pg_monitor")), db.another(new_role())
    for view in "pgsink_status", "pgsink_table_status":
        assert set(monitor.column(f"SELECT server FROM {view}")) == {"apiary"}
        assert stranger.rows(f"SELECT * FROM {view}") == []
    assert metrics(monitor).keys() == metrics(db).keys()
    assert metrics(stranger) == {}
    assert monitor.error("SELECT pgsink_sync('apiary')").sqlstate == "42501"


def test_watching_waits_for_no_pass(loaded, db, apiary):
    apiary.log_service()
    with loaded.pass_held_at("service_logs"):
        assert status(loaded).state == "idle"
        assert metrics(db)['pgsink_passes_total{instance="apiary"}'] == 1


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_promtool_accepts_the_exposition(db, apiary):
    for name in "one", "two":
        Replica(db, apiary.path, name, instance='a "quoted"\\\nname').sync()
    exposition = db.value("SELECT pgsink_metrics()")
    assert len(metrics(db)) == sum(not line.startswith("#") for line in exposition.splitlines())
    checked = subprocess.run(["promtool", "check", "metrics"], input=exposition, text=True,
                             capture_output=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")


def test_pg_monitor_reads_no_row_in_the_last_error(mirror, sqlite, db, new_role):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, prompt TEXT)")
    follow(mirror)
    db.execute("ALTER TABLE copy.t ADD team text NOT NULL")
    sqlite.execute("INSERT INTO t VALUES (1, 'classified')")
    monitor = db.another(new_role("IN ROLE pg_monitor"))
    assert "classified" not in wait_until(
        lambda: monitor.value("SELECT last_error FROM pgsink_status"))
