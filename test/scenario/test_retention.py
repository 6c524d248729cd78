"""The config's `retain`, and erasing a task."""

import re
from datetime import datetime, timedelta, timezone

import pytest

from following import follow, status
from harness import wait_until
from manual import example, examples
from replica import Replica

EVENTS = "CREATE TABLE events (id INTEGER PRIMARY KEY, at DATETIME, n INTEGER, doc JSON)"


def days_ago(days):
    return (datetime.now(timezone.utc) - timedelta(days=days)).isoformat(" ")


def config(retain=None, **rules):
    own = {"time_column": "at", **rules, **({"retain": retain} if retain else {})}
    return {"tables": {"events": own}}


def add_events(sqlite, first, last, at, n="i"):
    sqlite.execute(f"WITH RECURSIVE s(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM s WHERE"
                   f" i < {last}) INSERT INTO events SELECT i, ?, {n}, NULL FROM s", at)


def ids(db, table="copy.events"):
    return db.column(f"SELECT id FROM {table} ORDER BY id")


def stays_gone(replica):
    """No kind of pass brings a row back, and verify misses none."""
    with replica.rewrites(0):
        assert (replica.sync(), replica.call("backfill"), replica.verify()) == (0, 0, {})


def test_apiarys_old_rows_go_whatever_the_source_and_deletes_say(replica, db, apiary):
    replica.sync()
    apiary.prune()
    apiary.delete_task(apiary.finished[0].run)
    apiary.clock.real = True
    apiary.run_task()
    replica.sync()
    runs = replica.count("task_executions")
    recent = "timestamp > now() - interval '1 day'"
    recent_logs = replica.count("task_logs", recent)
    rows = sum(map(replica.count, replica.tables()))

    replica.alter(config={"defaults": {"retain": "90d"},
                          "tables": {"task_executions": {"retain": "forever"}}})
    announced = sum(int(match[1]) for finding in replica.findings("warning")
                    if (match := re.search(r"remove (\d+) row", finding.message)))
    assert "no time column" in repr(replica.findings("info"))
    assert replica.sync() == announced == rows - sum(map(replica.count, replica.tables())) > 0
    assert replica.count("task_logs") == replica.count("task_logs", recent) == recent_logs > 0
    assert replica.count("task_executions") == runs
    assert replica.count("step_runs", "apiary_deleted_at IS NOT NULL") == 0
    apiary.execute("UPDATE task_logs SET level = 'debug' WHERE id < 20")
    apiary.vacuum()
    stays_gone(replica)


@pytest.mark.parametrize("deletes", ["keep", "mark", "mirror"])
def test_a_load_leaves_them_out_and_a_row_expires_or_returns_with_its_time(db, sqlite, deletes):
    sqlite.execute(EVENTS)
    for number, at in enumerate([days_ago(2), days_ago(1), None, days_ago(1)], 1):
        add_events(sqlite, number, number, at)
    copy = Replica(db, sqlite.path, "copy", kind="sqlite", config=config("1d12h", deletes=deletes))
    assert copy.sync() == 3 and ids(db) == [2, 3, 4]
    add_events(sqlite, 5, 200, days_ago(9))
    sqlite.execute("UPDATE events SET at = iif(id = 1, ?, ?) WHERE id IN (1, 2)", days_ago(0),
                   days_ago(5))
    copy.sync()
    assert ids(db) == [1, 3, 4]
    stays_gone(copy)
    copy.alter(config=config("forever", deletes=deletes))
    assert copy.converge() == 197


@pytest.mark.both_stores
def test_quarantine_entries_go_with_their_rows(db, sqlite):
    sqlite.execute(EVENTS)
    unix_seconds = int(datetime.now().timestamp()) - 86400 * 20
    for first, at in (1, days_ago(20)), (11, unix_seconds), (21, days_ago(1)):
        add_events(sqlite, first, first + 3, at, "iif(i % 2, 'refused', i)")
    sqlite.execute("UPDATE events SET doc = '{\"repaired\": NaN}' WHERE id % 2 = 0")
    copy = Replica(db, sqlite.path, "copy", kind="sqlite", config=config(
        deletes="keep", types={"n": "bigint"}))
    copy.sync()
    sqlite.execute("DELETE FROM events WHERE id % 10 IN (1, 2) AND id < 20")
    copy.sync()
    assert len(copy.quarantine()) == 12
    copy.alter(config=config("10d", deletes="keep", types={"n": "bigint"}))
    for _ in range(2):
        copy.sync()
        assert [entry.row_key for entry in copy.quarantine()] == ["21", "22", "23", "24"]
        assert ids(db) == [22, 24]


def test_a_follower_expires_rows_of_a_quiet_source_in_batches_by_an_index(db, sqlite):
    sqlite.execute(EVENTS)
    add_events(sqlite, 1, 12_000, days_ago(1))
    add_events(sqlite, 12_001, 12_001, days_ago(-1))
    copy = Replica(db, sqlite.path, "copy", kind="sqlite", instance="a", interval="100ms",
                   config=config())
    Replica(db, sqlite.path, "other", kind="sqlite", schema="copy", instance="b").sync()
    follow(copy)
    db.execute("CREATE TABLE batches (rows bigint); CREATE FUNCTION note() RETURNS trigger"
               " LANGUAGE plpgsql AS $$ BEGIN INSERT INTO public.batches SELECT count(*) FROM gone;"
               " RETURN NULL; END $$; CREATE TRIGGER note AFTER DELETE ON copy.events"
               " REFERENCING OLD TABLE AS gone EXECUTE FUNCTION note()")
    copy.alter(config=config("1s"))
    wait_until(lambda: copy.count("events", "pgsink_instance = 'a'") == 1)
    assert db.column("SELECT rows FROM batches WHERE rows > 0") == [5000, 5000, 2000]
    assert db.rows("SELECT FROM pg_indexes WHERE indexdef ~ 'events.*[(]pgsink_instance, at[)]'")

    add_events(sqlite, 12_002, 12_002, days_ago(-0.5 / 86400))
    wait_until(lambda: db.rows("SELECT FROM batches WHERE rows = 1"))
    assert copy.count("events") == 1 + 12_001 and status(copy).pass_errors_total == 0


def test_the_manuals_partitioned_table_can_drop_an_expired_partition(db, apiary):
    replica = Replica(db, apiary.path)
    create, drop = (example("docs/retention.md", words) for words in ("PARTITION BY", "IF EXISTS"))
    replica.migrate()
    db.psql(create)
    replica.converge()
    apiary.clock.real = True
    line = apiary.log(apiary.finished[0].run)
    replica.converge()
    replica.alter(config={"tables": {"task_logs": {"retain": "90d"}}})
    db.psql(drop + "DROP TABLE apiary.task_logs_later; CREATE TABLE apiary.recent PARTITION OF"
            " apiary.task_logs FOR VALUES FROM (current_date - 100) TO (MAXVALUE)")
    apiary.execute("UPDATE task_logs SET level = 'debug'")
    assert replica.sync() == 1 and ids(db, "apiary.task_logs") == [line]
    assert (replica.verify(), replica.quarantine(), replica.findings("error")) == ({}, [], [])


def test_rows_that_archive_as_has_moved_expire_too(loaded, apiary):
    apiary.clear()
    loaded.call("reload", archive_as="old")
    assert loaded.count("task_logs") > 0
    loaded.alter(config={"defaults": {"retain": "30d"}})
    loaded.sync()
    assert loaded.count("task_logs") == 0


def test_an_obstacle_is_a_warning_and_new_rows_still_arrive(db, sqlite):
    sqlite.execute(EVENTS)
    add_events(sqlite, 1, 2, days_ago(5))
    copy = Replica(db, sqlite.path, "copy", kind="sqlite", config=config())
    copy.sync()
    db.execute("CREATE TABLE notes (id bigint REFERENCES copy.events);"
               " INSERT INTO notes VALUES (1)")
    copy.alter(config=config("1d"))
    add_events(sqlite, 3, 3, days_ago(0))
    assert copy.sync() == 1 and "could not remove" in db.notices[-1].message


@pytest.mark.parametrize("rules, words", [
    ({"retain": "1d"}, "no time column"),
    ({"retain": "1d", "time_column": "at", "exclude_columns": ["at"]}, "not replicated"),
    ({"retain": "1d", "time_column": "n"}, "is bigint")])
def test_doctor_says_why_a_table_cannot_expire(db, sqlite, rules, words):
    sqlite.execute(EVENTS)
    copy = Replica(db, sqlite.path, "copy", kind="sqlite")
    copy.sync()
    copy.alter(config={"tables": {"events": rules}})
    assert words in repr(copy.findings("error"))


@pytest.mark.parametrize("age", ["90", "0d", "-1d", "3 months", "1y"])
def test_an_age_needs_a_number_above_zero_and_a_unit(mirror, db, age):
    error = db.error("ALTER SERVER copy OPTIONS (ADD config %s)", f"defaults: {{retain: {age}}}")
    assert "90d" in repr(error) + (error.hint or "")


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp", "date"])
def test_a_postgresql_source(capture, db, source, kind):
    capture.start(f"""
        CREATE TABLE t (id int PRIMARY KEY, at {kind}, n int, big text);
        ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
        INSERT INTO t SELECT i, now() - i * interval '10 days', 0, repeat('x', 5000)
        FROM generate_series(0, 4) i""", {"t": {"time_column": "at", "retain": "15d"}})
    assert ids(db, "up.t") == [0, 1]
    source.execute("UPDATE t SET n = 1; DELETE FROM t WHERE id = 4;"
                   " INSERT INTO t VALUES (5, '2001-01-01'), (6, NULL);"
                   " UPDATE t SET at = now() WHERE id = 3;"
                   " UPDATE t SET at = '1999-01-01' WHERE id = 1")
    capture.sync()
    assert db.rows("SELECT id, n, length(big) FROM up.t ORDER BY id") == [
        (0, 1, 5000), (3, 1, 5000), (6, None, None)]
    assert capture.differences() == []


def test_the_manual_erases_a_task_everywhere(replica, db, apiary):
    run = apiary.start_task()
    step = apiary.start_step(run)
    apiary.finish_step(step)
    apiary.log(run)
    apiary.emit_event(run)
    apiary.poll_ci(run)
    apiary.ask_question(run)
    apiary.refresh_pull_requests(run)
    apiary.resolve_approval(apiary.request_approval(run))
    apiary.execute("UPDATE task_executions SET input_tokens = 'n/a' WHERE id = ?", step.execution)
    replica.sync()
    others = replica.count("task_executions")

    def traces():
        dump = db.dump("--data-only", "--schema=apiary", "--exclude-table=*sync_*")
        return {word for word in (run.task, run.cell, run.instance, step.id)
                if re.search(rf"(^|[\t\"]){re.escape(word)}[\t\":]", dump, re.M)}

    assert len(traces()) == 4 and replica.quarantine()
    apiary.delete_task(run)
    (script,) = examples("docs/retention.md", language="sh")
    apiary.script(script.split("<<'EOF'\n")[1].split("EOF")[0].replace("TASK-ID", run.task))
    db.psql(example("docs/retention.md", "erased").replace("TASK-ID", run.task))
    replica.call("backfill")
    assert not traces() and replica.count("task_executions") == others
    assert replica.verify() == {}
