"""The pgsink command's doctor, migrate, backfill and single pass."""

import contextlib
import json
import os
import pty
import re
import select
import signal

import pytest

from harness import REPOSITORY, wait_until
from oracle import Oracle


def check(db, apiary, *tables):
    Oracle(db, "apiary", database=apiary.path, instance="prod").check(*tables)


def footprint(db):
    return db.rows("SELECT srvname, srvoptions::text FROM pg_foreign_server UNION ALL"
                   " SELECT nspname, '' FROM pg_namespace UNION ALL"
                   " SELECT extname, '' FROM pg_extension ORDER BY 1")


def test_help_and_version(cli):
    version = json.loads((REPOSITORY / "META.json").read_text())["version"]
    assert cli.run("--version") == cli.run("-v") == f"pgsink version {version}\n"
    assert cli.run() == cli.run("--help") == cli.run("help")
    assert "--metrics" in cli.run("help", "sync")


@pytest.mark.parametrize("arguments, cause", [
    ("sink", "sink"), ("sync extra", "extra"), ("migrate --once", "--once"), ("sync -c", "config"),
    ("migrate -c absent.yaml", "absent.yaml"), ("migrate -c .", "directory"),
    ("migrate --tables step_runs,nothing", "nothing"), ("backfill", "pgsink migrate"),
    ("sync", "pgsink migrate"), ("sync --once", "pgsink migrate"),
])
def test_a_refusal_exits_1_and_leaves_nothing(cli, db, arguments, cause):
    before = footprint(db)
    assert cause in cli.run(*arguments.split(), status=1)
    assert footprint(db) == before


def test_from_an_empty_database_to_a_current_target(either, db, apiary):
    db.execute("DROP EXTENSION pgsink")
    before = footprint(db)
    assert "0 errors" in either.run("doctor", "-c", "pgsink.yaml")
    script = either.run("migrate", "--dry-run")
    assert script.startswith("CREATE ") and "-- dry run: " in script
    assert footprint(db) == before

    assert re.search(r"^applied \d+ statement\(s\)$", either.run("migrate"), re.M)
    assert "up to date" in either.run("migrate", "--config=pgsink.yaml")
    steps = apiary.value("SELECT count(*) FROM step_runs")
    assert f"{'step_runs':30} {steps:8} rows" in either.run("backfill")
    check(db, apiary)
    assert re.search(r"^0 rows in \d", either.run("backfill"), re.M)

    apiary.backfill_cost(apiary.finished[0])
    report = either.run("sync", "--once", "-v")
    assert re.match(r"\d\d:\d\d:\d\d  1 rows across 1 table\(s\) \(.+s\)\ntask_executions ", report)
    assert "no changes" in either.run("sync", "--once")
    check(db, apiary)


def test_tables_limits_a_command(cli, db, apiary):
    cli.run("backfill", "--migrate", "--tables", "step_runs,tasks", "--tables=task_logs")
    check(db, apiary, "step_runs", "tasks", "task_logs")
    assert db.value("SELECT to_regclass('apiary.agents')") is None
    cli.run("backfill", "--migrate", "--tables", "")
    check(db, apiary)


def test_a_blocked_migration_applies_nothing(either, db):
    either.run("migrate")
    db.execute("DROP TABLE apiary.agents;"
               "ALTER TABLE apiary.step_runs ALTER cost_usd TYPE boolean USING NULL")
    for arguments in (["migrate"], ["migrate", "--dry-run"], ["backfill", "--migrate"]):
        assert re.search("^blocked  step_runs: .*cost_usd", either.run(*arguments, status=1), re.M)
    assert db.value("SELECT to_regclass('apiary.agents')") is None


def test_a_dry_run_keeps_every_line_of_a_name_in_its_comment(cli, db):
    cli.run("migrate")
    db.execute('ALTER TABLE apiary.agents ADD "two\nlines\rhere" int; DROP TABLE apiary.tasks')
    for _ in "the table", "its indexes":
        db.execute(cli.run("migrate", "--dry-run"))
    assert "up to date" in cli.run("migrate")


def test_quarantined_rows_are_mentioned_and_exit_0(cli, apiary):
    apiary.update("step_runs", apiary.finished[0].id, exit_code="n/a")
    assert re.search(r"^step_runs .* 1 quarantined$", cli.run("backfill", "--migrate"), re.M)


def test_a_failed_single_pass_exits_1(cli, db):
    cli.run("migrate")
    db.add_trigger("apiary.step_runs", "RAISE disk_full")
    assert "disk_full" in cli.run("sync", "--once", status=1)


@contextlib.contextmanager
def stalled_load(db):
    """A load stops at its first step_runs row until the block ends."""
    db.add_trigger("apiary.step_runs", "PERFORM pg_advisory_xact_lock(1)")
    db.execute("SELECT pg_advisory_lock(1)")
    yield lambda: db.value("SELECT count(*) FROM pg_stat_activity"
                           " WHERE wait_event = 'advisory' AND datname = current_database()")
    db.execute("SELECT pg_advisory_unlock(1)")


def test_an_interrupted_backfill_exits_1_and_stops_the_servers_work(either, db):
    either.run("migrate")
    with stalled_load(db) as is_stalled:
        backfill = either.start("backfill")
        wait_until(is_stalled)
        assert backfill.stop(signal.SIGINT) == 1
        assert not is_stalled()
    assert backfill.output() == "error: interrupted\n"


def test_a_terminal_gets_a_progress_bar(either, db):
    either.run("migrate")
    screen, terminal = pty.openpty()
    with stalled_load(db):
        backfill = either.start("backfill", output=terminal)
        shown = b""
        while not re.search(rb"step_runs +\[[#.]+\] +\d+%", shown):
            assert select.select([screen], [], [], 30)[0], shown
            shown += os.read(screen, 4096)
    assert backfill.process.wait(timeout=30) == 0
    os.close(screen)
    os.close(terminal)


def test_paths_and_variables_are_the_commands_own(cli, db, apiary, folder):
    cli.environment.update(FILE="apiary.db", TEAM="${now} it's 1.0", EMPTY="")
    (folder / "etc").mkdir()
    cli.configure(source={"dsn": "sqlite:${env:FILE}", "wake": "unix://run/apiary.sock"},
                  defaults={"extra_fields": {"team": "${env:TEAM}${env:EMPTY}/${table}"}})
    (folder / "pgsink.yaml").rename(folder / "etc/other.yaml")
    cli.run("backfill", "--migrate", "-c", "etc/other.yaml")
    assert db.value("SELECT DISTINCT team FROM apiary.step_runs") == "${now} it's 1.0/step_runs"
    options = db.value("SELECT srvoptions FROM pg_foreign_server WHERE srvname = 'prod'")
    assert {f"database={apiary.path}", f"wake={folder}/run/apiary.sock"} <= set(options)


@pytest.mark.parametrize("rules, file, undone", [
    ({"defaults": {"exclude_columns": ["input_prompt"]}}, {},
     "defaults.exclude_columns (input_prompt)"),
    ({"tables": {"task_logs": {"enabled": False}}}, {"tables": {"task_logs": {"enabled": True}}},
     "tables.task_logs.enabled"),
    ({"tables": {"tasks": {"filters": [{"column": "state", "op": "in", "value": ["a"]}]}}},
     {"tables": {"tasks": {"filters": [{"column": "state", "op": "in", "value": ["a", "b"]}]}}},
     "tables.tasks.filters")])
def test_a_rule_that_was_set_in_sql_is_not_undone_silently(cli, db, rules, file, undone):
    cli.configure(**file)
    cli.run("migrate")
    db.alter_server("prod", config=rules)
    before = footprint(db)
    for command in "sync --once", "backfill --migrate", "doctor -c pgsink.yaml":
        said = cli.run(*command.split(), status=1)
        assert f'option "config" of server "prod": {undone}\n' in said
    assert footprint(db) == before and db.rows("TABLE apiary.task_executions") == []

    db.execute(re.search("ALTER SERVER .*'", said)[0])
    assert "up to date" in cli.run("migrate")


def test_a_rule_that_the_file_has_taken_over_is_the_files_to_drop(cli, db):
    cli.run("migrate")
    db.alter_server("prod", config="defaults:\n  Exclude_Columns: [input_prompt]")
    cli.configure(defaults={"exclude_columns": ["output_text", "input_prompt"]})
    cli.run("sync", "--once")
    copied = "SELECT count(input_prompt) FROM apiary.task_executions"
    assert db.value(copied) == 0
    cli.configure()
    cli.run("sync", "--once")
    assert db.value(copied) > 0


def test_all_mistakes_are_listed_before_connecting(cli):
    del cli.environment["TARGET"]
    cli.configure(sync={"intervall": "1s"}, defaults={"extra_fields": {"a": "${env:UNSET}"}})
    said = cli.run("migrate", status=1)
    for cause in ("3 errors", "line 7, sync.intervall", '"interval"', "TARGET is not set", "UNSET"):
        assert cause in said


def test_the_connection_string_is_never_stored_or_sent(cli, db):
    db.execute(f"ALTER DATABASE {db.dbname} SET log_statement = 'all'")
    start = db.cluster.log_size()
    cli.configure(target={"dsn": f"{db.dsn} password=hunter2"})
    said = cli.run("doctor", "-c", "pgsink.yaml") + cli.run("backfill", "--migrate")
    assert "pgsink_configure" in db.cluster.log(start)
    assert "hunter2" not in said + str(footprint(db)) + db.cluster.log(start)


@pytest.mark.parametrize("dsn", [
    "postgres://u:hunter2%zz@/d?host={0}",
    "host={0} password=a hunter2", "host={0} password='hunter2", "host={0} password=hunter2",
    "postgres://u:hunter2@/d?host={0}&pool_max_conns=1", "postgres://u:hunter2/x@/d?host={0}",
    "postgres://u:2468/@/d?host={0}",
])
def test_a_bad_connection_string_is_not_printed(cli, folder, dsn):
    cli.configure(target={"dsn": dsn.format(folder)})
    said = cli.run("migrate", status=1)
    assert "target.dsn" in said and not re.search("hunter2|2468", said)


def test_an_instance_may_have_any_name(either, db):
    instance = "it's \"$1\" é " * 8
    either.configure(source={"instance": instance})
    either.run("backfill", "--migrate")
    assert db.value("SELECT DISTINCT apiary_instance FROM apiary.step_runs") == instance


def test_doctor_without_a_config_leaves_nothing(cli, db, apiary, folder):
    cli.environment.update(PGHOST=db.cluster.host, PGPORT=str(db.cluster.port), PGUSER=db.user,
                           PGDATABASE=db.dbname)
    db.execute("DROP EXTENSION pgsink")
    before = footprint(db)
    assert "--db" in cli.run("doctor", status=1)
    (folder / ".apiary").mkdir()
    (folder / ".apiary/apiary.db").symlink_to(apiary.path)
    apiary.script("CREATE TABLE notes (a)")
    report = cli.run("doctor")
    assert f"database    {folder}/.apiary/apiary.db\n" in report
    assert re.search("^warn  notes  .*catalog", report, re.M) and "pgsink_doctor_" not in report

    apiary.script("ALTER TABLE agents RENAME updated_at TO changed_at")
    report = cli.run("doctor", "--db", "apiary.db", status=1)
    assert report.splitlines()[2].startswith("error agents ")
    assert footprint(db) == before


def test_the_extension_may_live_in_any_schema(cli, db, apiary):
    db.execute('DROP EXTENSION pgsink; CREATE SCHEMA "My tools";'
               'CREATE EXTENSION pgsink SCHEMA "My tools"')
    cli.run("backfill", "--migrate")
    check(db, apiary)
