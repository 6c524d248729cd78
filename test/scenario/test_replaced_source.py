"""A source that was cleared or restored must not overwrite the archive."""

import shutil

import pytest

from replica import Replica


def clear_and_grow(apiary, tasks):
    apiary.clear()
    apiary.history(tasks)


def copy_of(apiary, name):
    apiary.stop()
    copy = shutil.copyfile(apiary.path, apiary.path.with_name(name))
    apiary.start()
    return copy


def restore(apiary, backup):
    apiary.stop()
    shutil.copyfile(backup, apiary.path)
    apiary.start()


def assert_stops(replica):
    with replica.rewrites(0):
        for function, arguments in [
                ("sync", {}), ("sync", {"quick": True}), ("sync", {"tables": ["agents"]}),
                ("backfill", {}), ("verify", {"repair": True}), ("reload", {})]:
            text = replica.error(function, **arguments).text
            assert 0 <= text.find("archive") < text.rfind("overwrite")
    assert replica.findings("error")


@pytest.mark.parametrize("tasks", [0, 2, 6, 20])
def test_a_cleared_source_stops_every_kind_of_pass(loaded, apiary, tasks):
    clear_and_grow(apiary, tasks)
    assert_stops(loaded)


@pytest.mark.parametrize("tasks", [0, 5])
def test_a_restored_backup_stops_every_kind_of_pass(loaded, apiary, tasks):
    backup = copy_of(apiary, "backup.db")
    apiary.history(2)
    loaded.sync(quick=True)
    restore(apiary, backup)
    apiary.history(tasks)
    assert_stops(loaded)


def test_a_replacement_is_noticed_when_the_newest_rows_are_gone_again(loaded, apiary):
    clear_and_grow(apiary, 20)
    for table in ("task_logs", "service_logs", "execution_events", "task_executions",
                  "ci_poll_checks", "approval_responses"):
        apiary.execute(f"DELETE FROM {table} WHERE id > 1 OR ? = 'approval_responses'", table)
    with loaded.rewrites(0):
        for quick in (True, False):
            assert "pgsink_reload" in loaded.error(quick=quick).text


def test_a_restore_is_noticed_when_the_rows_that_it_lost_had_been_deleted(loaded, apiary):
    backup, sequences = copy_of(apiary, "backup.db"), apiary.rows("SELECT * FROM sqlite_sequence")
    apiary.history(2)
    loaded.sync()
    for table, last in sequences:
        apiary.execute(f"DELETE FROM {table} WHERE id > ?", last)
    loaded.converge()
    restore(apiary, backup)
    apiary.history(3).history(3)
    with loaded.rewrites(0):
        for quick in (True, False):
            assert "pgsink_reload" in loaded.error(quick=quick).text


def test_a_replacement_is_noticed_when_the_old_file_had_been_emptied(loaded, apiary):
    for table in apiary.column("SELECT name FROM sqlite_sequence"):
        apiary.execute(f"DELETE FROM {table}")
    loaded.converge()
    archive = loaded.db.rows("SELECT * FROM apiary.task_executions ORDER BY id")
    clear_and_grow(apiary, 20)
    assert "pgsink_reload" in loaded.error().text
    assert loaded.db.rows("SELECT * FROM apiary.task_executions ORDER BY id") == archive


def test_archive_as_keeps_the_old_rows_under_another_name(loaded, apiary, db):
    query = ("SELECT id, cost_usd, apiary_deleted_at FROM apiary.task_executions"
             " WHERE apiary_instance = %s ORDER BY id")
    before = db.rows(query, "apiary")
    clear_and_grow(apiary, 2)
    assert loaded.call("reload", archive_as="2025") > 0
    loaded.oracle.forget()
    assert loaded.converge() == 0
    apiary.history(10)
    loaded.converge()
    assert db.rows(query, "2025") == before
    assert loaded.count("internal_tasks", "apiary_instance = '2025'") == 6


def test_archive_as_covers_tables_that_are_turned_off_now(loaded, apiary):
    logs = loaded.count("task_logs")
    loaded.alter(config={"tables": {"task_logs": {"enabled": False}}})
    clear_and_grow(apiary, 10)
    loaded.call("reload", archive_as="old")
    loaded.alter(config={})
    loaded.oracle.forget()
    loaded.converge()
    assert loaded.count("task_logs", "apiary_instance = 'old'") == logs


@pytest.mark.parametrize("taken", ["apiary", "first"])
def test_archive_as_refuses_a_name_in_use(loaded, apiary, taken):
    clear_and_grow(apiary, 1)
    loaded.call("reload", archive_as="first")
    clear_and_grow(apiary, 1)
    with loaded.rewrites(0):
        assert taken in loaded.error("reload", archive_as=taken).text


def test_overwrite_accepts_the_new_rows_now_and_as_ids_grow(loaded, apiary):
    clear_and_grow(apiary, 2)
    loaded.call("reload", overwrite=True)
    loaded.converge()
    for quick in (True, False):
        apiary.history(3)
        loaded.sync(quick=quick)
        loaded.converge()


def test_a_new_instance_starts_afresh(loaded, apiary):
    before = loaded.count("task_logs")
    clear_and_grow(apiary, 2)
    loaded.alter(instance="second")
    loaded.oracle.forget()
    loaded.converge()
    assert loaded.count("task_logs", "apiary_instance = 'apiary'") == before


def test_putting_the_right_file_back_carries_on(loaded, apiary):
    original = copy_of(apiary, "original.db")
    clear_and_grow(apiary, 1)
    loaded.error()
    restore(apiary, original)
    with loaded.rewrites(0):
        loaded.converge()


def test_a_reload_of_the_same_source_rewrites_nothing(loaded, apiary):
    apiary.prune()
    with loaded.rewrites(0):
        assert loaded.call("reload") == 0
    loaded.check()


def test_a_rollback_that_loses_no_id_replicates_as_edits(loaded, apiary, step):
    backup = copy_of(apiary, "backup.db")
    apiary.backfill_cost(step)
    apiary.refresh_task(step.run)
    loaded.sync()
    restore(apiary, backup)
    assert loaded.converge() == 2


def test_vacuum_is_no_replacement(loaded, apiary):
    apiary.delete_task(apiary.finished[0].run)
    loaded.sync()
    apiary.vacuum()
    with loaded.rewrites(0):
        assert loaded.sync(quick=True) == 0
        assert loaded.converge() == 0
    apiary.run_task()
    loaded.sync(quick=True)
    loaded.check()


def test_a_rebuilt_table_is_no_replacement(loaded, apiary):
    for table in ("step_runs", "task_executions"):
        definition = apiary.value("SELECT sql FROM sqlite_master WHERE name = ?", table)
        apiary.script(f"{definition.replace(table, 'rebuilt', 1)};"
                      f" INSERT INTO rebuilt SELECT * FROM {table} ORDER BY id DESC;"
                      f" DROP TABLE {table}; ALTER TABLE rebuilt RENAME TO {table}")
    with loaded.rewrites(0):
        assert loaded.converge() == 0


def test_losing_the_newest_rows_is_no_replacement(loaded, apiary):
    apiary.clear_logs(apiary.finished[-1].run)
    apiary.prune(share=1)
    assert loaded.converge() == 3
    apiary.run_task()
    loaded.converge()


def test_scrubbing_every_log_message_is_no_replacement(loaded, apiary):
    apiary.execute("UPDATE task_logs SET message = 'redacted'")
    loaded.sync()
    loaded.verify(repair=True)
    loaded.check()


def test_a_moved_copy_is_no_replacement(loaded, apiary):
    loaded.alter(database=copy_of(apiary, "moved.db"))
    with loaded.rewrites(0):
        assert loaded.converge() == 0


def spent(db):
    return db.value("SELECT sum(cost_usd::numeric(12, 6)) FROM apiary.task_executions")


@pytest.mark.both_stores
def test_archive_as_after_a_restore_moves_only_what_the_backup_lacks(replica, apiary, db):
    unfinished = apiary.start_step(apiary.start_task(), model="opus")
    apiary.execute("UPDATE task_executions SET started_at = 'repaired' WHERE id = 1")
    backup = copy_of(apiary, "backup.db")
    in_backup = apiary.value("SELECT max(id) FROM task_executions")
    apiary.finish_step(unfinished)
    apiary.history(2)
    apiary.execute("UPDATE task_executions SET title = 'scrubbed' WHERE id = 2")
    replica.sync()
    db.execute("ALTER TABLE apiary.task_executions ADD note text;"
               " UPDATE apiary.task_executions SET note = 'mine' WHERE id = 3")
    before, runs, steps = spent(db), replica.count("task_executions"), replica.count("step_runs")

    restore(apiary, backup)
    apiary.finish_step(new := apiary.start_step(apiary.start_task(), model="opus"))
    replica.call("reload", archive_as="lost")
    cost = apiary.value("SELECT cost_usd FROM task_executions WHERE id = ?", new.execution)
    assert float(spent(db) - before) == pytest.approx(cost, abs=1e-5)
    assert db.column("SELECT id FROM apiary.task_executions WHERE apiary_instance = 'lost'"
                     " ORDER BY id") == list(range(in_backup, runs + 1))
    assert replica.count("step_runs") == steps + 2
    assert replica.count("task_executions", "note = 'mine' AND apiary_instance = 'apiary'") == 1
    assert [entry.apiary_instance for entry in replica.quarantine()] == ["apiary"]
    replica.oracle.forget()
    assert replica.converge() == 0


@pytest.mark.parametrize("way", [{"archive_as": "second"}, {"overwrite": True}])
def test_a_restore_after_an_archived_clear_counts_no_cost_twice(loaded, apiary, db, way):
    backup, before = copy_of(apiary, "backup.db"), spent(db)
    apiary.clear()
    apiary.log_service()
    loaded.call("reload", archive_as="first")
    restore(apiary, backup)
    loaded.call("reload", **way)
    assert spent(db) == before
    assert loaded.count("task_executions", "apiary_instance <> 'apiary'") == 0


def test_archive_as_keeps_another_files_row_unless_it_is_the_same(db, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v);"
                   " INSERT INTO t VALUES (1, 'same'), (2, 'old'), (3, 'gone')")
    copy = Replica(db, sqlite.path, "copy", kind="sqlite", instance="now")
    copy.sync()
    sqlite.execute("UPDATE t SET v = 'new' WHERE id = 2; DELETE FROM t WHERE id = 3")
    copy.call("reload", archive_as="then")
    assert db.rows("TABLE copy.t ORDER BY 1, 2") == [
        ("now", 1, "same"), ("now", 2, "new"), ("then", 2, "old"), ("then", 3, "gone")]
