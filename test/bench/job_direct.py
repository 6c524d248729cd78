"""The command in its direct way, where the server runs nothing of pgsink's."""

import contextlib
import statistics
import subprocess
import time

from harness import Relay

from .frame import Contestant, job
from .job_pass import TenChanges
from .loads import Loads, command_line
from .peers import GoMethod
from .timer import Timer, private_megabytes

LATENCY = 0.02


@job()
def direct_load(bench):
    loads = Loads(bench, bench.apiary().path)
    peaks = []

    def load(timer):
        loads.through_command_line(timer, "--direct")
        peaks.append(timer.megabytes)

    bench.race("First load over a connection", [Contestant("pgsink --direct", load)], [
        loads.copy_binary_contestants(target=1)[0],
        Contestant("the Go tool's method", loads.go_method, 4)])
    bench.figures("First load over a connection",
                  ("the command's peak private memory", max(peaks, default=0), "MB", 128))


@contextlib.contextmanager
def following(bench, path, dsn):
    """Runs `pgsink sync`. Yields it, and a function that waits for a pass and returns its rows."""
    command = command_line(bench.folder, path, dsn, interval="1h")
    with subprocess.Popen([*command("sync"), "--direct", "--migrate", "-v"], text=True,
                          stdout=subprocess.PIPE) as sync:
        def next_pass():
            for line in sync.stdout:
                assert "failed" not in line, line
                if " across " in line or "no changes" in line:
                    return int(line.split()[1]) if " across " in line else 0
            raise AssertionError("the command has ended")

        try:
            yield sync, next_pass
        finally:
            sync.terminate()


@job()
def direct_pass(bench):
    apiary = bench.apiary(writable=True)
    loads = Loads(bench, apiary.path)
    change = TenChanges(apiary)
    db, go_db = (bench.enter_context(loads.database()) for _ in range(2))
    db.execute("DROP EXTENSION pgsink CASCADE")
    command = command_line(bench.folder, apiary.path, db.dsn)
    subprocess.run([*command("backfill"), "--direct", "--migrate"], check=True,
                   stdout=subprocess.DEVNULL)
    go = GoMethod(go_db, apiary.path, loads.layout)
    go.run_pass()
    for target in db, go_db:
        target.execute("VACUUM ANALYZE")
    db.execute("CHECKPOINT")

    def change_ten_rows(next_pass, timer=contextlib.nullcontext()):
        """The time runs from the source's commit until the command has reported its own."""
        with apiary.transaction():
            change()
        with timer:
            while (rows := next_pass()) == 0:
                pass
        assert rows == 10, rows

    def warm_up(next_pass):
        next_pass()
        for _ in range(2):
            change_ten_rows(next_pass)
            time.sleep(0.5)

    with following(bench, apiary.path, db.dsn) as (sync, next_pass):
        warm_up(next_pass)
        bench.race("A follower's pass with 10 changed rows, over a connection",
                   [Contestant("pgsink --direct", lambda timer: change_ten_rows(next_pass, timer))],
                   [Contestant("the Go tool's method", go.run_pass, 30)])
        megabytes = private_megabytes(sync.pid)

    with Relay(loads.cluster, LATENCY) as relay:
        with following(bench, apiary.path, relay.dsn(db)) as (_, next_pass):
            warm_up(next_pass)
            trips, timers = [], [Timer() for _ in range(10)]
            for timer in timers:
                before = relay.round_trips
                change_ten_rows(next_pass, timer)
                trips.append(relay.round_trips - before)
                time.sleep(0.1)
    bench.figures(
        "The same through a relay that adds 20 ms",
        ("round trips, the most of 10 passes", max(trips), "", 4),
        ("commit to commit, median", statistics.median(t.seconds for t in timers) * 1000, "ms"),
        ("the follower's private memory", megabytes, "MB", 128))
    command = command_line(bench.folder, apiary.path, db.dsn)
    subprocess.run([*command("verify"), "--direct"], check=True, stdout=subprocess.DEVNULL)
