"""One throwaway cluster in a temporary folder."""

import contextlib
import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import psycopg

from .installation import SERVER_USER, as_user, shared_folder, staged_bindir
from .session import Session
from .waiting import wait_until

QUICK_SETTINGS = {"fsync": "off", "shared_buffers": "32MB", "max_worker_processes": 16}
CRASH = re.compile(r"^.*(?:terminated by signal|PANIC:|TRAP:|any other active server).*$", re.M)


class Cluster:
    """Runs from construction until `destroy`, or to the end of a `with` block.

    It trusts every connection on its Unix socket, whose folder only its own OS user (and root) can
    enter. With `tcp` it also listens on a free port of 127.0.0.1. The superuser is `postgres`.
    `environment` adds variables to the server's. With `primary` it is that cluster's hot standby.
    `bindir` names the programs of another PostgreSQL, which lacks the extension.
    """

    def __init__(self, settings=None, tcp=False, environment=None, primary=None, bindir=None):
        self._bindir = Path(bindir) if bindir else staged_bindir()
        self.folder = shared_folder(owner=SERVER_USER)
        self.data = self.folder / "data"
        self.host = str(self.data)
        self.port = _free_port() if tcp else 5432
        self._log = self.folder / "server.log"
        self._environment = {**_clean_environment(), **(environment or {})}
        self._postmaster = None
        self._serial = itertools.count(1)
        try:
            self._copy(primary) if primary else self._initialize()
            self.configure({
                "port": self.port,
                "listen_addresses": "127.0.0.1" if tcp else "",
                "unix_socket_directories": self.host,
                "timezone": "UTC",
                **QUICK_SETTINGS,
                **(settings or {}),
            })
            self.start()
        except BaseException:
            self.destroy()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.destroy()

    def _initialize(self):
        subprocess.run(
            [self.program("initdb"), "--no-sync", "--auth=trust", "--username=postgres",
             "--encoding=UTF8", "--locale=C.UTF-8", self.data],
            check=True, stdout=subprocess.DEVNULL, **self._as_server())

    def _copy(self, primary):
        subprocess.run(
            [self.program("pg_basebackup"), "--no-sync", "--checkpoint=fast", "--dbname",
             primary.dsn(), "--write-recovery-conf", "--pgdata", self.data],
            check=True, **self._as_server())
        for socket_lock in self.data.glob(".s.PGSQL.*"):
            socket_lock.unlink()

    def _as_server(self):
        return {"cwd": self.folder, "env": self._environment, **as_user(SERVER_USER)}

    def configure(self, settings):
        """Takes effect at the next start or reload."""
        with open(self.data / "postgresql.conf", "a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def start(self):
        with open(self._log, "a") as log:
            self._postmaster = subprocess.Popen(
                [self.program("postgres"), "-D", self.data],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True,
                **self._as_server())
        self.wait_until_ready()

    def wait_until_ready(self):
        def ready():
            if self._postmaster.poll() is not None:
                raise RuntimeError(f"the server stopped:\n{self.log()}")
            return psycopg.pq.PGconn.ping(self.dsn().encode()) == psycopg.pq.Ping.OK

        wait_until(ready, timeout=120)

    def stop(self, how=signal.SIGINT):
        if self._postmaster:
            self._postmaster.send_signal(how)
            self._postmaster.wait(timeout=120)

    def restart(self, settings=None):
        self.stop()
        self.configure(settings or {})
        self.start()

    def kill(self):
        """kill -9 of the postmaster and all its children. `start` then recovers."""
        self._postmaster.send_signal(signal.SIGSTOP)  # so that it forks no more
        children = psutil.Process(self._postmaster.pid).children()
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
        self.stop(signal.SIGKILL)
        wait_until(lambda: not any(map(_is_alive, children)))

    def kill_backend(self, pid):
        """kill -9 of one backend or worker. Returns when the cluster has recovered."""
        restarts = self.log().count("reinitializing")
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: self.log().count("reinitializing") > restarts)
        self.wait_until_ready()

    def destroy(self):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder, ignore_errors=True)

    def log(self, start=0):
        """The server's log from byte `start`, which an earlier `log_size` gave."""
        with open(self._log, "rb") as file:
            file.seek(start)
            return file.read().decode(errors="replace")

    def log_size(self):
        return self._log.stat().st_size

    def crashes(self, start=0):
        return CRASH.findall(self.log(start))

    def dsn(self, dbname="postgres", user="postgres"):
        return psycopg.conninfo.make_conninfo(
            host=self.host, port=self.port, dbname=dbname, user=user)

    def connect(self, dbname="postgres", user="postgres"):
        return Session(self, dbname, user)

    def unique_name(self, stem):
        return f"{stem}_{next(self._serial)}"

    @contextlib.contextmanager
    def database(self, options="", extension=True):
        """A superuser's session in a new database, which is dropped afterwards."""
        name = self.unique_name("test")
        with self.connect() as admin:
            admin.execute(f"CREATE DATABASE {name} {options}")
        try:
            with self.connect(name) as session:
                if extension:
                    session.execute("CREATE EXTENSION pgsink")
                yield session
        finally:
            self.wait_until_ready()
            with self.connect() as admin:
                admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")

    def program(self, name):
        """The path of psql, pg_dump and the like, in the server's version."""
        return self._bindir / name


def _clean_environment():
    """The user's own PGDATA, PGPORT and the like must not reach a throwaway server."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PG")}


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
