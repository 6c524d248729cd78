"""Fixtures for all scenario tests."""

import contextlib
import os
import shutil
import signal
import sqlite3

import pytest

from command import Command
from capture import SOURCE_SETTINGS, Capture, source_database
from harness import Cluster, shared_folder
from replica import Replica
from workload import Apiary


def pytest_configure():
    # Ending a run as Ctrl-C does leaves no cluster behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_stores") and "PGSINK_STORE" not in os.environ:
        metafunc.parametrize("store", ["server", "remote"], indirect=True)


def pytest_collection_modifyitems(items):
    """A property test tries only its first seed in the second store."""
    def is_left_out(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return parameters.get("store") == "remote" and parameters.get("seed", 0) > 0

    items[:] = [item for item in items if not is_left_out(item)]


@pytest.fixture(autouse=True)
def store(request, monkeypatch):
    """Who runs a Replica's functions: the server, or with "remote" the command's own engine."""
    chosen = getattr(request, "param", os.environ.get("PGSINK_STORE", "server"))
    if chosen == "remote" and (marker := request.node.get_closest_marker("server_store")):
        pytest.skip(marker.args[0])
    monkeypatch.setattr(Replica, "store", chosen)
    return chosen


@pytest.fixture(scope="session")
def shared_cluster():
    # A session time zone far from UTC shows up any conversion that depends on it.
    with Cluster({"timezone": "Asia/Kathmandu"}) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def expendable_cluster():
    """A module's own, for tests that may crash it."""
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """The cluster that tests share. A test fails if it crashes; its log is shown on failure."""
    start = shared_cluster.log_size()
    yield shared_cluster
    print(shared_cluster.log(start)[-4000:])
    assert not shared_cluster.crashes(start)


@pytest.fixture
def db(cluster):
    """A superuser's session in a fresh database that has the extension."""
    with cluster.database() as session:
        yield session


@pytest.fixture
def new_cluster():
    """Starts private clusters, for a test that crashes, restarts or configures one."""
    with contextlib.ExitStack() as stack:
        def start(*arguments, **options):
            cluster = stack.enter_context(Cluster(*arguments, **options))
            stack.callback(lambda: print(cluster.log()[-4000:]))
            return cluster

        yield start


@pytest.fixture
def cron_db(new_cluster):
    """A superuser's session in a private cluster that has pgsink and pg_cron."""
    cluster = new_cluster()
    if not cluster.connect().rows("SELECT FROM pg_available_extensions WHERE name = 'pg_cron'"):
        pytest.skip("this PostgreSQL has no pg_cron")
    cluster.restart({"shared_preload_libraries": "pg_cron", "cron.use_background_workers": "on"})
    db = cluster.connect()
    db.execute("CREATE EXTENSION pgsink; CREATE EXTENSION pg_cron")
    return db


@pytest.fixture
def new_role(db):
    """Creates a role that can log in, and returns its name: `new_role("IN ROLE pg_monitor")`."""
    def create(options=""):
        name = db.cluster.unique_name("role")
        db.execute(f"CREATE ROLE {name} LOGIN {options}")
        return name

    return create


@pytest.fixture
def folder():
    """An empty folder that the server can read, which pytest's `tmp_path` is not."""
    path = shared_folder()
    yield path
    shutil.rmtree(path)


class SqliteFile:
    """A file in WAL mode that nobody has open between calls."""

    def __init__(self, path):
        self.path = path
        self.execute("PRAGMA journal_mode = WAL")

    def connect(self):
        return contextlib.closing(sqlite3.connect(self.path, isolation_level=None))

    def execute(self, script, *parameters):
        """Runs several statements, or one with `?` parameters."""
        with self.connect() as connection:
            connection.execute("PRAGMA synchronous = OFF")
            if parameters:
                connection.execute(script, parameters)
            else:
                connection.executescript(script)


@pytest.fixture
def sqlite(folder):
    """An empty SQLite file: `sqlite.execute("CREATE TABLE ...")`, `sqlite.path`."""
    return SqliteFile(folder / "source.db")


@pytest.fixture
def apiary(folder):
    """The newest Apiary, running, with a short history."""
    with Apiary(folder / "apiary.db") as running:
        yield running.history()


@pytest.fixture
def replica(db, apiary):
    """The server `apiary`, before its first pass."""
    return Replica(db, apiary.path)


@pytest.fixture
def loaded(replica):
    """The server `apiary`, after its first pass."""
    replica.sync()
    return replica


@pytest.fixture
def mirror(db, sqlite):
    """The server `copy`, of kind sqlite, on the `sqlite` fixture's file."""
    return Replica(db, sqlite.path, "copy", kind="sqlite")


@pytest.fixture
def step(apiary):
    """A step that had finished before the first pass, and is not among the newest."""
    return apiary.finished[4]


@pytest.fixture
def cli(db, apiary, folder):
    """The pgsink command, with a pgsink.yaml that leads from `apiary` to `db` as instance prod."""
    with contextlib.closing(Command(db, folder)) as command:
        yield command


@pytest.fixture(params=["in the server", "direct"])
def either(request, cli):
    """The command, once in each way."""
    cli.flags = ["--direct"] if request.param == "direct" else []
    return cli


@pytest.fixture(scope="session")
def source_cluster():
    with Cluster(SOURCE_SETTINGS, tcp=True) as cluster:
        yield cluster


@pytest.fixture
def source(source_cluster):
    """A superuser's session in a fresh database of another cluster, which can be captured."""
    with source_database(source_cluster) as session:
        yield session


@pytest.fixture
def capture(db, source):
    """What will be the server `up`, of kind postgres, once it is created or started."""
    return Capture(db, source)
