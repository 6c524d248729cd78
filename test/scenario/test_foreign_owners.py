"""Whatever the file's owner does during a foreign scan, the query is right or fails cleanly."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys

from foreign import Foreign

ROWS = 20_000
TABLE = f"""CREATE TABLE t(id INTEGER PRIMARY KEY, n INT, v TEXT);
    WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS})
    INSERT INTO t SELECT i, 1, printf('%.100c', 'x') FROM n"""


def test_an_owner_that_connects_for_each_request_fails_no_scan(db, sqlite):
    sqlite.execute(TABLE)
    Foreign(db, sqlite.path).import_all()
    db.execute("BEGIN; DECLARE c CURSOR FOR SELECT n FROM t")
    total = 0
    while rows := db.column("FETCH 2000 c"):
        total += sum(rows)
        sqlite.execute("UPDATE t SET n = n + 1")
    db.execute("COMMIT")
    assert total == ROWS
    assert db.value("SELECT sum(n) FROM t") == 11 * ROWS


def test_a_file_that_is_replaced_midway_is_read_to_its_end(db, sqlite, folder):
    sqlite.execute(f"PRAGMA journal_mode = DELETE; {TABLE}")
    Foreign(db, sqlite.path).import_all()
    successor = type(sqlite)(shutil.copyfile(sqlite.path, folder / "next.db"))
    successor.execute("PRAGMA journal_mode = DELETE; UPDATE t SET n = 2")
    db.execute("BEGIN; DECLARE c CURSOR FOR SELECT n FROM t UNION ALL SELECT n FROM t; FETCH c")
    os.rename(successor.path, sqlite.path)
    assert db.column("FETCH ALL c") == [1] * (2 * ROWS - 1)
    assert db.value("SELECT sum(n) FROM t") == 2 * ROWS


def test_a_killed_owner_and_a_truncated_shm_crash_nothing(db, sqlite):
    script = ("import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.executescript(sys.argv[2]);"
              " print(flush=True); sys.stdin.read()")
    with subprocess.Popen([sys.executable, "-c", script, sqlite.path, TABLE],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        Foreign(db, sqlite.path).import_all()
        db.execute("BEGIN; DECLARE c CURSOR FOR SELECT id, v FROM t; FETCH c")
        owner.send_signal(signal.SIGKILL)
    os.truncate(f"{sqlite.path}-shm", 0)
    assert [row[0] for row in db.rows("FETCH ALL c")] == list(range(2, ROWS + 1))
    assert db.value("SELECT count(v) FROM t") == ROWS


def test_a_session_that_has_used_up_its_descriptors_can_still_read_files(new_cluster, folder):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    try:
        db = new_cluster().connect()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    db.execute("CREATE EXTENSION pgsink")
    for i in range(12):
        with sqlite3.connect(folder / f"{i}.db") as connection:
            connection.executescript("CREATE TABLE t(n INT); INSERT INTO t VALUES (1)")
        connection.close()
        db.create_server(f"s{i}", kind="sqlite", database=folder / f"{i}.db")
        db.execute(f"CREATE FOREIGN TABLE f{i} (n int) SERVER s{i} OPTIONS (table 't')")
    db.execute("; ".join(f"CREATE TABLE local{i} AS SELECT 1 AS n" for i in range(220)))
    every_file = " UNION ALL ".join(f"TABLE f{i}" for i in range(12))
    assert db.column(every_file) == [1] * 12
