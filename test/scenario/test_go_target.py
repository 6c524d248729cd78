"""Taking over a target that the Go pgsink has filled."""

import pytest

from oracle import Oracle
from oracle.source import JSON_COLUMNS

TYPES = {"INTEGER": "bigint", "TEXT": "text", "REAL": "double precision", "BOOLEAN": "boolean",
         "TIMESTAMP": "timestamptz", "DATETIME": "timestamptz"}
LEFT_AS_TEXT = {"values_json", "outcomes", "scope"}
# Empty JSON is NULL, and nanoseconds are cut, not rounded.
CLEANED = {"jsonb": "nullif(%s, '')", "timestamptz": r"regexp_replace(%s, '(\.\d{6})\d+', '\1')"}
BOOKKEEPING = """
    CREATE SCHEMA apiary;
    CREATE TABLE apiary.apiary_sync_state (
      apiary_instance text NOT NULL, table_name text NOT NULL, cursor_kind text NOT NULL,
      cursor_value text, rows_total bigint NOT NULL DEFAULT 0,
      updated_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (apiary_instance, table_name));
    CREATE TABLE apiary.apiary_quarantine (
      id bigserial PRIMARY KEY, apiary_instance text NOT NULL, table_name text NOT NULL,
      row_key text, error_message text NOT NULL, row_data jsonb NOT NULL,
      quarantined_at timestamptz NOT NULL DEFAULT now())"""


def copy_as_go_does(db, apiary, table):
    columns = apiary.rows("SELECT name, type, pk FROM pragma_table_info(?)", table)
    json_columns = set(JSON_COLUMNS.get(table, "").split()) - LEFT_AS_TEXT
    types = {name: "jsonb" if name in json_columns else TYPES[kind] for name, kind, _ in columns}
    key = ", ".join(name for name, _, place in columns if place)
    listed = ", ".join(f"{name} {kind}" for name, kind in types.items())
    db.execute(f"CREATE TABLE apiary.{table} (apiary_instance text, {listed}, tenant text,"
               f" PRIMARY KEY (apiary_instance, {key}))")
    values = ", ".join(f"{CLEANED.get(kind, '%s')}::{kind}" for kind in types.values())
    for row in apiary.rows(f"SELECT * FROM {table}"):
        copied = dict(zip(types, row))
        # It takes these for JSON, and so refuses the row.
        if copied.get("publish_payload") or (copied.get("detail") or "{")[0] != "{":
            db.execute("INSERT INTO apiary.apiary_quarantine VALUES"
                       " (DEFAULT, 'prod', %s, %s, 'invalid JSON', '{}')", table, str(copied["id"]))
        else:
            db.execute(f"INSERT INTO apiary.{table} VALUES ('prod', {values}, 'acme')", *row)
    db.execute("INSERT INTO apiary.apiary_sync_state VALUES ('prod', %s, 'integer', '999999', 5)",
               table)


@pytest.fixture
def go_target(cli, db, apiary):
    db.execute(f"SET timezone = 'UTC'; {BOOKKEEPING}")
    for table in apiary.columns.keys() - {"agent_questions", "sqlite_sequence"}:
        copy_as_go_does(db, apiary, table)
    cli.configure(defaults={"extra_fields": {"tenant": "acme"}})


def test_it_is_adopted_in_place_healed_and_keeps_its_archive(go_target, cli, db, apiary):
    db.execute("DELETE FROM apiary.service_logs WHERE id BETWEEN 3 AND 10;"
               "INSERT INTO apiary.task_logs (apiary_instance, id) VALUES ('other', 1)")
    apiary.backfill_cost(apiary.finished[0])
    apiary.refresh_pull_requests(apiary.finished[0].run)
    apiary.delete_task(apiary.finished[-1].run)
    archive = "SELECT ctid, xmin::text, * FROM apiary.task_logs ORDER BY apiary_instance, id"
    logs = db.rows(archive)
    executions = db.value("SELECT count(*) FROM apiary.task_executions")

    assert "0 errors" in cli.run("doctor", "-c", "pgsink.yaml")
    assert "pgsink migrate" in cli.run("sync", "--once", status=1)
    cli.run("migrate")
    cli.run("sync", "--once")

    problems = Oracle(db, "apiary", database=apiary.path, instance="prod").problems()
    assert sorted(problems) == [
        "approval_requests: lacks the columns {'outcomes': 'jsonb'}",
        "approval_responses: lacks the columns {'values_json': 'jsonb'}",
        "improvement_runs: lacks the columns {'scope': 'jsonb'}"]
    assert db.value("SELECT scope FROM apiary.improvement_runs") == apiary.value(
        "SELECT scope FROM improvement_runs")
    assert db.rows(archive) == logs
    assert db.value("SELECT count(*) FROM apiary.task_executions") == executions
    assert db.value("SELECT count(*) FROM apiary.apiary_quarantine") == 0
    assert "no changes" in cli.run("sync", "--once")


def test_doctor_says_how_to_remove_the_lease_tokens_that_it_copied(go_target, cli):
    assert 'DROP COLUMN "claim_token"' in cli.run("doctor", "-c", "pgsink.yaml")
