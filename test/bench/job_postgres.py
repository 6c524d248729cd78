"""A PostgreSQL source, beside a native subscription on the same two clusters."""

import contextlib
import statistics
import time

from harness import wait_until

from .frame import Contestant, job
from .postgres_sources import Documents, Ledger, Pgbench
from .timer import private_megabytes

SOURCE = {"wal_level": "logical", "max_slot_wal_keep_size": "20GB", "autovacuum": "off"}
# By default a subscription may wait five seconds before it starts a worker.
TARGET = {"autovacuum": "off", "wal_retrieve_retry_interval": "10ms"}
CHECKSUM = "SELECT count(*), sum(hashtext(t::text)) FROM (SELECT {} FROM {}) t"


class Pair:
    """A filled source, and a cluster in which each run gets a fresh database."""

    def __init__(self, bench, application):
        self.application = application
        self.target = bench.cluster(TARGET)
        self.source = bench.enter_context(bench.cluster(SOURCE, tcp=True).connect())
        application.fill(self.source)
        self.source.execute("CREATE TABLE marks (id serial PRIMARY KEY)")
        self.source.execute("VACUUM ANALYZE")
        self.schema = self.source.dump("--schema-only")
        self.tables = self.source.column(
            "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'")
        self.source.execute(f"CREATE PUBLICATION native FOR TABLE {', '.join(self.tables)}")

    def mark(self):
        """Returns a query that finds a row once all that was written so far has arrived."""
        return self.source.value("INSERT INTO marks DEFAULT VALUES"
                                 " RETURNING 'SELECT 1 FROM marks WHERE id = ' || id")

    def settle(self, db):
        for session in (self.source, db):
            session.execute("CHECKPOINT")

    def check(self, db):
        for table in self.tables:
            columns = [column.name for column in
                       self.source.execute(f"TABLE {table} LIMIT 0").description]
            checksum = CHECKSUM.format(", ".join(columns), table)
            assert db.rows(checksum) == self.source.rows(checksum)

    def await_idle_slots(self):
        wait_until(lambda: not self.source.rows("SELECT 1 FROM pg_replication_slots WHERE active"))


class Ours:
    name = "pgsink"

    def __init__(self, pair, db):
        self.db = db
        db.create_server("up", kind="postgres", host="127.0.0.1", port=pair.source.cluster.port,
                         dbname="postgres", encryption="prefer", schema="public",
                         config={"tables": {"public.*": {}}})
        db.execute("CREATE USER MAPPING FOR CURRENT_USER SERVER up")

    def load(self):
        self.db.execute("SELECT pgsink_sync('up')")

    def pause(self):
        self.db.execute("SELECT pgsink_pause('up')")

    def follow(self):
        self.db.execute("SELECT pgsink_follow('up')")

    def pid(self):
        return self.db.value("SELECT pid FROM pgsink_status")

    def drop(self):
        self.db.execute("SELECT pgsink_stop('up')")


class Native:
    name = "native subscription"

    def __init__(self, pair, db):
        self.db = db
        self._dsn = f"host=127.0.0.1 port={pair.source.cluster.port} dbname=postgres user=postgres"
        db.psql(pair.schema)

    def load(self):
        self.db.execute("CREATE SUBSCRIPTION native CONNECTION %s PUBLICATION native", self._dsn)
        wait_until(lambda: not self.db.rows(
            "SELECT 1 FROM pg_subscription_rel WHERE srsubstate NOT IN ('s', 'r')"), timeout=900)

    def pause(self):
        wait_until(lambda: not self.db.rows(
            "SELECT 1 FROM pg_subscription_rel WHERE srsubstate <> 'r'"))
        self.db.execute("ALTER SUBSCRIPTION native DISABLE")

    def follow(self):
        self.db.execute("ALTER SUBSCRIPTION native ENABLE")

    def pid(self):
        return self.db.value("SELECT max(pid) FROM pg_stat_subscription")

    def drop(self):
        self.db.execute("DROP SUBSCRIPTION native")


@contextlib.contextmanager
def subscriber(kind, pair):
    with pair.target.database() as db:
        one = kind(pair, db)
        yield one
        pair.check(db)
        one.drop()


def race(bench, title, run):
    bench.race(title, ours=[Contestant(Ours.name, lambda timer: run(Ours, timer))],
               peers=[Contestant(Native.name, lambda timer: run(Native, timer), target=2)])


@job(workloads=())
def postgres_load(bench):
    ledger = Ledger(bench.scaled(200_000), bench.scaled(2_000_000))
    pair = Pair(bench, ledger)

    def run(kind, timer):
        with subscriber(kind, pair) as one:
            pair.settle(one.db)
            with timer.watch(one.db.pid if kind is Ours else None):
                one.load()

    race(bench, f"PostgreSQL source: first load of {ledger.accounts + ledger.events:,} rows", run)


def race_through_backlog(bench, application, transactions, kind_of_transactions):
    pair = Pair(bench, application)

    def run(kind, timer):
        application.trim(pair.source)
        with subscriber(kind, pair) as one:
            one.load()
            one.pause()
            pair.await_idle_slots()
            application.write(pair.source, transactions)
            has_arrived = pair.mark()
            pair.settle(one.db)
            with timer:
                one.follow()
                timer.watch(wait_until(one.pid))
                wait_until(lambda: one.db.rows(has_arrived), timeout=900)

    race(bench, f"PostgreSQL source: backlog of {transactions:,} {kind_of_transactions}", run)


@job(workloads=())
def postgres_backlog(bench):
    race_through_backlog(bench, Ledger(bench.scaled(100_000), 1), bench.scaled(200_000),
                         "transactions")


@job(workloads=())
def postgres_pgbench(bench):
    race_through_backlog(bench, Pgbench(bench.scaled(10)), bench.scaled(100_000),
                         "pgbench transactions")


@job(workloads=())
def postgres_toast(bench):
    race_through_backlog(bench, Documents(bench.scaled(2_000)), bench.scaled(20_000),
                         "transactions on wide rows with TOAST")


def latencies(pair, db, commits):
    """Milliseconds from sending a commit to the source until its row is seen, at 100 a second."""
    for _ in range(commits):
        start = time.perf_counter()
        event = pair.application.add_event(pair.source)
        while not db.rows("SELECT 1 FROM events WHERE id = %s", event):
            assert time.perf_counter() - start < 60
        yield (time.perf_counter() - start) * 1000
        time.sleep(0.01)


@job(workloads=())
def postgres_follow(bench):
    pair = Pair(bench, Ledger(1000, 1000))
    seen, megabytes = {Ours: [], Native: []}, 0
    for kind in [Ours, Native] * bench.options.runs:
        with subscriber(kind, pair) as one:
            one.load()
            one.follow()
            seen[kind] += list(latencies(pair, one.db, bench.scaled(500) + 10))[10:]
            megabytes = private_megabytes(one.pid()) if kind is Ours else megabytes
    ours, native = (statistics.quantiles(seen[kind], n=100) for kind in (Ours, Native))
    bench.figures("PostgreSQL source: follow latency",
                  ("Native subscription, median", native[49], "ms"),
                  ("pgsink, median", ours[49], "ms", native[49]),
                  ("Native subscription, 99th percentile", native[98], "ms"),
                  ("pgsink, 99th percentile", ours[98], "ms", native[98]),
                  ("Follower's memory", megabytes, "MB", 128))
