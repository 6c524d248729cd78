"""What every job uses: its workload, its cluster, and races between contestants."""

import contextlib
import hashlib
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import workload
from harness import Cluster, shared_folder

from .timer import Timer

# The same for every contestant. Room enough that no checkpoint lands in one's run by chance.
SETTINGS = {"fsync": "on", "shared_buffers": "512MB", "max_wal_size": "16GB",
            "checkpoint_timeout": "1h"}
CACHE = Path(tempfile.gettempdir()) / f"pgsink-bench-cache-{os.getuid()}"
JOBS = {}


def job(workloads=("wide", "narrow"), by_default=True):
    """Registers `function(bench)`, which runs once on each workload, or once if there are none."""
    def register(function):
        JOBS[function.__name__] = Job(function, workloads, by_default)
        return function

    return register


@dataclass
class Job:
    run: Callable
    workloads: tuple
    by_default: bool


@dataclass
class Contestant:
    """`run(timer)` sets up, does the work inside `with timer:`, and asserts that it is right."""

    name: str
    run: Callable
    target: float = None  # of a peer: how many times as fast as it we mean to be
    installed: bool = True


class Bench(contextlib.ExitStack):
    """One job on one workload. Whatever it hands out is removed when the job ends."""

    def __init__(self, options, shape_name, report):
        super().__init__()
        self.options = options
        self.shape_name = shape_name
        self.shape = workload.SHAPES.get(shape_name)
        self._report = report
        self.folder = shared_folder()
        self.callback(shutil.rmtree, self.folder)

    def scaled(self, count):
        return max(1, round(count * self.options.scale))

    def cluster(self, settings=None, **options):
        return self.enter_context(Cluster({**SETTINGS, **(settings or {})}, **options))

    def apiary(self, writable=False, times=1):
        """The workload's Apiary, running. Only a `writable` one, a private copy, may be changed."""
        path = self._cached_history(self.scaled(self.shape.tasks * times))
        if writable:
            path = shutil.copyfile(path, Path(tempfile.mkdtemp(dir=self.folder)) / "apiary.db")
            path.parent.chmod(0o755)
        return self.enter_context(workload.Apiary(path, shape=self.shape))

    def _cached_history(self, tasks):
        sources = sorted(Path(workload.__file__).parent.glob("*.*"))
        generator = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:8]
        path = CACHE / f"{self.shape_name}-{tasks}-{generator}.db"
        if not path.exists():
            print(f"Generating {path}, which later runs use again.", flush=True)
            CACHE.mkdir(mode=0o755, exist_ok=True)
            partial = self.folder / "history.db"
            with workload.Apiary(partial, shape=self.shape) as apiary:
                apiary.execute("PRAGMA journal_mode = OFF")
                apiary.execute("PRAGMA cache_size = -500000")
                apiary.history(tasks)
                apiary.execute("PRAGMA journal_mode = WAL")
            for stale in CACHE.glob(f"{self.shape_name}-{tasks}-*"):
                stale.unlink()
            shutil.move(partial, path)
        return path

    def race(self, title, ours, peers, before_round=lambda: None, headline=False):
        """Runs every contestant once a round, in alternating order, and reports the medians."""
        wanted = [one for one in [*ours, *peers] if self._is_wanted(one)]
        entrants = [one for one in wanted if one.installed]
        timers = {one.name: [] for one in wanted}
        for number in range(self.options.runs):
            before_round()
            for one in entrants[::-1] if number % 2 else entrants:
                time.sleep(0.2)  # the backend of the contestant before may still be exiting
                timers[one.name].append(Timer())
                one.run(timers[one.name][-1])
        self._report({
            "title": title, "workload": self.shape_name, "headline": headline,
            "ours": [_summary(one, timers[one.name]) for one in ours if one in wanted],
            "peers": [_summary(one, timers[one.name]) for one in peers if one in wanted]})

    def figures(self, title, *figures):
        """Reports what is no race. A figure is (name, value, unit), and may end in a limit."""
        self._report({"title": title, "workload": self.shape_name, "figures": [
            dict(zip(("name", "value", "unit", "limit"), figure)) for figure in figures]})

    def _is_wanted(self, contestant):
        words = self.options.only
        return not words or any(word in contestant.name for word in words)


def _summary(contestant, timers):
    seconds = [timer.seconds for timer in timers]
    return {"name": contestant.name, "target": contestant.target, "runs": seconds,
            "seconds": statistics.median(seconds) if seconds else None,
            "megabytes": max((timer.megabytes for timer in timers), default=0)}
