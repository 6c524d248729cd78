"""Distributed tables, on a Citus coordinator with two workers."""

import pytest

import citus
from harness import wait_until
from oracle import Oracle
from replica import Replica
from workload import Apiary

pytestmark = [pytest.mark.skipif(not citus.IS_INSTALLED, reason="this PostgreSQL has no Citus"),
              pytest.mark.both_stores]

ROWS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000)"


@pytest.fixture(scope="module")
def nodes():
    with citus.Citus() as started:
        yield started


@pytest.fixture
def db(nodes):
    with nodes.database() as session:
        session.execute("CREATE EXTENSION pgsink")
        yield session
    assert not any(node.crashes() for node in nodes.nodes)


@pytest.fixture
def spread(db, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v INT, note TEXT);"
                   f"{ROWS} INSERT INTO t SELECT i, i, 'row ' || i FROM n")
    return Replica(db, sqlite.path, "copy", kind="sqlite", instance="one", distribute=True)


def distribution(db):
    return db.rows("SELECT distribution_column, count(DISTINCT colocation_id), count(*)"
                   " FROM citus_tables GROUP BY 1")


def test_two_instances_load_follow_and_verify(db, apiary, step, folder):
    with Apiary(folder / "old.db", version="0.13") as old:
        older = Replica(db, old.history().path, "old", schema="apiary", distribute=True)
        older.converge()
        db.execute("SET citus.shard_count = 7")
        newer = Replica(db, apiary.path, distribute=True)
        newer.converge()
        assert distribution(db) == [("apiary_instance", 1, len(newer.tables()))]
        assert older.converge() == 0

    apiary.delete_task(step.run)
    assert newer.converge() > 0
    tasks = newer.count("task_executions")
    newer.call("follow")
    apiary.run_task()
    wait_until(lambda: newer.count("task_executions") > tasks)
    newer.call("pause")
    newer.converge()

    db.execute("DELETE FROM apiary.step_runs WHERE apiary_instance = 'apiary' AND id ="
               " (SELECT min(id) FROM apiary.step_runs WHERE apiary_instance = 'apiary')")
    assert newer.verify(repair=True) == {"step_runs": (1, 0, 0)}
    assert newer.verify() == {}


def test_the_command_needs_neither_the_extension_nor_a_superuser(cli, db, apiary, new_role, store):
    if store == "remote":
        role = new_role()
        db.execute(f"DROP EXTENSION pgsink; CREATE SCHEMA apiary AUTHORIZATION {role}")
        cli.environment["TARGET"] = db.cluster.dsn(db.dbname, role)
    cli.configure(target={"distribute": True})
    assert "create_distributed_table" in cli.run("migrate", "--dry-run")
    cli.run("backfill", "--migrate")
    assert [column for column, *_ in distribution(db)] == ["apiary_instance"]
    running = cli.start("sync")
    apiary.run_task()
    oracle = Oracle(db, "apiary", database=apiary.path, instance="prod")
    wait_until(lambda: not oracle.problems())
    assert running.stop() == 0
    cli.run("verify")


@pytest.mark.parametrize("instance", [{}, {"instance": "one"}], ids=["alone", "instance"])
@pytest.mark.parametrize("how", [
    "create_distributed_table('copy.t', 'id')", "create_reference_table('copy.t')"])
def test_a_table_that_its_owner_has_distributed(db, sqlite, how, instance):
    sqlite.execute("CREATE TABLE t (id TEXT PRIMARY KEY, v INT, tags TEXT);"
                   f"{ROWS} INSERT INTO t SELECT 'key ' || i, i, '{{a,b}}' FROM n")
    replica = Replica(db, sqlite.path, "copy", kind="sqlite", **instance,
                      config={"tables": {"t": {"types": {"tags": "text[]"}}}})
    replica.migrate()
    db.execute("CREATE DOMAIN amount AS bigint; ALTER TABLE copy.t ALTER v TYPE amount")
    db.execute(f"SELECT {how}")
    assert replica.sync() == 5000
    sqlite.execute("UPDATE t SET v = 0 WHERE v % 100 = 0; DELETE FROM t WHERE v % 100 = 1")
    assert replica.sync() == 100
    assert replica.verify() == {}
    assert replica.count("t", "tags = ARRAY['a', 'b']") == 4950
    db.execute("TRUNCATE copy.t")
    assert replica.sync() == 4950


@pytest.mark.server_store("the command commits by itself")
def test_rows_and_positions_roll_back_together(spread, db):
    db.execute("BEGIN")
    assert spread.sync() == 5000
    db.execute("ROLLBACK")
    assert spread.sync() == 5000


@pytest.mark.parametrize("rule", [
    "UNIQUE (pgsink_instance, v)", "CHECK (v <> 1 OR id = 1)"], ids=["unique", "check"])
def test_a_row_that_a_worker_rejects_waits_and_then_arrives(spread, db, sqlite, rule):
    spread.sync()
    db.execute(f"ALTER TABLE copy.t ADD CONSTRAINT rule {rule}")
    sqlite.execute("INSERT INTO t (id, v) VALUES (6000, 1), (6001, 6001);"
                   " UPDATE t SET v = 1 WHERE id = 9")
    assert spread.sync() == 1
    assert [(entry.row_key, entry.retry) for entry in spread.quarantine()] == [
        ("6000", "blocked"), ("9", "blocked")]
    db.execute("ALTER TABLE copy.t DROP CONSTRAINT rule")
    assert spread.converge() == 2


def test_a_reload_archives_rows_under_another_instance(spread, sqlite):
    spread.sync()
    sqlite.execute("DELETE FROM t WHERE id <= 3000")
    spread.call("reload", archive_as="before")
    assert spread.count("t", "pgsink_instance = 'before'") == 3000
    spread.check()


def test_a_stopped_worker_fails_the_pass_and_loses_nothing(spread, nodes, sqlite):
    spread.sync()
    sqlite.execute("UPDATE t SET v = 0 WHERE id < 10")
    for worker in nodes.workers:
        worker.stop()
    try:
        assert spread.error().sqlstate.startswith("08")
    finally:
        for worker in nodes.workers:
            worker.start()
    assert spread.converge() == 9


def test_a_source_migration_adds_and_widens_columns(spread, sqlite, db):
    spread.sync()
    sqlite.execute("ALTER TABLE t ADD more TEXT; UPDATE t SET v = 0.5, more = 'new' WHERE id = 1")
    spread.sync()
    assert db.rows("SELECT v::text, more FROM copy.t WHERE id = 1") == [("0.5", "new")]
    assert spread.verify() == {}


def test_indexes_retention_and_reports(db, apiary):
    replica = Replica(db, apiary.path, distribute="true")
    replica.sync()
    assert replica.migrate() == [] and db.rows("SELECT FROM pg_indexes WHERE indexname ~ '_idx_'")
    replica.records("reports")
    for view in db.column("SELECT viewname FROM pg_views WHERE schemaname = 'apiary_reports'"):
        db.execute(f"TABLE apiary_reports.{view}")
    replica.alter(config={"tables": {"task_logs": {"retain": "1d"}}})
    logs = replica.count("task_logs")
    assert replica.sync() == logs > 0 and replica.count("task_logs") == 0
