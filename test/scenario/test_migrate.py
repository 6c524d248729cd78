"""pgsink_migrate only adds, and adds all or nothing."""

import pytest

from replica import Replica


def actions(rows):
    return sorted((row.table_name, row.action) for row in rows)


def test_a_dry_run_gives_working_ddl_and_changes_nothing(replica, db):
    planned = replica.migrate(dry_run=True)
    assert db.value("SELECT to_regnamespace('apiary')") is None
    db.execute("BEGIN; CREATE SCHEMA apiary")
    for row in planned:
        db.execute(row.detail)
    db.execute("ROLLBACK")
    assert replica.migrate() == planned
    assert set(replica.tables()) <= {row.table_name for row in planned if row.action == "create"}
    assert replica.count("task_logs") == 0
    assert replica.migrate() == []
    replica.converge()


def test_it_can_be_limited_to_some_tables(replica):
    replica.migrate(tables=["task_logs"])
    assert replica.tables() == ["task_logs"]


def test_with_migrate_off_pending_ddl_is_an_error(db, apiary):
    replica = Replica(db, apiary.path, migrate=False)
    assert "pgsink_migrate" in replica.error().text
    assert "pgsink_migrate" in replica.error("backfill").text
    replica.call("backfill", migrate=True)
    apiary.script("ALTER TABLE step_runs ADD COLUMN score REAL DEFAULT 0.5")
    assert "pgsink_migrate" in replica.error().text
    assert actions(replica.migrate()) == [("step_runs", "add_column")]
    replica.converge()


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("table", ["task_logs", "step_runs"])
def test_old_rows_get_the_values_of_a_new_column(loaded, apiary, table, quick):
    apiary.script(f"ALTER TABLE {table} ADD COLUMN score INTEGER;"
                  f" UPDATE {table} SET score = rowid WHERE rowid <= 5")
    with loaded.rewrites(5):
        loaded.sync(quick=quick)
        loaded.converge()


def test_a_changed_type_blocks_everything(loaded, apiary, db):
    db.execute("ALTER TABLE apiary.step_runs ALTER cost_usd TYPE boolean USING true")
    apiary.script("ALTER TABLE agents ADD COLUMN mood TEXT")
    (blocked,) = [row for row in loaded.migrate() if row.action == "blocked"]
    assert blocked.table_name == "step_runs" and "cost_usd" in blocked.detail
    assert "mood" not in loaded.columns("agents")
    assert "cost_usd" in loaded.error().text
    assert "step_runs" in [row.table_name for row in loaded.findings("error")]


@pytest.mark.parametrize("new_key", ["", ", ADD PRIMARY KEY (id)"])
def test_a_changed_key_blocks(loaded, db, new_key):
    db.execute(f"ALTER TABLE apiary.step_runs DROP CONSTRAINT step_runs_pkey{new_key}")
    assert actions(loaded.migrate()) == [("step_runs", "blocked")]
    assert "step_runs" in loaded.error().text


def test_an_unwanted_column_is_reported_and_left_alone(loaded, apiary, db, step):
    apiary.script("ALTER TABLE task_executions DROP COLUMN pid")
    assert actions(loaded.migrate()) == [("task_executions", "unwanted")]
    apiary.backfill_cost(step)
    assert loaded.converge() == 1
    assert loaded.count("task_executions", "pid IS NULL") == 0


def test_a_failure_half_way_leaves_nothing(replica, db):
    db.execute("CREATE SCHEMA apiary; CREATE TYPE apiary.task_logs AS ENUM ()")
    assert "task_logs" in replica.error("migrate").text
    assert replica.tables() == []


def test_a_view_in_a_tables_place_is_not_written(replica, db):
    db.execute("CREATE SCHEMA apiary; CREATE VIEW apiary.agents AS SELECT 1 AS id")
    assert "agents" in replica.error().text


def test_columns_are_matched_by_name(mirror, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT, b TEXT);"
                   " INSERT INTO t VALUES (1, 'x', 'y')")
    mirror.sync()
    sqlite.execute("DROP TABLE t; CREATE TABLE t (id INTEGER PRIMARY KEY, b TEXT, a TEXT);"
                   " INSERT INTO t VALUES (1, 'x', 'y')")
    assert mirror.converge() == 1


@pytest.mark.parametrize("table", ["task_logs", "step_runs"])
@pytest.mark.parametrize("harm", ["DROP TABLE", "TRUNCATE"])
@pytest.mark.parametrize("quick", [False, True])
def test_a_dropped_or_truncated_table_is_loaded_again(loaded, db, table, harm, quick):
    rows = loaded.count(table)
    db.execute(f"{harm} apiary.{table}")
    assert loaded.sync(quick=quick) == rows
    assert loaded.converge() == 0


def test_a_dropped_column_or_schema_is_loaded_again(loaded, db):
    db.execute("ALTER TABLE apiary.task_logs DROP COLUMN level")
    loaded.converge()
    db.execute("ALTER TABLE apiary.task_logs DROP COLUMN level, ADD COLUMN level text")
    loaded.converge()
    db.execute("DROP SCHEMA apiary CASCADE")
    loaded.converge()


@pytest.mark.parametrize("state", ["sync_state", "sync_digests", "sync_source"])
@pytest.mark.parametrize("harm", ["DROP TABLE", "TRUNCATE"])
def test_lost_state_costs_a_comparison_and_no_row(loaded, db, apiary, step, state, harm):
    db.execute(f"{harm} apiary.apiary_{state} CASCADE")
    apiary.delete_task(step.run)
    with loaded.rewrites(10):
        loaded.converge()


def test_vacuum_full_rewrites_no_row(loaded, db):
    db.execute("VACUUM FULL apiary.step_runs, apiary.task_logs")
    with loaded.rewrites(0):
        assert loaded.converge() == 0


def test_an_emptied_table_is_loaded_again_after_a_quick_pass(loaded, db, apiary):
    db.execute("DELETE FROM apiary.task_executions")
    apiary.run_task()
    loaded.sync(quick=True)
    loaded.sync()
    assert loaded.verify() == {}


def test_a_delete_arrives_after_the_digests_were_deleted(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    mirror.sync()
    db.execute("DELETE FROM copy.pgsink_sync_digests")
    sqlite.execute("DELETE FROM t WHERE id = 1")
    mirror.sync()
    assert mirror.verify() == {}


def test_a_table_made_again_after_a_rename_has_its_unsettled_index(loaded, db):
    db.execute("ALTER TABLE apiary.step_runs RENAME TO step_runs_old")
    loaded.sync()
    assert db.rows("SELECT FROM pg_indexes WHERE tablename = 'step_runs'"
                   " AND indexname LIKE 'pgsink_unsettled%'")
