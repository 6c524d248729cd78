"""The application that owns a SQLite file, as a process of its own."""

import os
import subprocess

# PGSINK_SQLITE names another shell, such as that of a newer SQLite.
SHELL = os.environ.get("PGSINK_SQLITE", "sqlite3")


class Owner:
    """The sqlite3 shell, which runs what it is sent while the test goes on."""

    def __init__(self, path, setup=""):
        self._path = path
        self._setup = "PRAGMA synchronous = OFF;" + setup
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self._process = subprocess.Popen([SHELL, "-bail", self._path], text=True,
                                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.send(self._setup)

    def send(self, script):
        self._process.stdin.write(script + "\n;\n")
        self._process.stdin.flush()

    def value(self, expression="0"):
        """Waits until all that was sent has run."""
        self.send(f"SELECT 'answer', ({expression})")
        for line in self._process.stdout:
            if line.startswith("answer|"):
                return line.strip().removeprefix("answer|")
        raise AssertionError("a statement of the owner has failed")

    def run(self, script):
        self.send(script)
        self.value()

    def may_lose_commits(self):
        """Older releases write frames without checksums after a rollback to a savepoint, and stop
        there when they recover from a crash."""
        return [int(part) for part in self.value("sqlite_version()").split(".")] < [3, 50, 2]

    def stop(self):
        self._process.communicate()
        assert self._process.returncode == 0, "a statement of the owner has failed"

    def kill(self):
        self._process.kill()
        self._process.communicate()
