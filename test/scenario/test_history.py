"""pgsink_history, the alert rules, and what psql shows of pgsink's objects."""

import re
import shutil
import subprocess
from datetime import timedelta

import pytest

from following import follow, sees_new_log_line, status, workers
from harness import REPOSITORY, wait_until
from replica import Replica


def history(replica):
    return replica.db.records("SELECT * FROM pgsink_history WHERE server = %s ORDER BY started_at",
                              replica.name)


@pytest.mark.server_store("a setting of the session makes the pass fail")
def test_it_has_each_call_and_each_failure_before_and_after_they_are_stored(replica, db, apiary):
    began = db.value("SELECT clock_timestamp()")
    loaded = replica.sync()
    replica.add_trigger("service_logs", "IF current_setting('my.no', true) <> '' THEN"
                        " RAISE 'no %', current_setting('my.no'); END IF")
    apiary.log_service()
    for reason in "one", "two":
        db.execute(f"SET my.no = {reason}")
        replica.error()
    unstored = history(replica)
    db.execute("RESET my.no")
    replica.call("backfill")
    replica.verify()

    rows = history(replica)
    assert rows[:3] == unstored
    assert [(row.instance, row.passes, row.rows_changed, row.error) for row in rows] == [
        ("apiary", 1, loaded, None), ("apiary", 1, 0, "no one"), ("apiary", 1, 0, "no two"),
        ("apiary", 1, 1, None)]
    assert began < rows[0].started_at and all(row.duration > timedelta(0) for row in rows)
    assert status(replica).last_error_at == rows[2].started_at + rows[2].duration


@pytest.mark.server_store("the command stores no failure before its first tables")
def test_a_failure_outlasts_a_restart_and_a_rename_once_a_pass_has_committed(new_cluster, sqlite):
    cluster = new_cluster()
    db = cluster.connect()
    db.execute("CREATE EXTENSION pgsink")
    copy = Replica(db, sqlite.path.with_name("absent.db"), "copy", kind="sqlite", schema="s",
                   instance="i")
    copy.error()
    copy.alter(database=sqlite.path)
    copy.sync()
    before, failed_at = history(copy), status(copy).last_error_at
    cluster.restart()
    copy.use(cluster.connect())
    assert history(copy) == before and "absent.db" in before[0].error
    assert status(copy).last_error_at == failed_at is not None

    copy.db.execute("ALTER SERVER copy RENAME TO other; SELECT pgsink_sync('other')")
    assert copy.db.column("SELECT error IS NULL FROM pgsink_history") == [False, True, True]


def test_a_followers_passes_are_summed_by_the_minute(replica, db, apiary):
    follow(replica)
    for _ in range(3):
        sees_new_log_line(replica, apiary)
    db.execute("UPDATE apiary.apiary_sync_source"
               " SET minute_started_at = minute_started_at - interval '2 minutes'")
    sees_new_log_line(replica, apiary)
    replica.call("pause")
    wait_until(lambda: not workers(db))

    rows, totals = history(replica), status(replica)
    assert len({row.started_at.minute for row in rows}) == len(rows) >= 2
    assert sum(row.passes for row in rows) == totals.passes_total >= 5
    assert sum(row.rows_changed for row in rows) == totals.rows_written_total


def test_it_is_bounded_and_successes_push_out_no_failure(mirror, db, sqlite):
    def fail_600_times():
        mirror.sync()
        mirror.alter(database=sqlite.path.with_name("absent.db"))
        db.execute("DO $$ BEGIN FOR i IN 1..600 LOOP BEGIN PERFORM pgsink_sync('copy');"
                   " EXCEPTION WHEN OTHERS THEN END; END LOOP; END $$")
        mirror.alter(database=sqlite.path)

    fail_600_times()
    assert db.value("SELECT sum(passes) FROM pgsink_history WHERE error IS NOT NULL") == 600
    # The cluster's servers share the room for failures that no pass has stored, and merge the rest.
    fail_600_times()
    db.execute("SELECT pgsink_sync('copy') FROM generate_series(1, 1450)")
    assert db.rows("SELECT count(error), count(*) - count(error) FROM pgsink_history") == [
        (500, 1440)]
    assert status(mirror).pass_errors_total == 1200


def test_only_the_owner_and_pg_monitor_see_it(loaded, db, new_role):
    count = "SELECT count(*) FROM pgsink_history"
    assert db.another(new_role()).value(count) == 0
    assert db.another(new_role("IN ROLE pg_monitor")).value(count) == 1


def test_every_object_has_a_comment(loaded, db):
    loaded.records("reports")
    objects = db.rows("""
        SELECT pg_describe_object(classid, objid, 0),
               obj_description(objid, classid::regclass::name)
        FROM pg_depend d JOIN pg_extension e ON e.oid = refobjid
        WHERE extname = 'pgsink' AND deptype = 'e' AND classid <> 'pg_type'::regclass
        UNION ALL
        SELECT relname, obj_description(oid, 'pg_class') FROM pg_class WHERE oid >= 16384
          AND (relkind = 'v' OR relkind = 'r' AND relname ~ '^apiary_')""")
    assert len(objects) > 40 and [name for name, comment in objects if not comment] == []


def test_the_alert_rules_name_metrics_that_exist(capture, db):
    capture.start("CREATE TABLE t (id int PRIMARY KEY)").sync()
    served = set(re.findall(r"^\w+", db.value("SELECT pgsink_metrics()"), re.M))
    rules = re.findall("expr: (.*)", (REPOSITORY / "docs/alerts.yml").read_text())
    assert set() < set(re.findall(r"pgsink_\w+", " ".join(rules))) <= served


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
@pytest.mark.parametrize("command", ["check rules --lint-fatal docs/alerts.yml",
                                     "test rules test/scenario/alerts_test.yml"])
def test_promtool_accepts_the_alert_rules(command):
    run = subprocess.run(["promtool", *command.split()], cwd=REPOSITORY, capture_output=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_doctor_wraps_a_long_list(capture, source):
    names = [f"table_number_{number}" for number in range(40)]
    source.execute(";".join(f"CREATE TABLE {name} (id int PRIMARY KEY)" for name in names))
    messages = capture.create(names[:1]).db.column("SELECT message FROM pgsink_doctor()")
    (listed,) = [message for message in messages if "could be captured" in message]
    assert sorted(re.findall(r"table_number_\d+", listed)) == sorted(names)
    assert max(map(len, listed.splitlines())) <= 72
