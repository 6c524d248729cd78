"""A PostgreSQL source, beside a native subscription on the same two clusters."""

import contextlib
import statistics
import time

from harness import wait_until

from .frame import Contestant, job
from .timer import private_megabytes

SOURCE = {"wal_level": "logical", "max_slot_wal_keep_size": "20GB", "autovacuum": "off"}
# By default a subscription may wait five seconds before it starts a worker.
TARGET = {"autovacuum": "off", "wal_retrieve_retry_interval": "10ms"}
TABLES = """
    CREATE TABLE accounts (id int PRIMARY KEY, name text, balance numeric(12, 2),
                           updated_at timestamptz);
    CREATE TABLE events (id bigint PRIMARY KEY, account int, kind text, payload jsonb,
                         note text, created_at timestamptz)"""
EVENT = ("{n}, {n} % {accounts}, 'kind ' || {n} % 7, jsonb_build_object('n', {n}, 'ok', true),"
         " md5({n}::text), clock_timestamp()")
CHECKSUM = "SELECT count(*), sum(hashtext(t::text)) FROM {} t"


class Pair:
    """A filled source, and a cluster in which each run gets a fresh database."""

    def __init__(self, bench, accounts, events):
        self.accounts, self.events = accounts, events
        self.target = bench.cluster(TARGET)
        self.source = bench.enter_context(bench.cluster(SOURCE, tcp=True).connect())
        self.source.execute(f"""{TABLES}; CREATE PUBLICATION native FOR TABLE accounts, events;
            INSERT INTO accounts SELECT n, 'account ' || n, 0, now()
            FROM generate_series(0, {accounts - 1}) n;
            INSERT INTO events SELECT {EVENT.format(n="n", accounts=accounts)}
            FROM generate_series(1, {events}) n""")
        self.source.execute("VACUUM ANALYZE")

    def write(self, transactions):
        """Each inserts an event and updates an account."""
        first, self.events = self.events + 1, self.events + transactions
        self.source.execute("SET synchronous_commit = off")
        self.source.execute(f"""DO $$ BEGIN FOR n IN {first}..{self.events} LOOP
            INSERT INTO events VALUES ({EVENT.format(n="n", accounts=self.accounts)});
            UPDATE accounts SET balance = balance + 1, updated_at = clock_timestamp()
            WHERE id = n::bigint * 7919 % {self.accounts};
            COMMIT; END LOOP; END $$""")
        self.source.execute("RESET synchronous_commit")

    def settle(self, db):
        for session in (self.source, db):
            session.execute("CHECKPOINT")

    def has_arrived(self, db):
        return db.rows("SELECT 1 FROM events WHERE id = %s", self.events)

    def check(self, db):
        for table in ("accounts", "events"):
            assert db.rows(CHECKSUM.format(table)) == self.source.rows(CHECKSUM.format(table))

    def await_idle_slots(self):
        wait_until(lambda: not self.source.rows("SELECT 1 FROM pg_replication_slots WHERE active"))


class Ours:
    name = "pgsink"

    def __init__(self, pair, db):
        self.db = db
        db.create_server("up", kind="postgres", host="127.0.0.1", port=pair.source.cluster.port,
                         dbname="postgres", encryption="prefer", schema="public",
                         config={"tables": {"accounts": {}, "events": {}}})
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
        db.execute(TABLES)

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
    pair = Pair(bench, bench.scaled(200_000), bench.scaled(2_000_000))

    def run(kind, timer):
        with subscriber(kind, pair) as one:
            pair.settle(one.db)
            with timer.watch(one.db.pid if kind is Ours else None):
                one.load()

    race(bench, f"PostgreSQL source: first load of {pair.accounts + pair.events:,} rows", run)


@job(workloads=())
def postgres_backlog(bench):
    pair = Pair(bench, bench.scaled(100_000), 1)
    transactions = bench.scaled(200_000)

    def run(kind, timer):
        pair.source.execute("TRUNCATE events")
        with subscriber(kind, pair) as one:
            one.load()
            one.pause()
            pair.await_idle_slots()
            pair.write(transactions)
            pair.settle(one.db)
            with timer:
                one.follow()
                timer.watch(wait_until(one.pid))
                wait_until(lambda: pair.has_arrived(one.db), timeout=900)

    race(bench, f"PostgreSQL source: backlog of {transactions:,} transactions", run)


def latencies(pair, db, commits):
    """Milliseconds from sending a commit to the source until its row is seen, at 100 a second."""
    for _ in range(commits):
        pair.events += 1
        start = time.perf_counter()
        pair.source.execute(
            f"INSERT INTO events VALUES ({EVENT.format(n=pair.events, accounts=pair.accounts)})")
        while not pair.has_arrived(db):
            assert time.perf_counter() - start < 60
        yield (time.perf_counter() - start) * 1000
        time.sleep(0.01)


@job(workloads=())
def postgres_follow(bench):
    pair = Pair(bench, 1000, 1000)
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
