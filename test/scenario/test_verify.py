"""pgsink_verify trusts no stored state."""


def test_it_counts_the_sources_rows(loaded, apiary):
    assert {row.table_name: row.source_rows for row in loaded.records("verify")} == {
        table: apiary.value(f"SELECT count(*) FROM {table}") for table in loaded.tables()}
    assert loaded.verify() == {}


def test_it_finds_and_repairs_edits_to_the_target(loaded, db):
    db.execute("""
        DELETE FROM apiary.task_logs WHERE id IN (2, 3);
        UPDATE apiary.task_logs SET message = 'edited' WHERE id = 7;
        UPDATE apiary.task_executions SET cost_usd = cost_usd + 1e-9 WHERE id = 1;
        UPDATE apiary.task_executions SET slow_tools = '[]' WHERE id = 2;
        UPDATE apiary.task_executions SET error_message = NULL WHERE id = 3;
        UPDATE apiary.task_executions SET completed_at = completed_at + '1 us' WHERE id = 4;
        UPDATE apiary.task_executions SET input_prompt = input_prompt || ' ' WHERE id = 5;
        INSERT INTO apiary.task_pull_requests (apiary_instance, id) VALUES ('apiary', 'stray');
        INSERT INTO apiary.internal_tasks (apiary_instance, id) VALUES ('apiary', 'stray')""")
    found = {"task_logs": (2, 1, 0), "task_executions": (0, 5, 0), "task_pull_requests": (0, 0, 1),
             "internal_tasks": (0, 0, 1)}
    with loaded.rewrites(0):
        assert loaded.verify() == found
    assert loaded.verify(tables=["task_logs"]) == {"task_logs": found["task_logs"]}
    with loaded.rewrites(9):
        assert loaded.verify(repair=True) == found
    assert loaded.verify() == {}
    assert loaded.converge() == 0


def test_a_live_row_marked_by_hand_is_repaired(loaded, db):
    db.execute("UPDATE apiary.task_executions SET apiary_deleted_at = now() WHERE id = 1")
    assert sum(loaded.verify(repair=True)["task_executions"]) == 1
    loaded.check()


def test_equal_values_stored_another_way_are_the_same(loaded, db):
    db.execute("SET default_toast_compression = pglz;"
               " ALTER TABLE apiary.step_runs ALTER input_prompt SET COMPRESSION pglz;"
               " UPDATE apiary.step_runs SET input_prompt = input_prompt || '',"
               " slow_tools = slow_tools::text::jsonb")
    assert loaded.verify() == {}


def test_it_finds_an_old_log_row_edited_in_the_source(loaded, apiary):
    apiary.update("task_logs", 3, message="redacted")
    assert loaded.verify(repair=True) == {"task_logs": (0, 1, 0)}
    loaded.check()


def test_passes_alone_find_an_edited_log_row_in_the_end(replica, apiary, step):
    with apiary.transaction():
        edited = [apiary.log(step.run, "line") for _ in range(3000)][::500]
    replica.sync()
    for row in edited:
        apiary.update("task_logs", row, message="redacted")
    for _ in range(200):
        replica.sync(tables=["task_logs"])
        if replica.count("task_logs", "message = 'redacted'") == len(edited):
            break
    replica.check()


def test_it_sees_what_the_next_pass_would_bring(loaded, apiary, step):
    apiary.log(step.run)
    apiary.backfill_cost(step)
    assert loaded.verify() == {"task_logs": (1, 0, 0), "task_executions": (0, 1, 0)}
    assert loaded.converge() == 2


def test_a_repair_can_be_undone_at_the_source(loaded, apiary, step):
    cost = apiary.row("task_executions", step.execution)["cost_usd"]
    apiary.backfill_cost(step)
    loaded.verify(repair=True)
    apiary.update("task_executions", step.execution, cost_usd=cost)
    assert loaded.converge() == 1


def test_it_works_in_a_read_only_transaction(loaded, db):
    db.execute("BEGIN READ ONLY")
    assert loaded.verify() == {}
    assert not loaded.findings("error")
    db.execute("COMMIT")


def test_before_the_first_pass_every_row_is_missing(replica):
    rows = replica.records("verify")
    assert rows and all(row.missing == row.source_rows for row in rows)
    assert not replica.tables()
