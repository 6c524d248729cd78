"""The follower beside a live writer: latency, cost when idle, and a soak."""

import collections
import itertools
import os
import statistics
import time

import psutil

from workload import Apiary, LiveWriter

from .checks import DIFFERENCES
from .frame import job
from .job_pass import TenChanges, race_ten_changes
from .loads import follow_until_current
from .timer import Timer, private_megabytes

COMMITS_A_SECOND = 100
POLL_SECONDS = 0.0005
PATIENCE_SECONDS = 60


class Watch:
    """Keeps commits on a fixed schedule, and in between polls the target for what they wrote.

    It never waits for the follower, so a stall counts against every commit that it delays.
    """

    def __init__(self, db):
        self._db = db
        self._latencies = collections.defaultdict(list)
        self._awaited = collections.deque()
        self._next_commit = time.perf_counter()

    def wait_for_turn(self):
        self._next_commit += 1 / COMMITS_A_SECOND
        while time.perf_counter() < self._next_commit:
            self._poll()

    def expect(self, kind, query):
        """The commit that was just made has arrived once the query finds a row."""
        self._awaited.append((kind, time.perf_counter(), query))

    def figures(self, median_limit, p99_limit):
        while self._awaited:
            self._poll()
        for kind, samples in self._latencies.items():
            yield f"{kind} ({len(samples)}), median", statistics.median(samples), "ms", median_limit
            p99 = statistics.quantiles(samples, n=100, method="inclusive")[-1]
            yield f"{kind}, 99th percentile", p99, "ms", p99_limit

    def _poll(self):
        while self._awaited:
            kind, committed, query = self._awaited[0]
            if not self._db.rows(query):
                assert time.perf_counter() - committed < PATIENCE_SECONDS, f"never seen: {query}"
                break
            self._latencies[kind].append((time.perf_counter() - committed) * 1000)
            self._awaited.popleft()
        time.sleep(POLL_SECONDS)


class WatchedApiary(Apiary):
    def __init__(self, path, shape, watch):
        self.watch = watch
        super().__init__(path, shape=shape)
        self.clock.real = True

    def execute(self, statement, *parameters):
        if not self.connection.in_transaction:
            self.watch.wait_for_turn()
        return super().execute(statement, *parameters)

    def insert(self, table, verb="INSERT", **values):
        key = super().insert(table, verb, **values)
        if not self.connection.in_transaction and "id" in self.columns[table]:
            self._expect("New rows", table, key, "true")
        return key

    def update(self, table, key, **values):
        super().update(table, key, **values)
        for column in {"completed_at", "finished_at"} & values.keys():
            if not self.connection.in_transaction:
                self._expect("Completions", table, key, f"{column} IS NOT NULL")

    def change_old_rows(self, execution, log_line, binding):
        self.update("task_executions", execution, cost_usd=1234.5)
        self._expect("Old rows", "task_executions", execution, "cost_usd = 1234.5")
        self.update("task_logs", log_line, message="redacted")
        self._expect("Old rows", "task_logs", log_line, "message = 'redacted'")
        self.execute("DELETE FROM source_bindings WHERE id = ?", binding)
        self._expect("Deletes", "source_bindings", binding, "apiary_deleted_at IS NOT NULL")

    def _expect(self, kind, table, key, condition):
        self.watch.expect(kind, f"SELECT 1 FROM apiary.{table} WHERE apiary_instance = 'apiary'"
                                f" AND id = '{key}' AND {condition}")


def load(bench, path, **options):
    """Returns a session on a current target, and the timer of its load."""
    db = bench.enter_context(bench.cluster().database())
    db.create_server("apiary", database=path, **options)
    with (timer := Timer()).watch(db.pid):
        db.execute("SELECT pgsink_sync('apiary')")
    db.execute("VACUUM ANALYZE")
    db.execute("CHECKPOINT")
    os.sync()
    return db, timer


def following(bench):
    """The source, a session on a current target, and the follower's process."""
    apiary = bench.apiary(writable=True)
    db, _ = load(bench, apiary.path)
    return apiary, db, psutil.Process(follow_until_current(db))


def report_latencies(bench, db, follower, write, limits=(3, 15, 20)):
    """Calls `write(watch)` for half a minute. The limits are of the median, p99 and CPU share."""
    watch, start, cpu = Watch(db), time.monotonic(), cpu_seconds(follower)
    while time.monotonic() < start + bench.scaled(30):
        write(watch)
    share = (cpu_seconds(follower) - cpu) / (time.monotonic() - start) * 100
    bench.figures("From the source's commit to visible", *watch.figures(*limits[:2]),
                  ("The follower's CPU", share, "% of a core", limits[2]))


def report_latencies_of_apiary(bench, apiary, db, follower):
    old_rows = zip(*(apiary.column(f"SELECT id FROM {table} WHERE rowid IN (SELECT rowid FROM"
                                   f" {table} ORDER BY random() LIMIT 1000) ORDER BY random()")
                     for table in ("task_executions", "task_logs", "source_bindings")))
    old_rows = itertools.cycle(list(old_rows))
    writer = bench.enter_context(WatchedApiary(apiary.path, bench.shape, Watch(db)))

    def write(watch):
        writer.watch = watch
        writer.run_task()
        for _ in range(3):
            writer.change_old_rows(*next(old_rows))

    report_latencies(bench, db, follower, write)


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def rows_written_since(db, transaction):
    return sum(
        db.value(f"SELECT count(*) FROM apiary.{table} WHERE age(xmin) < age(%s::xid)", transaction)
        for table in db.column("SELECT table_name FROM pgsink_table_status"))


@job()
def follow(bench):
    apiary, db, follower = following(bench)
    report_latencies_of_apiary(bench, apiary, db, follower)

    seconds, transaction = bench.scaled(10), db.value("SELECT pg_current_xact_id()::xid::text")
    before = cpu_seconds(follower)
    time.sleep(seconds)
    bench.figures("Following a source that nobody writes",
                  ("CPU", (cpu_seconds(follower) - before) / seconds * 100, "% of a core", 0.1),
                  ("Replicated rows written", rows_written_since(db, transaction), "", 0))
    assert db.value(DIFFERENCES) == 0


@job(workloads=["wide"], by_default=False)
def ten_times(bench):
    """Needs about 50 GB of disk."""
    apiary = bench.apiary(writable=True, times=10)
    change = TenChanges(apiary)
    db, timer = load(bench, apiary.path)
    bench.figures("First load of ten times the history", ("Time", timer.seconds, "s"),
                  ("Private memory", timer.megabytes, "MB", 128))
    race_ten_changes(bench, apiary, db, change, None)
    report_latencies_of_apiary(bench, apiary, db, psutil.Process(follow_until_current(db)))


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
        ("CPU", cpu, "% of a core", 20),
        ("Apiary's WAL, largest", max(wal), "MB", 32),
        ("State tables, at the start", state[0], "MB"),
        ("State tables, half way", state[seconds // 2], "MB"),
        ("State tables, at the end", state[-1], "MB"),
        ("Differences that pgsink_verify finds", db.value(DIFFERENCES), "", 0))


def state_megabytes(db):
    return db.value("SELECT sum(pg_total_relation_size(oid))::float8 / 2 ^ 20 FROM pg_class"
                    " WHERE relkind = 'r' AND relname LIKE 'apiary\\_%'")
