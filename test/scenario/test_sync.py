"""The main job: a pass makes the target say what the source says."""

import pytest

from replica import Replica
from workload import VERSIONS, Apiary, LiveWriter


def source_rows(apiary):
    return sum(apiary.value(f"SELECT count(*) FROM {table}")
               for table in apiary.columns if table != "sqlite_sequence")


@pytest.mark.parametrize("version", VERSIONS)
def test_every_version_is_loaded_and_kept_current(db, folder, version):
    with Apiary(folder / "apiary.db", version) as apiary:
        apiary.history().random_writes(60)
        replica = Replica(db, apiary.path)
        assert replica.converge() == source_rows(apiary)
        assert not replica.findings("error")
        apiary.random_writes(120)
        replica.converge()
        assert replica.verify() == {}


def test_an_empty_source_gets_its_tables_and_later_its_rows(db, folder):
    with Apiary(folder / "apiary.db") as apiary:
        replica = Replica(db, apiary.path)
        assert replica.converge() == 0
        apiary.run_task()
        assert replica.sync(quick=True) == source_rows(apiary)
        replica.check()


def test_backfill_is_the_same_pipeline_and_safe_to_repeat(replica, apiary, step):
    assert replica.call("backfill") == source_rows(apiary)
    with replica.rewrites(0):
        assert replica.call("backfill") == 0
        assert replica.sync() == 0
    apiary.backfill_cost(step)
    apiary.update("task_logs", 5, message="edited")
    with replica.rewrites(2):
        assert replica.call("backfill") == 2
    replica.check()


def test_only_changed_rows_are_written_and_counted(loaded, apiary, step):
    apiary.backfill_cost(step)
    apiary.log(step.run)
    apiary.execute("DELETE FROM task_pull_requests WHERE task_id = ?", step.run.task)
    apiary.execute("UPDATE step_runs SET state = state")
    with loaded.rewrites(2):
        assert loaded.sync() == 3


def test_a_change_in_a_column_that_is_left_out_writes_nothing(loaded, apiary):
    apiary.execute("UPDATE dispatch_attempts SET claim_token = 'new'")
    with loaded.rewrites(0):
        assert loaded.sync() == 0


@pytest.mark.parametrize("batch_size", [1, 7])
def test_the_batch_size_does_not_change_the_result(db, apiary, batch_size):
    replica = Replica(db, apiary.path, batch_size=batch_size)
    replica.converge()
    apiary.random_writes(50)
    replica.converge()


def test_the_instance_leads_every_table_and_key(loaded, db):
    for table in loaded.tables():
        assert loaded.columns(table)[0] == "apiary_instance"
        key = db.value("SELECT pg_get_constraintdef(oid) FROM pg_constraint"
                       " WHERE conrelid = %s::regclass AND contype = 'p'", f"apiary.{table}")
        assert key.startswith("PRIMARY KEY (apiary_instance, ")


def test_lease_tokens_stay_out_unless_asked_for(loaded):
    assert "lease_token" not in loaded.columns("dispatch_jobs")
    assert "claim_token" not in loaded.columns("dispatch_attempts")
    wanted = ["id", "state", "finished_at", "claim_token"]
    loaded.alter(config={"tables": {"dispatch_attempts": {"include_columns": wanted}}})
    loaded.converge()


def test_large_values_use_lz4_where_the_server_has_it(loaded, db):
    has_lz4 = db.value("SELECT 'lz4' = ANY (enumvals) FROM pg_settings"
                       " WHERE name = 'default_toast_compression'")
    methods = db.column("SELECT DISTINCT pg_column_compression(input_prompt) FROM apiary.step_runs")
    assert set(methods) - {None} == {"lz4" if has_lz4 else "pglz"}


def test_the_tables_argument_limits_a_pass(loaded, apiary, step):
    apiary.log(step.run)
    apiary.backfill_cost(step)
    assert loaded.sync(tables=["task_logs"]) == 1
    assert loaded.converge() == 1
    assert "no_such" in loaded.error(tables=["no_such"]).text


def test_a_parent_synced_alone_does_not_hide_its_children(loaded, apiary):
    apiary.start_task()
    apiary.clock.advance(hours=1)
    apiary.start_task()
    loaded.sync(tables=["workflow_instances"], quick=True)
    loaded.sync(quick=True)
    loaded.check()


def test_verbose_gives_a_notice_for_each_table(loaded, db):
    db.notices.clear()
    loaded.sync()
    assert not db.notices
    loaded.sync(verbose=True)
    for table in loaded.tables():
        assert any(table in notice.message for notice in db.notices)


def test_state_is_laid_out_as_the_go_tool_has_it(loaded, apiary, db):
    assert db.rows("SELECT apiary_instance, cursor_kind, cursor_value FROM apiary.apiary_sync_state"
                   " WHERE table_name = 'task_logs' AND rows_total > 0 AND updated_at <= now()"
                   ) == [("apiary", "integer", str(apiary.value("SELECT max(id) FROM task_logs")))]
    assert {"id", "apiary_instance", "table_name", "row_key", "error_message", "row_data",
            "quarantined_at", "repaired"} <= set(loaded.columns("apiary_quarantine"))


def test_a_pass_reads_one_snapshot(loaded, apiary, step):
    apiary.set_agent_status()
    with loaded.pass_held_at("agents") as (_, result):
        apiary.run_task()
    assert result.result() == [(1,)]
    loaded.converge()


def test_passes_beside_a_live_writer_never_show_half_a_transaction(loaded, apiary, db):
    with LiveWriter(apiary.path, rate=3000):
        for number in range(25):
            loaded.sync(quick=number % 3 > 0)
            assert loaded.count("internal_tasks") == loaded.count("source_bindings")
            assert loaded.count("dispatch_jobs", "state <> 'queued'") == loaded.count(
                "dispatch_attempts")
    loaded.converge()


def test_a_table_outside_the_catalog_is_replicated(loaded, apiary):
    apiary.script("CREATE TABLE notes (id TEXT PRIMARY KEY, body TEXT);"
                  " INSERT INTO notes VALUES ('a', 'one')")
    assert loaded.converge() == 1
    apiary.update("notes", "a", body="two")
    assert loaded.converge() == 1


def test_a_table_of_many_blocks_takes_scattered_changes(mirror, sqlite):
    sqlite.execute("""
        CREATE TABLE numbered (id INTEGER PRIMARY KEY, v);
        CREATE TABLE named (id TEXT PRIMARY KEY, v);
        CREATE TABLE clustered (a TEXT, b INT, v, PRIMARY KEY (a, b DESC)) WITHOUT ROWID;
        CREATE TABLE keyless (id INT, v);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000)
        INSERT INTO numbered SELECT (i - 2500) * 7, i FROM n;
        INSERT INTO numbered VALUES (-9223372036854775808, 1), (9223372036854775807, 1);
        INSERT INTO named SELECT 'k' || id, v FROM numbered;
        INSERT INTO clustered SELECT 'k' || (v % 50), id, v FROM numbered;
        INSERT INTO keyless SELECT id, v FROM numbered""")
    mirror.converge()
    for table in ("numbered", "named", "clustered", "keyless"):
        sqlite.execute(f"DELETE FROM {table} WHERE v BETWEEN 1000 AND 2999;"
                       f" UPDATE {table} SET v = -v WHERE v % 500 = 0")
    with mirror.rewrites(4 * 6):
        assert mirror.converge() == 4 * (2000 + 6)
    sqlite.execute("VACUUM; UPDATE clustered SET b = b + 1 WHERE v = 7;"
                   " UPDATE named SET id = 'moved' WHERE v = 7; INSERT INTO numbered VALUES (1, 1)")
    mirror.converge()
    assert mirror.verify() == {}


def test_values_that_swap_places_are_seen(mirror, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT, b TEXT);"
                   " INSERT INTO t VALUES (1, 'x', 'y'), (2, 'ab', 'c'), (3, '', NULL),"
                   " (4, 'p', 'p'), (5, 'q', 'q')")
    mirror.sync()
    sqlite.execute("REPLACE INTO t VALUES (1, 'y', 'x'), (2, 'a', 'bc'), (3, NULL, ''),"
                   " (4, 'q', 'q'), (5, 'p', 'p')")
    assert mirror.converge() == 5


def test_other_kinds_have_an_instance_column_only_when_it_is_set(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)")
    named = Replica(db, sqlite.path, "named", kind="sqlite", instance="one")
    mirror.converge()
    named.converge()
    assert mirror.columns("t") == ["id"]
    assert named.columns("t") == ["pgsink_instance", "id"]


def test_progress_shows_a_running_load(replica, db, apiary):
    replica.migrate()
    with replica.pass_held_at("task_logs") as (_, result):
        (progress,) = db.records("SELECT * FROM pgsink_progress")
    assert (progress.server, progress.table_name) == ("apiary", "task_logs")
    assert progress.rows_estimated == apiary.value("SELECT count(*) FROM task_logs")
    assert 0 <= progress.rows_done <= progress.rows_estimated
    result.result()
    assert not db.rows("SELECT * FROM pgsink_progress")
