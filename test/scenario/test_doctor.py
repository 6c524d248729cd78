"""pgsink_doctor reports what would go wrong, and changes nothing."""

import pytest

from replica import Replica


def about(replica, severity, table):
    return " ".join(row.message for row in replica.findings(severity) if row.table_name == table)


def rebuild(apiary, table, columns):
    apiary.script(f"DROP TABLE {table}; CREATE TABLE {table} ({columns})")


def test_a_healthy_source_gets_only_a_summary(replica, db):
    assert {row.severity for row in replica.records("doctor")} == {"info"}
    assert db.value("SELECT to_regnamespace('apiary')") is None
    replica.sync()
    assert {row.severity for row in replica.records("doctor")} == {"info"}


@pytest.mark.parametrize("table, column, severity", [
    ("internal_tasks", "id", "error"),
    ("internal_tasks", "updated_at", "error"),
    ("task_executions", "status", "error"),
    ("workflow_instances", "state", "warning"),
    ("improvement_findings", "run_id", "error"),
    ("task_executions", "completed_at", "warning"),
    ("execution_events", "metadata", "warning"),
    ("task_logs", "message", "warning"),
])
def test_a_missing_column(replica, apiary, table, column, severity):
    apiary.script(f"ALTER TABLE {table} RENAME COLUMN {column} TO renamed")
    assert column in about(replica, severity, table)
    if severity == "error":
        assert column in replica.error().text
    else:
        assert replica.sync() > 0


def test_a_missing_parent_is_an_error_of_the_child(replica, apiary):
    apiary.script("DROP TABLE workflow_instances")
    assert "workflow_instances" in about(replica, "error", "workflow_instance_snapshots")


def test_an_absent_table_is_a_warning(replica, apiary):
    apiary.script("DROP TABLE ci_poll_checks")
    assert about(replica, "warning", "ci_poll_checks")
    replica.converge()


def test_another_primary_key_is_a_warning(replica, apiary):
    rebuild(apiary, "pr_event_watermarks",
            "source_id TEXT, watermark TIMESTAMP, PRIMARY KEY (source_id, watermark)")
    assert about(replica, "warning", "pr_event_watermarks")


def test_an_unknown_table_is_a_warning_and_a_view_or_new_column_is_not(replica, apiary):
    apiary.script("CREATE TABLE notes (id INTEGER PRIMARY KEY); CREATE VIEW recent AS SELECT 1;"
                  " ALTER TABLE agents ADD COLUMN mood TEXT; ANALYZE")
    assert [row.table_name for row in replica.findings("warning")] == ["notes"]


def test_every_mistake_in_the_config_is_listed(db, apiary):
    replica = Replica(db, apiary.path, config={"tables": {
        "agents": {"filters": [{"column": "colour", "op": "eq", "value": 1}]},
        "task_executions": {"exclude_columns": ["status"]}}})
    assert "colour" in about(replica, "error", "agents")
    assert "status" in about(replica, "error", "task_executions")


def test_tables_that_a_time_window_cannot_reach_are_named(db, apiary):
    replica = Replica(db, apiary.path, config={"defaults": {"since": "2025-01-01"}})
    assert "pr_event_watermarks" in str(replica.records("doctor"))


@pytest.mark.parametrize("content", [None, b"This is no database. " * 100])
def test_a_source_that_cannot_be_opened_is_a_row(db, folder, content):
    path = folder / "apiary.db"
    if content:
        path.write_bytes(content)
    (finding,) = Replica(db, path).findings("error")
    assert str(path) in finding.message and finding.hint
    assert path.exists() == bool(content)


def test_a_file_that_is_not_in_wal_mode_is_a_warning(replica, apiary):
    apiary.execute("PRAGMA journal_mode = DELETE")
    assert any("WAL" in row.message + row.hint for row in replica.findings("warning"))
    replica.converge()


def test_an_owner_who_cannot_create_or_write_the_target_is_an_error(replica, db, new_role):
    owner = new_role()
    db.execute(f"ALTER SERVER apiary OWNER TO {owner}")
    assert any("GRANT" in row.hint for row in replica.findings("error"))
    db.execute(f"GRANT CREATE ON DATABASE {db.dbname} TO {owner}")
    assert not replica.findings("error")
    replica.sync()
    db.execute(f"REVOKE INSERT ON apiary.task_logs FROM {owner}")
    assert about(replica, "error", "task_logs")
