"""Apiary as a process of its own."""

import subprocess
import sys
from pathlib import Path


class LiveWriter:
    """Writes to `path` from construction until `stop`. Options are those of `python3 -m workload`.

    It has committed once when the constructor returns. Any error it meets, a busy or read-only
    database included, is raised by `stop`.
    """

    def __init__(self, path, rate=100, tasks=0, **options):
        arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        self._process = subprocess.Popen(
            [sys.executable, "-m", "workload", Path(path).resolve(), f"--rate={rate}",
             f"--tasks={tasks}", *arguments],
            cwd=Path(__file__).parents[1], text=True, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE)
        self.commits = 0
        if not self._process.stdout.readline():
            self.stop()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        """A clean exit, after which `commits` is known."""
        if self._process.returncode is not None:
            return
        self._process.terminate()
        output, errors = self._process.communicate()
        if self._process.returncode:
            raise RuntimeError(f"the writer failed:\n{errors}")
        self.commits = int(output)

    def kill(self):
        """Leaves the -wal and -shm files behind."""
        self._process.kill()
        self._process.communicate()
