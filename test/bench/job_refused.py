"""What rows cost while the target rejects them."""

import contextlib
import sqlite3
import statistics
import time

from .frame import job
from .timer import Timer

COMMITS_A_SECOND = 18
NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT ?)"


@contextlib.contextmanager
def copy_with_unique_index(bench, cluster, rows):
    """A source and a session on its copy, in which no two rows may have the same value."""
    path = bench.folder / f"{cluster.unique_name('source')}.db"
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as file:
        file.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
                           " CREATE TABLE t (id INTEGER PRIMARY KEY, v INT, note TEXT)")
        file.execute(f"{NUMBERS} INSERT INTO t SELECT i, i, 'row ' || i FROM n", [rows])
        with cluster.database() as db:
            db.create_server("copy", kind="sqlite", database=path)
            db.execute("SELECT pgsink_sync('copy'); CREATE UNIQUE INDEX ON copy.t (v)")
            yield file, db


def refuse(file, db, rows):
    file.execute(f"{NUMBERS} INSERT INTO t SELECT -i, 1, 'twin' FROM n", [rows])
    db.execute("SELECT pgsink_sync('copy')")
    assert db.value("SELECT count(*) FROM copy.pgsink_quarantine") == rows


@job(workloads=())
def refused_beside_a_follower(bench):
    cluster = bench.cluster({"autovacuum": "off"})
    for refused in 0, 20:
        with copy_with_unique_index(bench, cluster, 1000) as (file, db):
            refuse(file, db, refused)
            db.execute("SELECT pgsink_follow('copy')")
            time.sleep(1)
            counters = ("SELECT pg_current_xact_id()::text::bigint, pg_current_wal_lsn() - '0/0',"
                        " pg_relation_size('copy.t')")
            (before,) = db.rows(counters)
            commits = bench.scaled(20) * COMMITS_A_SECOND
            for number in range(2000, 2000 + commits):
                file.execute("INSERT INTO t VALUES (?1, ?1, 'fine')", [number])
                time.sleep(1 / COMMITS_A_SECOND)
            time.sleep(1)
            (after,) = db.rows(counters)
            assert db.value("SELECT count(*) FROM copy.t") == 1000 + commits
            ids, wal, growth = (int(new - old) for new, old in zip(after, before))
            bench.figures(f"Following {commits} commits beside {refused} refused rows",
                          ("Transaction ids", ids, ""), ("WAL", wal / 1024, "kB"),
                          ("Growth of the table", growth / 1024, "kB"))


@job(workloads=())
def many_refused(bench):
    cluster = bench.cluster()
    rows = bench.scaled(500_000)
    for refused in 0, rows:
        with copy_with_unique_index(bench, cluster, 1000 + rows - refused) as (file, db):
            session = db.another()
            with (first := Timer()).watch(session.pid):
                refuse(file, session, refused)
            timers = [Timer() for _ in range(5)]
            for timer in timers:
                with timer.watch(session.pid):
                    assert session.value("SELECT pgsink_sync('copy')") == 0
            bench.figures(
                f"A source of {rows + 1000} rows, {refused} of them refused",
                ("The pass that refuses them", first.seconds, "s"),
                ("Private memory", max(timer.megabytes for timer in [first, *timers]), "MB", 128),
                ("A pass with nothing changed",
                 statistics.median(timer.seconds for timer in timers) * 1000, "ms"))
