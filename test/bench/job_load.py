"""First loads: of the two workloads, and of shapes that nothing was tuned to."""

import contextlib
import functools
import os
import sqlite3

from workload.shape import corpus

from .frame import Contestant, job
from .loads import SYNC, Loads
from .peers import Pgloader, SqliteFdw

FILTERS_AND_EXTRAS = {
    "defaults": {
        "since": "2025-01-01",
        "extra_fields": {"tenant": "acme", "synced_at": "${now}", "origin": "${table}"}},
    "tables": {
        "task_executions": {
            "exclude_columns": ["input_prompt"],
            "filters": [{"column": "status", "op": "in", "value": ["success", "failed"]}],
            "extra_fields": {"label": "${row.agent_id}/${row.model}"}},
        "task_logs": {"filters": [{"column": "level", "op": "ne", "value": "debug"}]},
        "service_logs": {"enabled": False}}}


@job()
def first_load(bench):
    loads = Loads(bench, bench.apiary().path)
    bench.race("First load", headline=True, ours=[
        Contestant("pgsink", loads.through_sql),
        Contestant("command line", loads.through_command_line),
        Contestant("follower", loads.through_follower),
    ], peers=[
        *loads.copy_binary_contestants(target=1.5),
        Contestant("sqlite_fdw, lz4", loads.sqlite_fdw, 2.5, SqliteFdw.is_installed(loads.cluster)),
        Contestant("the Go tool's method", loads.go_method, 7),
        Contestant("pgloader", loads.pgloader, 8, Pgloader.installed)])


@job(workloads=["wide"])
def filters_and_extras(bench):
    loads = Loads(bench, bench.apiary().path, config=FILTERS_AND_EXTRAS)
    race_with_copy(bench, "First load with filters and extra fields", loads)


@job()
def logical_wal(bench):
    loads = Loads(bench, bench.apiary().path, {"wal_level": "logical"})
    race_with_copy(bench, "First load with wal_level = logical", loads, target=1.5)


@job()
def uncached_load(bench):
    path = bench.apiary().path
    loads = Loads(bench, path)

    def evict():
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def read_through():
        with open(path, "rb", buffering=0) as file:
            while file.read(1 << 20):
                pass

    def read(timer):
        evict()
        with timer:
            read_through()

    bench.race("First load of a file that is not cached",
               [Contestant("pgsink", functools.partial(loads.through_sql, prepare=evict))],
               [Contestant("a plain sequential read", read),
                Contestant("pgsink, cached",
                           functools.partial(loads.through_sql, prepare=read_through), 1 / 1.3)])


@job(workloads=())
def shapes(bench):
    many = range(300)
    kinds = [("INTEGER", "n * 31 + {}"), ("TEXT", "'value ' || (n + {})"), ("REAL", "n / 7.0 + {}")]
    for title, rows, columns, values in [
            ("100 rows", 100, "name TEXT", "'row ' || n"),
            ("300 columns", bench.scaled(50_000),
             ", ".join(f"c{i} {kinds[i % 3][0]}" for i in many),
             ", ".join(kinds[i % 3][1].format(i) for i in many)),
            ("50 MB values", bench.scaled(10), "body TEXT", "n || code(50000000)")]:
        path = generate_table(bench.folder / f"{title}.db", rows, columns, values)
        race_with_copy(bench, f"First load of {title}", Loads(bench, path, kind="sqlite"))


@job(workloads=())
def bad_row(bench):
    rows = bench.scaled(1_000_000)
    columns = "amount INTEGER, note TEXT"
    cluster = bench.cluster()

    def contestant(name, middle_value, constraint, target=None):
        path = generate_table(bench.folder / f"{name}.db", rows, columns,
                              f"iif(n = {rows // 2}, {middle_value}, n), 'note ' || n")

        def load(timer):
            with cluster.database() as db:
                db.create_server("apiary", database=path, kind="sqlite")
                if constraint:
                    db.execute("SELECT pgsink_migrate('apiary');"
                               f" ALTER TABLE apiary.t ADD {constraint}")
                db.execute("CHECKPOINT")
                with timer.watch(db.pid):
                    db.execute(SYNC)
                bad = int(middle_value != "n")
                assert db.value("SELECT count(*) FROM apiary.t") == rows - bad
                assert db.value("SELECT count(*) FROM apiary.pgsink_quarantine") == bad

        return Contestant(name, load, target)

    for fault, value, constraint in [("value", "'n/a'", None), ("CHECK", -1, "CHECK (amount > 0)"),
                                     ("UNIQUE", 1, "UNIQUE (amount)")]:
        bench.race(f"One bad row in {rows:,}",
                   [contestant(f"one row refused ({fault})", value, constraint)],
                   [contestant(f"none refused ({fault})", "n", constraint, target=1 / 1.1)])


@job(workloads=())
def choosing_types(bench):
    """What it costs to let the values choose, against a config that names every type and unit."""
    path = generate_table(bench.folder / "typed.db", bench.scaled(2_000_000),
                          "amount INTEGER, price REAL, day DATE, at DATETIME, note TEXT",
                          "n, n / 7.0, date(n * 100, 'unixepoch'), 1709294400000 + n, 'note ' || n")
    named = {"types": {"amount": "bigint", "price": "double precision", "day": "date"},
             "time_formats": {"day": "unix_ms", "at": "unix_ms"}}
    cluster = bench.cluster()

    def contestant(name, config, target=None):
        def load(timer):
            with cluster.database() as db:
                db.create_server("apiary", database=path, kind="sqlite", config=config)
                db.execute("CHECKPOINT")
                with timer.watch(db.pid):
                    assert db.value(SYNC) == bench.scaled(2_000_000)

        return Contestant(name, load, target)

    bench.race("First load", [contestant("types chosen by the values", {})],
               [contestant("types named in the config", {"tables": {"t": named}}, 1 / 1.1)])


def race_with_copy(bench, title, loads, target=None):
    bench.race(title, [Contestant("pgsink", loads.through_sql)],
               loads.copy_binary_contestants(target))


def generate_table(path, rows, columns, values):
    """A table t whose `values` are expressions of the row's number n."""
    with contextlib.closing(sqlite3.connect(path)) as source:
        source.create_function(
            "code", 1, lambda size: (corpus() * (size // len(corpus()) + 1))[:size])
        source.executescript(f"""
            CREATE TABLE t (id INTEGER PRIMARY KEY, {columns});
            WITH RECURSIVE series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series LIMIT {rows})
            INSERT INTO t SELECT n, {values} FROM series;
            PRAGMA journal_mode = WAL""")
    return path
