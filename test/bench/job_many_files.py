"""One server for a directory of small files."""

import contextlib
import os
import random
import shutil
import sqlite3
import time

import psutil

from .checks import DIFFERENCES
from .frame import Contestant, job
from .job_follow import cpu_seconds, report_latencies
from .job_pass import settled
from .loads import SYNC, follow_until_current
from .peers import SqliteFdw
from .timer import private_megabytes

TABLES = {"customers": ("name text, email text", "'name ' || n, n || '@example.org'", 20),
          "orders": ("customer bigint, total float8", "n % 20, n * 1.5", 200),
          "notes": ("body text", "printf('%.*c', 200, 'x')", 50)}
ROWS_A_FILE = sum(rows for _, _, rows in TABLES.values())


def make_files(folder, count):
    folder.mkdir(mode=0o755)
    with contextlib.closing(sqlite3.connect(folder / "0.db")) as first:
        for name, (columns, values, rows) in TABLES.items():
            first.executescript(
                f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, {columns}); WITH RECURSIVE s(n) AS"
                f" (SELECT 1 UNION ALL SELECT n + 1 FROM s LIMIT {rows})"
                f" INSERT INTO {name} SELECT n, {values} FROM s")
        first.execute("PRAGMA journal_mode = WAL")
    for number in range(1, count):
        shutil.copyfile(folder / "0.db", folder / f"{number}.db")
    os.sync()


def load_through_sqlite_fdw(db, folder, count, timer):
    """One server and one set of foreign tables, pointed at each file in turn."""
    db.execute("CREATE EXTENSION sqlite_fdw; CREATE SCHEMA apiary; CREATE SCHEMA peer;"
               " CREATE SERVER peer FOREIGN DATA WRAPPER sqlite_fdw"
               f" OPTIONS (database '{folder}/0.db', force_readonly 'true')")
    inserts = ""
    for name, (columns, _, _) in TABLES.items():
        db.execute(f"CREATE FOREIGN TABLE peer.{name} (id bigint, {columns}) SERVER peer;"
                   f" CREATE TABLE apiary.{name} (instance text, id bigint, {columns},"
                   " PRIMARY KEY (instance, id))")
        inserts += f"INSERT INTO apiary.{name} SELECT '{{0}}', * FROM peer.{name};"
    # It moves on to the next file only in a new transaction.
    db.execute("SET synchronous_commit = off")
    with timer:
        for number in range(count):
            db.execute(f"ALTER SERVER peer OPTIONS (SET database '{folder}/{number}.db');"
                       + inserts.format(number))


def run(bench, count):
    folder = bench.folder / str(count)
    make_files(folder, count)
    # sqlite_fdw needs to make a -wal and a -shm.
    folder.chmod(0o777)
    cluster = bench.cluster()

    def load(db, timer):
        # The peer, too, builds no index but the primary key.
        db.create_server("apiary", databases=f"{folder}/*.db", kind="sqlite",
                         config={"defaults": {"indexes": "none"}})
        with timer.watch(db.pid):
            db.execute(SYNC)

    def checked(fill):
        def contest(timer):
            with cluster.database() as db:
                db.execute("CHECKPOINT")
                fill(db, timer)
                assert sum(db.value(f"SELECT count(*) FROM apiary.{name}")
                           for name in TABLES) == count * ROWS_A_FILE
            for side_file in folder.glob("*.db-*"):
                side_file.unlink()

        return contest

    bench.race(f"First load of {count:,} files", [Contestant("pgsink", checked(load))], [Contestant(
        "a loop over sqlite_fdw",
        checked(lambda db, timer: load_through_sqlite_fdw(db, folder, count, timer)), 3,
        SqliteFdw.is_installed(cluster))])

    db = bench.enter_context(cluster.database())
    db.create_server("apiary", databases=f"{folder}/*.db", kind="sqlite")
    db.execute(SYNC)
    settled(db)
    start = time.perf_counter()
    assert db.value(SYNC) == 0
    bench.figures(f"A pass over {count:,} unchanged files", (
        "For each thousand files", (time.perf_counter() - start) * 1e6 / count, "ms", 50))

    follower = psutil.Process(follow_until_current(db))
    choices = random.Random(1)

    def write(watch):
        number = choices.randrange(count)
        watch.wait_for_turn()
        with contextlib.closing(sqlite3.connect(folder / f"{number}.db")) as tenant:
            tenant.execute("PRAGMA synchronous = OFF")
            key = tenant.execute("INSERT INTO orders VALUES (NULL, 1, 2.5)").lastrowid
            tenant.commit()
            watch.expect("New rows", "SELECT 1 FROM apiary.orders"
                         f" WHERE pgsink_instance = '{number}' AND id = {key}")

    report_latencies(bench, db, follower, write, limits=(5, 50, None))
    time.sleep(1)
    seconds, before = bench.scaled(count // 200 + 10), cpu_seconds(follower)
    time.sleep(seconds)
    bench.figures(f"Following {count:,} files that nobody writes",
                  ("CPU", (cpu_seconds(follower) - before) / seconds * 100, "% of a core", 0.5),
                  ("Private memory", private_megabytes(follower.pid), "MB", 128),
                  ("Open descriptors", len(os.listdir(f"/proc/{follower.pid}/fd")), ""))
    assert db.value(DIFFERENCES) == 0


@job(workloads=())
def thousand_files(bench):
    run(bench, bench.scaled(1000))


@job(workloads=())
def ten_thousand_files(bench):
    run(bench, bench.scaled(10_000))
