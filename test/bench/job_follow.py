"""The follower beside a live writer: latency, cost when idle, and a soak."""

import collections
import os
import statistics
import time

import psutil

from workload import Apiary, LiveWriter

from .frame import job
from .loads import follow_until_current
from .timer import Timer, private_megabytes

COMMITS_A_SECOND = 100
POLL_SECONDS = 0.0005
PATIENCE_SECONDS = 60


class WatchedApiary(Apiary):
    """Commits on a fixed schedule, and in between polls the target for what it wrote.

    It never waits for the follower, so a stall counts against every commit that it delays.
    """

    def __init__(self, path, shape, db):
        super().__init__(path, shape=shape)
        self.clock.real = True
        self.latencies = collections.defaultdict(list)
        self._db = db
        self._awaited = collections.deque()
        self._next_commit = time.perf_counter()

    def execute(self, statement, *parameters):
        if not self.connection.in_transaction:
            self._next_commit += 1 / COMMITS_A_SECOND
            while time.perf_counter() < self._next_commit:
                self._poll()
        return super().execute(statement, *parameters)

    def insert(self, table, verb="INSERT", **values):
        key = super().insert(table, verb, **values)
        if not self.connection.in_transaction and "id" in self.columns[table]:
            self._await("New rows", table, key, "true")
        return key

    def update(self, table, key, **values):
        super().update(table, key, **values)
        for column in {"completed_at", "finished_at"} & values.keys():
            if not self.connection.in_transaction:
                self._await("Completions", table, key, f"{column} IS NOT NULL")

    def drain(self):
        while self._awaited:
            self._poll()

    def _await(self, kind, table, key, condition):
        query = (f"SELECT 1 FROM apiary.{table}"
                 f" WHERE apiary_instance = 'apiary' AND id = '{key}' AND {condition}")
        self._awaited.append((kind, time.perf_counter(), query))

    def _poll(self):
        while self._awaited:
            kind, committed, query = self._awaited[0]
            if not self._db.rows(query):
                assert time.perf_counter() - committed < PATIENCE_SECONDS, f"never seen: {query}"
                break
            self.latencies[kind].append((time.perf_counter() - committed) * 1000)
            self._awaited.popleft()
        time.sleep(POLL_SECONDS)


def following(bench, times=1):
    """The source, a session on a current target, and the follower's process."""
    apiary = bench.apiary(writable=True, times=times)
    db = bench.enter_context(bench.cluster().database())
    db.create_server("apiary", database=apiary.path)
    with (timer := Timer()).watch(db.pid):
        db.execute("SELECT pgsink_sync('apiary')")
    if times > 1:
        bench.figures(f"First load of {times} times the history", ("Time", timer.seconds, "s"),
                      ("Private memory", timer.megabytes, "MB", 128))
    db.execute("VACUUM ANALYZE")
    db.execute("CHECKPOINT")
    os.sync()
    return apiary, db, psutil.Process(follow_until_current(db))


def latencies(bench, apiary, db, median_limit, p99_limit):
    with WatchedApiary(apiary.path, bench.shape, db) as writer:
        end = time.monotonic() + bench.scaled(60)
        while time.monotonic() < end:
            writer.run_task()
        writer.drain()
    for kind, samples in writer.latencies.items():
        yield (f"{kind} ({len(samples)}), median", statistics.median(samples), "ms", *median_limit)
        p99 = statistics.quantiles(samples, n=100, method="inclusive")[-1]
        yield (f"{kind}, 99th percentile", p99, "ms", p99_limit)


def differences(db):
    return int(db.value("SELECT sum(missing + different + extra) FROM pgsink_verify('apiary')"))


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def rows_written_since(db, transaction):
    return sum(
        db.value(f"SELECT count(*) FROM apiary.{table} WHERE age(xmin) < age(%s::xid)", transaction)
        for table in db.column("SELECT table_name FROM pgsink_table_status"))


@job(workloads=["wide"])
def follow(bench):
    apiary, db, follower = following(bench)
    bench.figures("From the source's commit to visible", *latencies(bench, apiary, db, [10], 50))

    time.sleep(bench.scaled(20))  # for the comparison that the last writes have made due
    seconds, transaction = bench.scaled(60), db.value("SELECT pg_current_xact_id()::xid::text")
    before = cpu_seconds(follower)
    time.sleep(seconds)
    bench.figures("Following a source that nobody writes",
                  ("CPU", (cpu_seconds(follower) - before) / seconds * 100, "% of a core", 0.1),
                  ("Replicated rows written", rows_written_since(db, transaction), "", 0))
    assert differences(db) == 0


@job(workloads=["wide"], by_default=False)
def follow_ten_times(bench):
    """Needs about 50 GB of disk."""
    apiary, db, _ = following(bench, times=10)
    bench.figures("From commit to visible, at ten times the history",
                  *latencies(bench, apiary, db, [], 100))


@job(workloads=["wide"], by_default=False)
def soak(bench):
    apiary, db, follower = following(bench)
    seconds = bench.scaled(600)
    memory, wal, state = [], [], []
    before = cpu_seconds(follower)
    with LiveWriter(apiary.path, rate=COMMITS_A_SECOND, shape=bench.shape_name):
        for _ in range(seconds):
            time.sleep(1)
            memory.append(private_megabytes(follower.pid))
            wal.append(os.path.getsize(f"{apiary.path}-wal") / 2**20)
            state.append(state_megabytes(db))
    assert follower.is_running()
    cpu = (cpu_seconds(follower) - before) / seconds * 100
    time.sleep(2)
    fifth = max(1, seconds // 5)
    bench.figures(
        f"Following {COMMITS_A_SECOND} commits a second for {seconds} s",
        ("Private memory, median of the first fifth", statistics.median(memory[:fifth]), "MB"),
        ("Private memory, median of the last fifth", statistics.median(memory[-fifth:]), "MB"),
        ("CPU", cpu, "% of a core"),
        ("Apiary's WAL, largest", max(wal), "MB", 32),
        ("State tables, at the start", state[0], "MB"),
        ("State tables, half way", state[seconds // 2], "MB"),
        ("State tables, at the end", state[-1], "MB"),
        ("Differences that pgsink_verify finds", differences(db), "", 0))


def state_megabytes(db):
    return db.value("SELECT sum(pg_total_relation_size(oid))::float8 / 2 ^ 20 FROM pg_class"
                    " WHERE relkind = 'r' AND relname LIKE 'apiary\\_%'")
