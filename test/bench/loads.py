"""First loads of one source by each contestant, each into a database of its own."""

import contextlib
import functools
import json
import subprocess
import time

from harness.installation import BUILD

from .checks import Totals
from .frame import Contestant
from .layout import read_layout
from .peers import CopyBinary, GoMethod, Pgloader, SqliteFdw

SYNC = "SELECT pgsink_sync('apiary')"


class Loads:
    """`options` are the server's. Each contestant is a method that takes a timer.

    With `indexes="source"`, the peers build the same indexes as pgsink, after their rows.
    """

    def __init__(self, bench, path, settings=None, indexes="none", **options):
        config = options.get("config", {})
        options["config"] = config | {"defaults": config.get("defaults", {}) | {"indexes": indexes}}
        self.cluster = bench.cluster(settings, tcp=Pgloader.installed)
        self.path = path
        self._folder = bench.folder
        self._options = options
        self.kind = options.get("kind", "apiary")
        self._totals = Totals(path, self.kind, options.get("config"))
        with self.database() as db:
            db.execute("SELECT pgsink_migrate('apiary')" if indexes == "none" else SYNC)
            self.layout = read_layout(db)

    @contextlib.contextmanager
    def database(self):
        with self.cluster.database() as db:
            db.create_server("apiary", database=self.path, **self._options)
            yield db

    @contextlib.contextmanager
    def _checked(self, rows_only=False):
        with self.database() as db:
            db.execute("CHECKPOINT")
            yield db
            self._totals.check(db, rows_only=rows_only)

    def through_sql(self, timer, prepare=lambda: None):
        with self._checked() as db:
            prepare()
            with timer.watch(db.pid):
                db.execute(SYNC)

    def through_command_line(self, timer, *flags):
        with self._checked() as db:
            db.execute("DROP SERVER apiary")
            backfill = command_line(self._folder, self.path, db.dsn)("backfill")
            with timer, subprocess.Popen([*backfill, "--migrate", *flags],
                                         stdout=subprocess.DEVNULL) as process:
                timer.watch(process.pid)
            assert process.returncode == 0

    def through_follower(self, timer):
        with self._checked() as db:
            with timer:
                follow_until_current(db, timer)
            db.execute("SELECT pgsink_pause('apiary')")

    @functools.cached_property
    def _converted_rows(self):
        with self.database() as db:
            db.execute(SYNC)
            return CopyBinary(db, self.layout)

    def copy_binary_contestants(self, target):
        def load(timer, key_first):
            rows = self._converted_rows
            with self._checked() as db, timer:
                rows.load(db, key_first)

        return [Contestant(f"COPY BINARY, lz4, key {order}",
                           functools.partial(load, key_first=order == "first"), target)
                for order in ("last", "first")]

    def sqlite_fdw(self, timer):
        with self._checked() as db:
            peer = SqliteFdw(db, self.path, self.layout)
            with timer:
                peer.load()

    def pgloader(self, timer):
        with self._checked(rows_only=True) as db, timer:
            Pgloader.load(db, self.path, self.layout, self._folder)

    def go_method(self, timer):
        with self._checked(rows_only=True) as db:
            GoMethod(db, self.path, self.layout).run_pass(timer)


def command_line(folder, path, dsn, **sync):
    """Writes a pgsink.yaml. Returns a function that gives the words which start a command on it."""
    config = folder / "pgsink.yaml"
    config.write_text(json.dumps({
        "source": {"dsn": str(path), "instance": "apiary"}, "target": {"dsn": dsn}, "sync": sync,
        "defaults": {"indexes": "none"}}))
    return lambda command: [BUILD / "pgsink", command, "-c", config]


def follow_until_current(db, timer=None):
    """Returns the follower's pid once its own first pass is over."""
    before = db.value("SELECT last_pass_at FROM pgsink_status")
    db.execute("SELECT pgsink_follow('apiary')")
    while True:
        (status,) = db.records("SELECT pid, last_pass_at, last_error FROM pgsink_status")
        assert not status.last_error, status.last_error
        if status.last_pass_at != before:
            return status.pid
        if timer:
            timer.watch(status.pid)
        time.sleep(0.03)
