"""The views, the metrics, and what a follower shows of itself."""

import math
import re
import shutil
import subprocess
from datetime import timedelta

import pytest

from following import follow, sees_new_log_line, status, workers
from harness import wait_until
from replica import Replica
from workload import Apiary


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


def health(replica):
    row, now = status(replica), metrics(replica.db)
    labels = f'{{instance="{replica.name}"}}'
    assert now[f"pgsink_pass_errors_total{labels}"] == row.pass_errors_total
    assert (row.last_error is None) == (row.state == "idle")
    return row.state, now[f"pgsink_up{labels}"], row.pass_errors_total


@pytest.mark.parametrize("call", ["sync('apiary')", "backfill('apiary')", "reload('apiary')",
                                  "verify('apiary', repair => true)"])
@pytest.mark.server_store("the failure is in the server's memory")
def test_a_failed_call_shows_although_it_rolls_back(loaded, db, apiary, folder, call):
    assert status(loaded).last_error_at is None
    loaded.alter(database=folder / "absent.db")
    for errors in 1, 2:
        before = db.value("SELECT clock_timestamp()")
        with db.another() as cron:
            cron.error(f"SELECT pgsink_{call}")
        assert health(loaded) == ("retrying", 0, errors)
        assert "absent.db" in status(loaded).last_error and status(loaded).last_error_at > before

    failed_at = status(loaded).last_error_at
    loaded.alter(database=apiary.path)
    loaded.sync()
    assert health(loaded) == ("idle", 1, 2) and status(loaded).last_error_at == failed_at
    assert db.value("SELECT pass_errors_total FROM apiary.apiary_sync_source") == 2


def test_only_a_pass_that_commits_ends_a_failure(loaded, db):
    loaded.error(tables=["misspelt"])
    other = db.another()
    for script in "BEGIN; {}", "BEGIN; SAVEPOINT s; {}; ROLLBACK TO s; COMMIT; BEGIN":
        other.execute(script.format("SELECT pgsink_sync(); SELECT pgsink_sync()"))
        assert health(loaded) == ("retrying", 0, 1)
        other.execute("ROLLBACK")
        assert health(loaded) == ("retrying", 0, 1)
    db.execute("BEGIN; SELECT pgsink_sync(); SELECT pgsink_sync()")
    assert health(loaded) == ("idle", 1, 1)
    db.execute("COMMIT")
    assert health(loaded) == ("idle", 1, 1)


def test_a_call_that_times_out_has_failed(loaded, db, apiary):
    loaded.add_trigger("service_logs", "PERFORM pg_sleep(60)")
    apiary.log_service()
    db.another().error("SET statement_timeout = 200; SELECT pgsink_sync()")
    assert health(loaded) == ("retrying", 0, 1) and "timeout" in status(loaded).last_error


def test_a_call_whose_session_is_ended_has_failed(loaded, db, apiary):
    apiary.log_service()
    with loaded.pass_held_at("service_logs") as (session, _):
        db.execute("SELECT pg_terminate_backend(%s, 30000)", session.pid)
    assert health(loaded) == ("retrying", 0, 1) and "was ended" in status(loaded).last_error


def test_a_call_that_fails_at_its_commit_has_failed(loaded, db, apiary):
    db.execute("CREATE FUNCTION object() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no';"
               " END $$; CREATE CONSTRAINT TRIGGER late AFTER INSERT ON apiary.service_logs"
               " INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION object()")
    apiary.log_service()
    loaded.error()
    assert health(loaded) == ("retrying", 0, 1)


def test_a_call_that_finds_the_source_replaced_shows_that(loaded, apiary):
    apiary.stop()
    for file in apiary.path.parent.glob("apiary.db*"):
        file.unlink()
    with Apiary(apiary.path, seed=2) as new:
        new.history(1)
        loaded.error()
        assert health(loaded) == ("needs_reload", 0, 1)
        loaded.call("reload", archive_as="before")
        assert health(loaded) == ("idle", 1, 1)


def test_a_call_for_all_servers_fails_for_all(loaded, db, folder):
    db.create_server("broken", database=folder / "absent.db")
    db.error("SELECT pgsink_sync()")
    assert health(loaded) == ("retrying", 0, 1) and '"broken"' in status(loaded).last_error


def test_what_is_no_pass_of_the_server_is_no_failure_of_it(loaded, db, new_role):
    loaded.error("verify", tables=["misspelt"])
    db.another(new_role()).error("SELECT pgsink_sync('apiary')")
    assert health(loaded) == ("idle", 1, 0)


@pytest.mark.server_store("the command stores no failure before its first tables")
def test_a_server_that_has_never_succeeded_has_an_endless_lag(db, folder):
    replica = Replica(db, folder / ("é" * 100) / ("ü" * 120) / ("ö" * 120) / ("ä" * 120) / "a.db")
    replica.error()
    assert health(replica) == ("retrying", 0, 1)
    assert metrics(db)['pgsink_table_lag_seconds{instance="apiary",table=""}'] == math.inf


def test_following_some_tables_does_not_make_all_current(loaded, db, apiary):
    before = status(loaded)
    caller = db.another()
    running = caller.start("CALL pgsink_run('apiary', '{service_logs}')")
    sees_new_log_line(loaded, apiary)
    sees_new_log_line(loaded, apiary)
    waited = db.value("SELECT clock_timestamp() - %s", before.last_pass_at)
    assert status(loaded).lag >= waited
    db.execute("SELECT pg_cancel_backend(%s)", caller.pid)
    assert running.exception().sqlstate == "57014"


MESSY = """CREATE TABLE a (id INTEGER PRIMARY KEY, n INTEGER, at DATETIME);
    CREATE TABLE b (id INTEGER PRIMARY KEY, n INTEGER); CREATE TABLE c (id INTEGER PRIMARY KEY);
    INSERT INTO a VALUES (1, 1, '2024-03-01 12:00'); INSERT INTO b VALUES (1, 1)"""


def test_a_call_warns_once_for_each_table_with_new_quarantine_entries(mirror, sqlite, db):
    sqlite.execute(MESSY)
    mirror.sync()
    sqlite.execute("INSERT INTO a VALUES (2, 'x', NULL), (3, 'y', NULL), (4, 4, 'soon');"
                   " INSERT INTO b VALUES (2, 'z'); INSERT INTO c VALUES (1)")
    db.notices.clear()
    for _ in range(2):
        mirror.sync()
    assert [(notice.severity, notice.message) for notice in db.notices] == [
        ("WARNING", 'table "a" of server "copy": 2 row(s) refused, 1 repaired'),
        ("WARNING", 'table "b" of server "copy": 1 row(s) refused, 0 repaired')]
    assert len(db.rows(db.notices[0].hint)) == 3


def test_a_follower_sums_up_its_log_lines_and_warnings(mirror, sqlite, db):
    sqlite.execute(MESSY)
    mirror.sync()
    start = db.cluster.log_size()
    pid = follow(mirror).pid
    for key in range(2, 8):
        sqlite.execute(f"INSERT INTO b VALUES ({key}, 'x'); INSERT INTO c VALUES ({key})")
        wait_until(lambda: mirror.count("c") == key - 1)
    mirror.call("pause")
    wait_until(lambda: not workers(db))
    log = "\n".join(line for line in db.cluster.log(start).splitlines() if f"[{pid}]" in line)
    rows = [int(rows) for rows in re.findall(r'LOG:  pgsink server "copy": (\d+) rows', log)]
    refused = [int(rows) for rows in re.findall(r'WARNING:  table "b" .*: (\d+) row', log)]
    assert (len(rows), sum(rows), len(refused), sum(refused)) == (2, 6, 2, 6)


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
