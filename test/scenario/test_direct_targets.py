"""What `pgsink --direct` can write to: any type, any encoding, a pooler and PostgreSQL 14."""

import contextlib
import os
import shutil
import subprocess

import psycopg
import pytest

from command import Command
from harness import Cluster, Relay, shared_folder, wait_until
from harness.installation import SERVER_USER, as_user
from oracle import Oracle
from replica import Replica

TYPES = {
    "smallint": ["-32768", "70000"], "real": ["-1.5"], "date": ["'1969-07-20'"],
    "timestamp(0)": ["'2020-01-01 10:00:00'", "'2020-01-01 10:00:00.5'"],
    "uuid": ["'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"], "bytea": ["x'00ff'", "x''"],
    "numeric": ["'0'", "'-0.00012300'", "'1e80'", "'1e-70'", "'NaN'", "'-inf'", "'12345678.9'"],
    "numeric(6,2)": ["1.5", "1.555", "123456"], "varchar(3)": ["'äöü'", "'abcd'", "'abc '"],
    "char(3)": ["'a'", "'abcd'"], "inet": ["'10.0.0.1/8'", "'nowhere'"],
    "interval": ["'1 day 2 hours'"], "integer[]": ["'{1,NULL}'", "'{{1},{2}}'", "'{a}'"],
    "public.mood": ["'calm'", "'wild'"], "public.positive": ["1", "-1"], "json": ["' {\"a\" : 1}'"],
    "jsonb": ["'1.50'", "'\"a\\n\\\"\\u00e9\\u0001\"'", "'[]'", "'null'",
              """'{"b": [1e3, -0.001, {"": true}, []], "aa": false, "b2": {}}'""",
              "(SELECT json_group_object(name, narg) FROM pragma_function_list)"]}


def test_both_stores_hold_the_same_values_and_refuse_the_same_rows(db, sqlite):
    db.execute("CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
    names = {f"c{n}": kind for n, kind in enumerate(TYPES)}
    inserts = "".join(f"INSERT INTO t ({name}) VALUES ({value});"
                      for name, kind in names.items() for value in TYPES[kind])
    sqlite.execute(f"CREATE TABLE t (id INTEGER PRIMARY KEY, {', '.join(names)}); {inserts}")
    replicas = [Replica(db, sqlite.path, name, kind="sqlite",
                        config={"tables": {"t": {"types": {**names, "id": "public.positive"}}}})
                for name in ("server", "remote")]
    for replica in replicas:
        replica.store = replica.name

    def contents(replica):
        return (db.rows(f"SELECT t::text FROM {replica.name}.t ORDER BY id"),
                [(entry.row_key, entry.error_message) for entry in replica.quarantine()])

    shift = ", ".join(f"{name} = (SELECT {name} FROM before WHERE id = t.id + 1)" for name in names)
    for change in "", f"CREATE TEMP TABLE before AS SELECT * FROM t; UPDATE t SET {shift}":
        sqlite.execute(change)
        assert replicas[0].sync() == replicas[1].sync() > 20
        assert contents(replicas[0]) == contents(replicas[1])
        assert len(replicas[1].quarantine()) == 11
        with replicas[1].rewrites(0):
            replicas[1].call("backfill")


def fill(sqlite):
    sqlite.execute("""
        CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, j JSON);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 6000)
        INSERT INTO t SELECT i, 'é' || i, json_object('n', i) FROM n""")


@pytest.mark.parametrize("obstacle", [
    "", "CREATE VIEW leans_on_key AS SELECT id, v FROM copy.t GROUP BY id",
    "COMMENT ON INDEX copy.t_pkey IS 'mine'", "BEGIN; SELECT FROM copy.t",
    "ALTER TABLE copy.t ADD CHECK (id <> 7)"])
def test_a_first_load_leaves_the_table_as_it_was_defined(mirror, db, sqlite, obstacle):
    fill(sqlite)
    mirror.store = "remote"
    mirror.migrate()
    db.another().execute(obstacle or "SELECT")
    definition = ("SELECT conname, pg_get_constraintdef(oid), obj_description(conindid)"
                  " FROM pg_constraint WHERE conrelid = 'copy.t'::regclass ORDER BY 1")
    before = db.rows(definition)
    refused = "CHECK" in obstacle
    assert mirror.sync() == 6000 - refused
    assert db.rows(definition) == before
    mirror.store = "server"
    assert mirror.verify() == ({"t": (1, 0, 0)} if refused else {})


def test_a_second_instance_is_loaded_beside_the_first(db, sqlite):
    fill(sqlite)
    for name in "first", "second":
        replica = Replica(db, sqlite.path, name, kind="sqlite", schema="shared", instance=name)
        replica.store = "remote"
        assert replica.converge() == 6000


@contextlib.contextmanager
def pgbouncer(db):
    """Yields a connection string. Each transaction gets the next of several server connections."""
    program = shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin")
    if not program:
        pytest.skip("PgBouncer is not installed")
    folder = shared_folder(owner=SERVER_USER)
    (folder / "users").write_text(f'"{db.user}" ""\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\npooled = host={db.cluster.host} port={db.cluster.port} dbname={db.dbname}\n"
        f"[pgbouncer]\nunix_socket_dir = {folder}\nauth_type = trust\nauth_file = {folder}/users\n"
        "pool_mode = transaction\nserver_round_robin = 1\n")
    dsn = f"host={folder} port=6432 dbname=pooled user={db.user}"
    with subprocess.Popen([program, "-q", folder / "pgbouncer.ini"], **as_user(SERVER_USER)) as run:
        try:
            wait_until(lambda: psycopg.pq.PGconn.ping(dsn.encode()) == psycopg.pq.Ping.OK)
            with psycopg.connect(dsn) as one, psycopg.connect(dsn) as two:
                assert len({link.execute("SELECT pg_backend_pid()").fetchone()
                            for link in (one, two)}) == 2
            yield dsn
        finally:
            run.terminate()
    shutil.rmtree(folder)


def load_and_follow(cli, db, apiary):
    with apiary.transaction():
        for _ in range(5000):
            apiary.log_service()
    oracle = Oracle(db, "apiary", database=apiary.path, instance="prod")
    assert "0 errors" in cli.run("doctor", "-c", "pgsink.yaml")
    assert "way: direct" in cli.run("backfill", "--migrate")
    oracle.check()
    sync = cli.start("sync")
    for _ in range(3):
        apiary.random_writes(20)
        wait_until(lambda: not oracle.problems())
    assert sync.stop() == 0 and "pass failed" not in sync.output()
    for command in "verify", "status", "reports":
        cli.run(command)


def test_through_pgbouncer_in_transaction_mode(cli, db, apiary):
    with pgbouncer(db) as dsn:
        cli.configure(target={"dsn": dsn})
        load_and_follow(cli, db, apiary)
        # Nothing is left behind for the pool's other clients.
        with psycopg.connect(dsn, autocommit=True, prepare_threshold=None) as other:
            for _ in range(3):
                assert other.execute(
                    "SELECT name FROM pg_prepared_statements UNION ALL SELECT name FROM pg_settings"
                    " WHERE source = 'session' AND name <> 'application_name'").fetchall() == []


@pytest.mark.skipif("PGSINK_OLDEST_BINDIR" not in os.environ,
                    reason="PGSINK_OLDEST_BINDIR does not name the programs of PostgreSQL 14")
def test_postgresql_14_as_an_ordinary_role(apiary, folder):
    with Cluster(bindir=os.environ["PGSINK_OLDEST_BINDIR"]) as cluster, cluster.connect() as db:
        assert db.value("SHOW server_version").startswith("14.")
        db.execute("CREATE ROLE sink LOGIN; GRANT CREATE ON DATABASE postgres TO sink")
        with contextlib.closing(Command(db.another("sink"), folder)) as cli:
            load_and_follow(cli, db, apiary)
            apiary.script("UPDATE service_logs SET message = 'same' WHERE id = 1")
            cli.run("sync", "--once")
            db.execute("CREATE UNIQUE INDEX ON apiary.service_logs (message)"
                       " WHERE message = 'same'")
            apiary.script("UPDATE service_logs SET message = 'same' WHERE id = 2")
            assert "1 quarantined" in cli.run("sync", "--once")


@pytest.mark.parametrize("tables", [2, 12])
def test_a_small_pass_takes_four_round_trips_however_many_tables(cli, db, sqlite, tables):
    def on_each(script):
        return "".join(script.format(f"t{n}") for n in range(tables))

    sqlite.execute(on_each("CREATE TABLE {0} (k TEXT PRIMARY KEY, v); INSERT INTO {0}"
                           " SELECT DISTINCT name, hex(zeroblob(50)) FROM pragma_function_list;"
                           "INSERT INTO {0} VALUES ('repaired', x'00');"))
    with Relay(db.cluster) as relay, sqlite.connect() as owner:
        cli.configure(source={"dsn": "source.db", "kind": "sqlite"}, sync={"interval": "1h"},
                      target={"dsn": relay.dsn(db)})
        owner.execute("UPDATE t0 SET v = 0 WHERE k = 'abs'")
        cli.run("backfill", "--direct", "--migrate")
        sync = cli.start("sync", "--direct", "-v")
        sync.wait_for("no changes")
        for number, name in enumerate(["hex", "max", "sum"]):
            before = relay.round_trips
            owner.executescript("BEGIN;" + on_each(
                f"UPDATE {{0}} SET v = {number} WHERE k = 'trim'; DELETE FROM {{0}} WHERE k ="
                f" '{name}'; INSERT INTO {{0}} VALUES ('new {name}', 1);") + "COMMIT")
            sync.wait_for(f" {3 * tables} rows across", times=number + 1)
        assert relay.round_trips - before <= 4
        assert sync.stop() == 0
    Oracle(db, "prod", database=sqlite.path, instance="prod", kind="sqlite").check()
