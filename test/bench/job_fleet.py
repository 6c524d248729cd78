"""One warehouse fed by 200 hosts, each a pgsink command beside an Apiary of its own."""

import json
import shutil
import subprocess
import time

import psutil

from harness import wait_until
from harness.installation import BUILD
from workload import Apiary

from .frame import job
from .job_follow import cpu_seconds
from .timer import private_megabytes

TASKS = 20
SECONDS_BETWEEN_COMMITS = 2  # of one host
BACKENDS = "SELECT pid FROM pg_stat_activity WHERE usename = 'sink'"


def make_hosts(bench, count):
    """Every other host runs an old Apiary, which has fewer tables and columns."""
    versions = ["newest", "0.13"]
    for version in versions:
        with Apiary(bench.folder / f"{version}.db", version=version) as apiary:
            apiary.history(TASKS)
    hosts = []
    for number in range(count):
        path = bench.folder / f"host{number}" / "apiary.db"
        path.parent.mkdir()
        shutil.copyfile(bench.folder / f"{versions[number % 2]}.db", path)
        hosts.append(bench.enter_context(Apiary(path, version=versions[number % 2])))
        hosts[-1].clock.real = True
    return hosts


def start_command(bench, host, dsn):
    folder = host.path.parent
    (folder / "pgsink.yaml").write_text(json.dumps({
        "source": {"dsn": str(host.path), "instance": folder.name}, "target": {"dsn": dsn}}))
    process = subprocess.Popen([BUILD / "pgsink", "sync", "--direct", "--migrate"], cwd=folder,
                               stdout=subprocess.DEVNULL)
    bench.callback(process.wait)
    bench.callback(process.kill)
    return process


def wait_until_current(db, hosts):
    since = db.value("SELECT clock_timestamp()")
    wait_until(lambda: db.value("SELECT to_regclass('apiary.apiary_fleet')") and db.value(
        "SELECT count(*) FROM apiary.apiary_fleet WHERE last_pass_at > %s", since) == len(hosts),
        timeout=300)


def cost_of(db, work):
    """What the warehouse spends while `work` runs."""
    backends = [psutil.Process(pid) for pid in db.column(BACKENDS)]

    def counters():
        passes, wal = db.rows("SELECT sum(passes_total), pg_current_wal_lsn() - '0/0'"
                              " FROM apiary.apiary_sync_source")[0]
        return time.monotonic(), int(passes), int(wal), sum(map(cpu_seconds, backends))

    before = counters()
    work()
    seconds, passes, wal, cpu = (new - old for new, old in zip(counters(), before))
    return [("Commits on the warehouse", passes / seconds, "a second"),
            ("Its CPU", cpu / seconds * 100, "% of a core"),
            ("Its CPU for each commit", cpu / passes * 1000, "ms"),
            ("Its WAL for each commit", wal / passes / 1024, "kB")]


@job(workloads=(), by_default=False)
def fleet(bench):
    hosts = make_hosts(bench, bench.scaled(200))
    cluster = bench.cluster({"max_connections": len(hosts) + 20, "max_locks_per_transaction": 128})
    db = bench.enter_context(cluster.database(extension=False))
    db.execute("CREATE ROLE sink LOGIN; CREATE SCHEMA apiary AUTHORIZATION sink")

    started = time.monotonic()
    commands = [start_command(bench, host, cluster.dsn(db.dbname, "sink")) for host in hosts]
    wait_until_current(db, hosts)
    bench.figures(f"{len(hosts)} hosts of two versions start at once on an empty schema",
                  ("Until all are current", time.monotonic() - started, "s"))

    db.execute("VACUUM ANALYZE")
    seconds = max(20, bench.scaled(30))
    bench.figures("While no host writes", *cost_of(db, lambda: time.sleep(seconds)))

    def write():
        begun = time.monotonic()
        for number in range(seconds * len(hosts) // SECONDS_BETWEEN_COMMITS):
            due = begun + number * SECONDS_BETWEEN_COMMITS / len(hosts)
            time.sleep(max(0, due - time.monotonic()))
            hosts[number % len(hosts)].log_service()

    bench.figures(f"While each host commits every {SECONDS_BETWEEN_COMMITS} s", *cost_of(db, write))
    wait_until_current(db, hosts)
    copied = dict(db.rows("SELECT apiary_instance, count(*) FROM apiary.service_logs GROUP BY 1"))
    assert copied == {host.path.parent.name: host.value("SELECT count(*) FROM service_logs")
                      for host in hosts}

    backends = db.column(BACKENDS)
    state = db.value("SELECT sum(pg_total_relation_size(oid))::float8 FROM pg_class"
                     " WHERE relkind = 'r' AND relname LIKE 'apiary\\_%'")
    bench.figures(
        "For each host",
        ("Connections", len(backends) / len(hosts), ""),
        ("Private memory of its backend", sum(map(private_megabytes, backends)) / len(hosts), "MB"),
        ("Private memory of its command",
         sum(private_megabytes(command.pid) for command in commands) / len(hosts), "MB"),
        ("State", state / len(hosts) / 1024, "kB"),
        ("Failed passes", int(db.value(
            "SELECT sum(pass_errors_total) FROM apiary.apiary_sync_source")) / len(hosts), "", 0))
