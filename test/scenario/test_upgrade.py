"""What release 1.0 stored opens whole, before and after ALTER EXTENSION pgsink UPDATE.

Release 1.0 is built from git's history, once, under the build folder.
"""

import fcntl
import os
import shutil
import subprocess

import pytest

from capture import Capture
from following import catches_up, status, wait_for_state
from harness import REPOSITORY, wait_until
from harness.installation import BUILD, pg_config
from private_postgres import private_postgres
from replica import Replica

FILE = """
    CREATE TABLE numbered (id INTEGER PRIMARY KEY, amount INTEGER, at DATETIME, doc JSON);
    CREATE TABLE named (name TEXT PRIMARY KEY, v) WITHOUT ROWID;
    CREATE TABLE keyless (line TEXT);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6000)
      INSERT INTO numbered SELECT i, i * 3, '2024-03-01 12:00:00', '{"a": 1}' FROM n;
    INSERT INTO named SELECT 'name ' || id, amount FROM numbered LIMIT 500;
    INSERT INTO keyless SELECT name FROM named;
    INSERT INTO numbered (id, amount, at) VALUES (-1, 'refused', NULL), (-2, 0, 'repaired')"""
TABLES = """CREATE TABLE t (id int PRIMARY KEY, v text);
    INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 500) i"""
COLUMNS_OF_OLD_QUARANTINE = 10
DEFINITIONS = """
    SELECT pg_describe_object(classid, objid, 0), pg_get_function_arguments(p.oid),
           pg_get_function_result(p.oid), p.prosrc, pg_get_viewdef(c.oid), c.relacl::text
    FROM pg_depend LEFT JOIN pg_proc p ON p.oid = objid LEFT JOIN pg_class c ON c.oid = objid
    WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pgsink') AND deptype = 'e'
    ORDER BY 1"""


@pytest.fixture
def old_release():
    if not (REPOSITORY / ".git").exists():
        pytest.skip("release 1.0 is built from git")
    with open(BUILD / "release-1.0.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "release-1.0"], cwd=REPOSITORY,
                       check=True)
    return BUILD / "release-1.0"


@pytest.fixture
def install(source, tmp_path, monkeypatch):
    """Puts the library and scripts of a built tree in place, as a package manager does."""
    root = private_postgres(tmp_path, monkeypatch)

    def replace(files, folder):
        for file in files:
            installed = root / folder.lstrip("/") / file.name
            installed.unlink(missing_ok=True)
            shutil.copyfile(file, installed)

    def install(tree):
        replace([tree / "pgsink.so"], pg_config("pkglibdir"))
        replace([tree / "pgsink.control", *tree.glob("sql/pgsink--*.sql")],
                pg_config("sharedir") + "/extension")

    return install


class Warehouse:
    """A followed server of each kind, and a second Apiary instance that only calls keep current."""

    def __init__(self, cluster, apiary, sqlite, source):
        self.cluster, self.apiary, self.sqlite, self.source = cluster, apiary, sqlite, source
        self.db = cluster.connect()
        self.db.execute("CREATE EXTENSION pgsink")
        sqlite.execute(FILE)
        self.followed = [Replica(self.db, apiary.path),
                         Replica(self.db, sqlite.path, "copy", kind="sqlite", interval="100ms")]
        self.scheduled = Replica(self.db, apiary.path, "scheduled", schema="apiary")
        self.replicas = [*self.followed, self.scheduled]
        self.followed[0].alter(interval="100ms")
        self.capture = Capture(self.db, source).start(TABLES)
        self.scheduled.sync()
        for server in *self.followed, self.capture:
            server.call("follow")
        for replica in self.followed:
            wait_until(lambda: status(replica).last_pass_at)
        self.round = 0

    def reconnect(self):
        self.db = self.capture.db = self.cluster.connect()
        for replica in self.replicas:
            replica.use(self.db)

    def change_sources(self):
        self.round += 1
        self.apiary.random_writes(30)
        self.apiary.backfill_cost(self.apiary.finished[self.round])
        self.sqlite.execute(f"""
            UPDATE numbered SET amount = -1 WHERE id = {self.round};
            DELETE FROM numbered WHERE id = {100 + self.round};
            DELETE FROM named WHERE name = 'name {self.round}';
            INSERT INTO keyless VALUES ('round {self.round}')""")
        self.source.execute(f"UPDATE t SET v = 'changed' WHERE id = {self.round};"
                            f" DELETE FROM t WHERE id = {100 + self.round};"
                            f" INSERT INTO t VALUES (-{self.round}, 'new')")

    def catch_up(self):
        """Returns once every server has made a pass, and every target is exact."""
        started = self.db.value("SELECT clock_timestamp()")
        self.scheduled.sync()
        self.scheduled.check()
        for replica in self.replicas:
            wait_until(lambda: self.db.value("SELECT clock_timestamp() - lag > %s FROM"
                                             " pgsink_status WHERE server = %s",
                                             started, replica.name))
            wait_until(lambda: not replica.oracle.problems())
        self.capture.await_state("following")
        self.capture.converge()
        assert self.db.column("SELECT DISTINCT pass_errors_total FROM pgsink_status") == [0]

    def contents(self):
        """Each row's version, the quarantine's entries, and the counters."""
        return ([replica.row_versions() for replica in self.replicas],
                [[entry[:COLUMNS_OF_OLD_QUARANTINE] for entry in replica.quarantine()]
                 for replica in self.replicas],
                self.db.rows("SELECT ctid::text, xmin::text FROM up.t ORDER BY id"),
                self.db.rows("SELECT server, rows_written_total, rows_quarantined_total"
                             " FROM pgsink_status"),
                self.db.rows("SELECT server, table_name, rows_total, rows_refused, rows_repaired"
                             " FROM pgsink_table_status"))


def test_followers_of_all_kinds_carry_on(old_release, install, new_cluster, apiary, sqlite, source):
    install(old_release)
    cluster = new_cluster({"shared_preload_libraries": "pgsink"})
    warehouse = Warehouse(cluster, apiary, sqlite, source)
    warehouse.change_sources()
    warehouse.catch_up()
    warehouse.db.execute("CREATE VIEW dashboard AS SELECT server, state FROM pgsink_status;"
                         " CREATE SCHEMA live; IMPORT FOREIGN SCHEMA main LIMIT TO (named)"
                         " FROM SERVER copy INTO live")
    slots = warehouse.capture.made_on_source()

    def swap_the_library():
        install(REPOSITORY)
        cluster.restart()
        warehouse.reconnect()
        assert warehouse.db.value(
            "SELECT extversion FROM pg_extension WHERE extname = 'pgsink'") == "1.0"

    def update_the_extension():
        warehouse.db.execute("ALTER EXTENSION pgsink UPDATE")

    for step in swap_the_library, update_the_extension:
        before = warehouse.contents()
        step()
        assert warehouse.contents() == before
        warehouse.catch_up()
        assert warehouse.contents() == before

        warehouse.change_sources()
        warehouse.catch_up()
        db = warehouse.db
        assert dict(db.rows("TABLE dashboard")) == {
            "apiary": "following", "copy": "following", "scheduled": "idle", "up": "following"}
        assert db.value("SELECT pgsink_metrics()").count("\npgsink_up{") == 4
        assert db.rows("SELECT * FROM pgsink_doctor() WHERE severity = 'error'") == []
        assert db.column("SELECT server FROM apiary.apiary_fleet WHERE lag < '1 min'"
                         " ORDER BY 1") == ["apiary", "scheduled"]
        assert db.rows("TABLE live.named EXCEPT TABLE copy.named") == []
        assert warehouse.capture.made_on_source() == slots

    assert warehouse.db.column("SELECT DISTINCT last_error_at FROM pgsink_status") == [None]
    with cluster.database() as fresh:
        assert warehouse.db.rows(DEFINITIONS) == fresh.rows(DEFINITIONS)
    assert not cluster.crashes()


def test_old_columns_keep_their_types_and_get_the_right_times(
        old_release, install, new_cluster, sqlite):
    install(old_release)
    cluster = new_cluster()
    db = cluster.connect()
    db.execute("CREATE EXTENSION pgsink")
    sqlite.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, n NUMBER, u UUID, at DATETIME, i INTEGER, j INTEGER);
        INSERT INTO t VALUES (1, 9, x'0a0b0c0d00004000800000000000000f', 1709294400000, 1, 1),
          (2, 10.5, NULL, 45792000000, 2, 2), (3, 1, NULL, NULL, 2.25, 3),
          (NULL, 1, 1, NULL, 4, 4)""")
    replica = Replica(db, sqlite.path, "copy", kind="sqlite")
    assert replica.sync() == 2
    install(REPOSITORY)
    replica.use(db := cluster.connect())
    types = ("SELECT attname, atttypid::regtype::text FROM pg_attribute"
             " WHERE attrelid = 'copy.t'::regclass AND attnum > 0")
    before = dict(db.rows(types))
    replica.sync()
    assert dict(db.rows(types)) == {**before, "pgsink_rowid": "bigint"}
    assert db.rows("SELECT id, n, extract(year FROM at) FROM copy.t ORDER BY id") == [
        (1, "9", 2024), (2, "10.5", 1971), (None, "1", None)]
    assert any("ALTER \"i\" TYPE numeric" in row.hint for row in replica.findings("warning"))
    sqlite.execute("UPDATE t SET j = 0.5 WHERE id = 1")
    assert replica.sync() == 1 and dict(db.rows(types))["j"] == "numeric"


def test_changes_made_during_the_swap_arrive_and_the_old_release_then_refuses(
        old_release, install, new_cluster, apiary, sqlite, source):
    install(old_release)
    cluster = new_cluster({"shared_preload_libraries": "pgsink"})
    warehouse = Warehouse(cluster, apiary, sqlite, source)
    warehouse.catch_up()
    copy = warehouse.followed[1]
    with copy.rewrites(2):
        cluster.stop()
        warehouse.change_sources()
        install(REPOSITORY)
        cluster.start()
        warehouse.reconnect()
        wait_for_state(copy, "following")
        warehouse.catch_up()
    catches_up(warehouse.followed[0])

    install(old_release)
    cluster.restart()
    warehouse.reconnect()
    for server in *warehouse.replicas, warehouse.capture:
        assert "a newer pgsink" in server.error().message


def test_a_capture_follows_the_ddl_that_stopped_the_old_release(
        old_release, install, new_cluster, source):
    install(old_release)
    cluster = new_cluster()
    capture = Capture(cluster.connect(), source)
    capture.db.execute("CREATE EXTENSION pgsink")
    capture.start(TABLES + """; ALTER TABLE t ADD secret text, ADD old text, ADD n varchar(1);
        CREATE TABLE keyless AS SELECT id % 3 AS id FROM t; CREATE TABLE gone (id int PRIMARY KEY);
        ALTER TABLE keyless REPLICA IDENTITY FULL""",
                  {"t": {"exclude_columns": ["secret"]}, "keyless": {}, "gone": {}})
    capture.db.execute("UPDATE up.t SET v = 'only a comparison would undo this' WHERE id = 1")
    source.execute("UPDATE t SET secret = 'hidden', old = 'kept' WHERE id = 2")
    source.execute("""ALTER TABLE t RENAME v TO w; ALTER TABLE t RENAME secret TO token;
        ALTER TABLE t DROP old, ALTER n TYPE varchar(9); ALTER TABLE keyless RENAME id TO n;
        DROP TABLE gone; INSERT INTO t VALUES (0, 'new', 'hidden', 'longer');
        DELETE FROM keyless WHERE n = 1""")
    assert capture.error()
    slots = capture.made_on_source()

    install(REPOSITORY)
    cluster.restart()
    capture.db = cluster.connect()
    capture.after(table="keyless", columns="n")
    capture.after("UPDATE t SET n = 'again' WHERE id = 3", table="t WHERE id <> 1",
                  columns="id, w, n")
    assert capture.differences() == [("t", 0, 1, 0)]
    assert capture.rows("t WHERE id = 2", "old") == ["(kept)"]
    assert "hidden" not in capture.db.dump()
    assert capture.made_on_source() == slots
