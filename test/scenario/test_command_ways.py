"""Which way the command takes, and how each goes on from the other."""

import contextlib
import json
import os
import shutil

from command import Command
from harness import wait_until
from harness.installation import pg_config, staged_bindir
from oracle import Oracle
from replica import Replica


def check(db, path):
    Oracle(db, "apiary", database=path, instance="prod").check()


def servers(db):
    return db.column("SELECT srvname FROM pg_foreign_server")


def test_each_way_goes_on_from_the_other_without_rewriting_a_row(cli, db, apiary):
    assert cli.run("backfill", "--migrate", "--direct").endswith("way: direct\n")
    assert servers(db) == []
    versions = Replica(db, apiary.path, "observer", schema="apiary", instance="prod")
    db.execute("DROP SERVER observer")
    for flags, way in ([], "in the server"), (["--direct"], "direct"), ([], "in the server"):
        apiary.backfill_cost(apiary.finished.pop())
        with versions.rewrites(1):
            said = cli.run("sync", "--once", *flags)
        assert "1 rows across" in said and said.endswith(f"way: {way}\n")
        check(db, apiary.path)
    assert servers(db) == ["prod"]


def test_a_path_that_leads_the_server_to_another_file_is_read_directly(cli, db, apiary):
    # Each process has its own working directory, as each host has its own files.
    decoy = db.cluster.data / "apiary.db"
    apiary.execute("VACUUM INTO ?", str(decoy))
    try:
        apiary.log_service()
        cli.configure(source={"dsn": "/proc/self/cwd/apiary.db"})
        assert "way: direct, since" in cli.run("backfill", "--migrate")
    finally:
        decoy.unlink()
    assert servers(db) == []
    check(db, apiary.path)


def test_a_server_without_the_extension(cli, db, apiary):
    db.execute("DROP EXTENSION pgsink")
    staged = str(staged_bindir()).removesuffix(pg_config("bindir"))
    control = f"{staged}{pg_config('sharedir')}/extension/pgsink.control"
    os.rename(control, f"{control}.hidden")
    try:
        assert "has no pgsink extension" in cli.run("sync", "--once", "--migrate")
    finally:
        os.rename(f"{control}.hidden", control)
    check(db, apiary.path)


def test_an_ordinary_role_needs_only_its_schema(db, apiary, folder, new_role):
    role = new_role()
    db.execute(f"CREATE SCHEMA apiary; GRANT USAGE, CREATE ON SCHEMA apiary TO {role}")
    cli = Command(db.another(role), folder)
    assert "0 errors" in cli.run("doctor", "-c", "pgsink.yaml")
    assert "way: direct, since this role" in cli.run("backfill", "--migrate")
    check(db, apiary.path)
    refusal = db.another(role).error("SELECT pgsink_file_identity(%s)", str(folder))
    assert "pg_read_server_files" in refusal.text


def test_the_command_can_move_to_another_host(cli, db, apiary, folder):
    cli.run("backfill", "--migrate", "--direct")
    apiary.log_service()
    apiary.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    (folder / "other").mkdir()
    shutil.copy(apiary.path, folder / "other")
    with contextlib.closing(Command(db, folder / "other")) as moved:
        assert "1 rows across" in moved.run("sync", "--once", "--direct")
    check(db, apiary.path)


def test_a_direct_command_minds_the_rules_of_a_foreign_server(cli, db):
    cli.run("migrate")
    db.alter_server("prod", config={"defaults": {"exclude_columns": ["input_prompt"]}})
    assert "would undo rules" in cli.run("backfill", "--direct", status=1)
    cli.configure(defaults={"exclude_columns": ["input_prompt", "output_text"]})
    assert 'server "prod" has other options' in cli.run("backfill", "--direct")


def test_a_file_that_cannot_be_read_shows_in_the_target(cli, db):
    cli.run("backfill", "--migrate", "--direct")
    cli.configure(source={"dsn": "absent.db"})
    assert "absent.db" in cli.run("sync", status=1)
    assert "absent.db" in db.value("SELECT last_error FROM apiary.apiary_sync_source")


def test_status(either, db, apiary):
    assert "no pass has succeeded" in either.run("status", status=1)
    assert servers(db) == [] and db.value("SELECT to_regnamespace('apiary')") is None
    either.run("backfill", "--migrate")
    assert "state       idle\n" in either.run("status", "--max-lag", "1h")
    assert "larger than 1us" in either.run("status", "--max-lag", "1us", status=1)
    assert "duration" in either.run("status", "--max-lag", "5", status=1)
    status = json.loads(either.run("status", "--json"))
    assert (status["instance"], status["last_error"], status["passes_total"]) == ("prod", None, 1)
    assert status["tables"]["step_runs"]["rows_written"] == apiary.value(
        "SELECT count(*) FROM step_runs")
    assert db.value("SELECT last_pass_at = %s FROM apiary.apiary_sync_source",
                    status["last_pass_at"])

    db.add_trigger("apiary.service_logs", "RAISE disk_full")
    apiary.log_service()
    either.run("sync", "--once", status=1)
    assert "last error  disk_full" in either.run("status", status=1)


def test_verify(either, db, apiary):
    either.run("backfill", "--migrate")
    either.run("verify")
    db.execute("DELETE FROM apiary.task_logs WHERE id < 4")
    assert "3 differences" in either.run("verify", status=1)
    either.run("verify", "--tables", "step_runs")
    assert "repaired 3 rows" in either.run("verify", "--repair")
    check(db, apiary.path)

    apiary.update("step_runs", apiary.finished[0].id, exit_code="n/a")
    assert "1 difference" in either.run("verify", "--repair", status=1)


def test_reload(either, db, apiary, folder):
    apiary.execute("VACUUM INTO ?", str(folder / "backup.db"))
    apiary.run_task()
    either.run("backfill", "--migrate")
    either.configure(source={"dsn": "backup.db"})
    said = either.run("sync", "--once", status=1)
    assert ("pgsink reload --archive-as" if either.flags else "pgsink_reload(") in said
    assert "needs_reload" in either.run("status", status=1)
    either.run("reload", "--archive-as", "old", "--overwrite", status=1)
    either.run("reload", "--archive-as", "old")
    check(db, folder / "backup.db")
    # The rows that the backup lacks are kept under the other name, and none counts twice.
    assert db.rows("SELECT FROM apiary.step_runs WHERE apiary_instance = 'old'")
    assert db.value("SELECT count(*) FROM apiary.step_runs") == apiary.value(
        "SELECT count(*) FROM step_runs")


def test_cutover(either, db, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, n INT NOT NULL DEFAULT 7);"
                   "INSERT INTO t VALUES (1, 1), (2, 2)")
    either.configure(source={"dsn": "source.db", "kind": "sqlite"}, target={"schema": "shop"})
    assert "-- dry run: " in either.run("cutover", "--dry-run")
    assert db.value("SELECT to_regnamespace('shop')") is None
    assert "ALTER TABLE" in either.run("cutover")
    assert db.rows("INSERT INTO shop.t DEFAULT VALUES RETURNING *") == [(3, 7)]
    either.flags = []
    for flags in [], ["--direct"]:
        assert "cut over" in either.run("backfill", "--migrate", *flags, status=1)
    assert db.value("SELECT count(*) FROM shop.t") == 3


def test_reports(either, db):
    either.run("backfill", "--migrate")
    assert "cost_by_day\n" in either.run("reports", "--schema", "bi")
    assert db.value("SELECT count(*) FROM bi.cost_by_day") > 0


def test_a_follower_that_migrates_takes_a_new_column(either, db, apiary):
    sync = either.start("sync", "--migrate")
    sync.wait_for("rows across")
    apiary.script("ALTER TABLE service_logs ADD mood TEXT DEFAULT 'calm'")
    wait_until(lambda: db.rows("SELECT FROM pg_attribute WHERE attname = 'mood'"))
    wait_until(lambda: db.value("SELECT count(last_pass_at) FROM apiary.apiary_sync_source"))
    check(db, apiary.path)
    assert "pass failed" not in sync.output()
