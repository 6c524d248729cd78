"""pgsink.yaml in SQL: pgsink_configure, the config option, columns and extra fields."""

import re
from datetime import datetime, timezone

import pytest

from replica import Replica
from workload import VERSIONS, Apiary

FILE = """\
# Costs only.
source:
  dsn: sqlite://PATH
  instance: prod
target:
  dsn: postgres://user:hunter2@/${env:NEVER_READ}
sync:
  interval: 1m30s
defaults:
  enabled: false
  since: "2025-01-06"
  exclude_columns: [input_prompt]
  extra_fields:
    apiary_instance: "${source.instance}"
    tenant: acme
tables:
  task_executions:
    enabled: true
    filters:
      - {column: status, op: in, value: [success]}
"""


def configure(db, apiary, text=FILE):
    db.execute("SELECT pgsink_configure('costs', %s)", text.replace("PATH", str(apiary.path)))


@pytest.mark.parametrize("saved", [
    lambda text: text,
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: text.upper().replace("PROD", "prod").replace("ACME", "acme")
    .replace("TENANT", "tenant").replace("SUCCESS", "success"),
    lambda text: text.replace('"2025-01-06"', "2025/1/6").replace("true", "yes"),
], ids=["clean", "bom_and_crlf", "upper_case", "other_spellings"])
def test_a_whole_file_becomes_a_server(db, apiary, saved):
    configure(db, apiary, saved(FILE))
    assert "pgsink_migrate" in db.error("SELECT pgsink_sync('costs')").text
    successes = apiary.value("SELECT count(*) FROM task_executions WHERE status = 'success'")
    assert db.value("SELECT pgsink_backfill('costs', migrate => true)") == successes
    assert db.rows("SELECT DISTINCT apiary_instance, tenant, status, to_jsonb(e) ? 'input_prompt'"
                   " FROM apiary.task_executions e") == [("prod", "acme", "success", False)]
    assert "hunter2" not in db.dump().lower()


def test_configuring_again_alters_the_server(db, apiary):
    configure(db, apiary)
    configure(db, apiary)
    configure(db, apiary, "source: {dsn: PATH, instance: prod}\ntarget: {schema: Other}")
    assert set(db.value("SELECT srvoptions FROM pg_foreign_server")) == {
        f"database={apiary.path}", "instance=prod", "migrate=false", "schema=Other"}


def test_mistakes_are_listed_at_once_with_the_files_lines(db, apiary):
    text = FILE.replace("since", "sinse").replace("op: in", "op: inn").replace("1m30s", "90")
    error = db.error("SELECT pgsink_configure('costs', %s)", text.replace("PATH", "/a.db"))
    assert error.sqlstate == "22023" and "hunter2" not in error.text
    assert re.findall(r"line (\d+)", error.text) == ["8", "11", "20"]
    assert 'Did you mean "since"?' in error.text

    configure(db, apiary, FILE.replace("column: status", "column: staus"))
    ((message, hint),) = db.rows(
        "SELECT message, hint FROM pgsink_doctor('costs') WHERE severity = 'error'")
    assert message.startswith("line 20, tables.task_executions.filters[0].column")
    assert hint == 'Did you mean "status"?'


def test_the_environment_is_the_servers_and_takes_a_privilege(new_cluster, apiary):
    cluster = new_cluster(environment={"SOURCE": str(apiary.path), "REGION": "eu"})
    text = ("source: {dsn: '${env:SOURCE}', instance: a}\n"
            "defaults: {extra_fields: {region: '${env:REGION}'}}")
    with cluster.database() as db:
        db.execute("CREATE ROLE guest LOGIN; GRANT USAGE ON FOREIGN DATA WRAPPER pgsink TO guest")
        refusal = db.another("guest").error("SELECT pgsink_configure('a', %s)", text)
        assert refusal.sqlstate == "42501" and str(apiary.path) not in refusal.text

        db.execute("SELECT pgsink_configure('a', %s)", text)
        db.execute("SELECT pgsink_backfill('a', migrate => true)")
        assert db.value("SELECT DISTINCT region FROM apiary.step_runs") == "eu"
        db.execute("SELECT pgsink_configure('a', %s)", text.replace("REGION", "UNSET"))
        assert "UNSET is not set" in db.error("SELECT pgsink_sync('a')").text


@pytest.mark.parametrize("version", VERSIONS)
def test_the_catalog_fits_each_release(db, folder, version):
    with Apiary(folder / "apiary.db", version) as apiary:
        replica = Replica(db, apiary.history(1).path)
        assert not replica.findings("error")
        warnings = replica.findings("warning")
    assert all("Older releases" in warning.hint for warning in warnings)
    assert bool(warnings) == version.startswith("0.")


def test_an_excluded_column_reaches_postgresql_nowhere(db, apiary):
    refused, repaired = list(apiary.finished)[:2]
    apiary.execute("UPDATE step_runs SET input_prompt = 'classified'")
    apiary.update("step_runs", refused.id, exit_code="n/a")
    apiary.update("step_runs", repaired.id, summary="a\0b")
    apiary.execute("UPDATE task_logs SET message = 'classified'")
    apiary.execute("UPDATE dispatch_attempts SET claim_token = 'classified'")
    replica = Replica(db, apiary.path, config={
        "defaults": {"exclude_columns": ["input_prompt", "message"]}})
    replica.converge()
    assert len(replica.quarantine()) == 2
    db.execute("CREATE SCHEMA live; IMPORT FOREIGN SCHEMA main FROM SERVER apiary INTO live")
    assert db.error("SELECT input_prompt FROM live.step_runs").sqlstate == "42703"
    assert not re.search(f"classified|{b'classified'.hex()}", db.dump())


@pytest.mark.parametrize("config, meant", [
    ("defaults: {exclude_columns: [input_promt]}", "input_prompt"),
    ("tables: {step_runs: {exclude_columns: [prompt]}}", "input_prompt"),
    ("tables: {step_runs: {exclude_columns: [output_text]}}", "output"),
    ("tables: {step_run: {exclude_columns: [input_prompt]}}", "step_runs"),
])
def test_a_mistyped_exclusion_lets_nothing_out(replica, db, config, meant):
    replica.alter(config=config)
    importing = db.error("IMPORT FOREIGN SCHEMA main FROM SERVER apiary INTO public")
    for refusal in (replica.error(), replica.error("backfill"), importing,
                    *replica.findings("error")):
        assert "line 1" in refusal.message and f'Did you mean "{meant}"?' in refusal.hint
    assert replica.findings("error") and not replica.tables()


def test_an_exclusion_may_name_a_column_of_any_release(db, folder):
    columns = {}
    for version in VERSIONS:
        with Apiary(folder / f"{version}.db", version) as apiary:
            for table, column in apiary.connection.execute(
                    "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
                    " WHERE t.type = 'table' AND t.name <> 'sqlite_sequence'"):
                columns.setdefault(table, set()).add(column)
    own = {table: {"exclude_columns": sorted(names)} for table, names in columns.items()}
    defaults = {"exclude_columns": sorted(set().union(*columns.values()))}
    for version in VERSIONS:
        replica = Replica(db, folder / f"{version}.db", db.cluster.unique_name("s"),
                          config={"defaults": defaults, "tables": own})
        assert not [row for row in replica.records("doctor") if "exclude_columns" in row.message]


def test_doctor_gives_the_sql_that_removes_an_earlier_copy(replica, db, apiary):
    apiary.execute("UPDATE step_runs SET input_prompt = 'classified'")
    apiary.update("step_runs", apiary.finished[0].id, exit_code="n/a")
    apiary.update("step_runs", apiary.finished[1].id, input_prompt="classified\0")
    replica.sync()
    replica.alter(config={"tables": {"step_runs": {"exclude_columns": ["input_prompt"]}}})
    (finding,) = [row for row in replica.findings("warning") if "input_prompt" in row.message]
    db.execute(finding.hint)
    assert not re.search(f"classified|{b'classified'.hex()}", db.dump())
    replica.converge()


def test_columns_are_chosen_ordered_and_typed(mirror, sqlite, db):
    sqlite.execute("""CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT, b TEXT, c REAL, d TEXT);
                      INSERT INTO t VALUES (1, '{"n": 2}', 'x', 0.1, 'y')""")
    mirror.alter(config="tables: {t: {include_columns: [c, id, b, a], exclude_columns: [b],"
                        " json_columns: [a], types: {c: 'numeric(8,3)'}}}")
    mirror.sync()
    assert mirror.columns("t") == ["c", "id", "a"]
    assert db.rows("SELECT c::text, a -> 'n' FROM copy.t") == [("0.100", 2)]


@pytest.mark.parametrize("declared", ["no_such_type", "text); DROP TABLE kept; --"])
def test_a_type_that_postgresql_lacks_is_an_error(mirror, sqlite, db, declared):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT)")
    db.execute("CREATE TABLE kept ()")
    mirror.alter(config={"tables": {"t": {"types": {"a": declared}}}})
    assert mirror.error().sqlstate.startswith(("42", "22"))
    assert mirror.findings("error") and db.value("SELECT to_regclass('kept') IS NOT NULL")


def test_extra_fields(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, n INT, at DATETIME, ok BOOL, r REAL);"
                   "INSERT INTO t VALUES (1, 7, '2026-01-02 03:00:00-04:00', 1, 0.5),"
                   " (2, NULL, NULL, NULL, NULL)")
    mirror.alter(config="""
        defaults:
          extra_fields: {user: global, Seen: "${now}", version: 1.0}
        tables:
          t:
            extra_fields:
              user: "${table}:${row.n}:${row.at}:${row.ok}:${row.r}:${source.instance}${$}{"
              n2: {value: "${row.n}", type: BIGINT}
              at2: {value: "${row.at}", type: timestamptz}
              doc: {value: '{"id": ${row.id}}', type: jsonb}
        """)
    before = db.value("SELECT now()")
    mirror.sync()
    assert mirror.columns("t")[5:] == ["Seen", "at2", "doc", "n2", "user", "version"]
    assert db.rows('SELECT at2, doc, n2, "user", version FROM copy.t ORDER BY id') == [
        (datetime(2026, 1, 2, 7, tzinfo=timezone.utc), {"id": 1}, 7,
         "t:7:2026-01-02T07:00:00Z:1:0.5:copy${", "1"),
        (None, {"id": 2}, None, "t:::::copy${", "1")]
    seen = db.value('SELECT DISTINCT "Seen" FROM copy.t')
    assert seen >= before

    sqlite.execute("UPDATE t SET n = 8 WHERE id = 1")
    with mirror.rewrites(1):
        mirror.sync()
    assert db.rows('SELECT n2, "Seen" > %s FROM copy.t ORDER BY id', seen) == [
        (8, True), (None, False)]
    assert mirror.verify() == {}


def test_a_changed_extra_field_reaches_old_rows(loaded, db):
    for tenant in ("a", "b"):
        loaded.alter(config={"defaults": {"extra_fields": {"tenant": tenant}}})
        loaded.sync()
        assert db.column("SELECT DISTINCT tenant FROM apiary.task_logs") == [tenant]
