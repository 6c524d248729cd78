"""Whole set-ups around a PostgreSQL source: crashes under load, and a warehouse."""

import random
import re
import subprocess
import time

from capture import SOURCE_SETTINGS, Capture, source_database, spelled
from harness import wait_until
from manual import examples
from workload import Apiary

PGBENCH = {f"pgbench_{name}": {} for name in ["accounts", "branches", "tellers", "history"]}
BALANCES = """SELECT (SELECT sum(abalance) FROM up.pgbench_accounts),
    (SELECT sum(bbalance) FROM up.pgbench_branches), (SELECT sum(tbalance) FROM up.pgbench_tellers),
    (SELECT coalesce(sum(delta), 0) FROM up.pgbench_history)"""


def test_both_sides_are_killed_at_random_under_pgbench(new_cluster):
    upstream = new_cluster(SOURCE_SETTINGS, tcp=True)
    target = new_cluster({"shared_preload_libraries": "pgsink"})

    def pgbench(*arguments):
        return subprocess.Popen([upstream.program("pgbench"), *arguments, upstream.dsn()],
                                stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def connect():
        return Capture(target.connect(), upstream.connect())

    assert pgbench("--initialize").wait() == 0
    capture = connect()
    capture.source.execute("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
    capture.db.execute("CREATE EXTENSION pgsink")
    capture.create(PGBENCH)
    load = ["--no-vacuum", "--client=3", "--rate=500", "--time=300"]
    writer = pgbench(*load)
    try:
        capture.call("follow")
        wait_until(lambda: capture.db.rows("SELECT 1 FROM pgsink_progress"))
        choose = random.Random(3)
        for victim in [target, *choose.sample([target, upstream] * 3, 6)]:
            victim.kill()
            victim.start()
            if victim is upstream:
                writer.wait()
                writer = pgbench(*load)
            capture = connect()
            passes = capture.status().passes_total
            wait_until(lambda: capture.status().passes_total > passes)
            time.sleep(choose.uniform(0, 1.2))
            assert len(set(capture.db.rows(BALANCES)[0])) == 1, "half a transaction"
    finally:
        writer.kill()
        writer.wait()
    wait_until(lambda: not capture.source.rows(
        "SELECT 1 FROM pg_stat_activity WHERE application_name = 'pgbench'"))
    capture.converge("pgbench_history", "tid, bid, aid, delta, mtime")
    assert capture.db.value("SELECT count(*) FROM up.pgbench_history") > 100
    assert capture.differences() == []


def test_two_apiary_hosts_feed_the_same_warehouse_tables(db, source_cluster, folder):
    with source_database(source_cluster) as east, source_database(source_cluster) as west, \
            Apiary(folder / "east.db") as first, Apiary(folder / "west.db") as second:
        hosts = {"east": (east, first), "west": (west, second)}
        captures = {}
        for name, (host, apiary) in hosts.items():
            host.execute("CREATE EXTENSION pgsink")
            host.create_server("apiary", database=apiary.history().path)
            host.execute("SELECT pgsink_sync('apiary')")
            tables = host.column("SELECT 'apiary.' || table_name FROM pgsink_table_status")
            captures[name] = Capture(db, host, name).create(tables, schema="house", instance=name)

        def check():
            for name, (host, _) in hosts.items():
                assert captures[name].differences() == []
                assert (spelled(db, f"house.step_runs WHERE pgsink_instance = '{name}'", "id")
                        == spelled(host, "apiary.step_runs", "id"))

        db.execute("SELECT pgsink_sync()")
        check()
        for host, apiary in hosts.values():
            apiary.random_writes(40)
            host.execute("SELECT pgsink_sync('apiary')")
        assert db.value("SELECT pgsink_sync()") > 0
        check()
        east.execute("TRUNCATE apiary.step_runs; DELETE FROM apiary.task_logs")
        captures["east"].sync()
        captures["east"].call("reload")
        check()
        assert db.column("SELECT DISTINCT pgsink_instance FROM house.step_runs") == ["west"]

        impostor = Capture(db, east, "impostor").create(tables, schema="house", instance="west")
        assert "already replicates" in impostor.error().message
        assert len(impostor.slots()) == 1


def test_the_examples_in_the_manual(db, source):
    source.execute("CREATE SCHEMA billing; CREATE SCHEMA apiary")
    for table in ["orders", "billing.invoices", "apiary.step_runs", "apiary.task_logs"]:
        source.execute(f"CREATE TABLE {table} (id int PRIMARY KEY); INSERT INTO {table} VALUES (1)")
    here = (f"host '127.0.0.1', port '{source.cluster.port}', dbname '{source.dbname}',"
            " encryption 'prefer'")
    for example in examples("docs/postgres-source.md"):
        db.execute(re.sub(r"host '\S+', dbname '\w+'", here, example)
                   .replace("user 'capture'", "user 'postgres'"))
    db.execute("CREATE USER MAPPING FOR CURRENT_USER SERVER east; SELECT pgsink_sync('east')")
    assert db.rows("TABLE fleet.task_logs") == [("east", 1)]
    wait_until(lambda: db.value("SELECT to_regclass('shop.invoices')"))
    assert db.rows("TABLE shop.invoices") == [(1,)]
    db.execute("SELECT pgsink_stop(srvname) FROM pg_foreign_server")
