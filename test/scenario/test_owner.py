"""The application that owns the source cannot tell that pgsink is there.

PGSINK_WRITES sets how many writes each owner makes.
"""

import os
import shutil
import sqlite3
import time

import pytest

from following import catches_up, follow
from owner import Owner

WRITES = int(os.environ.get("PGSINK_WRITES", 100))
PAUSE = 0.01
WRITE = "UPDATE t SET v = hex(randomblob(100)) WHERE id = abs(random()) % 10000 + 1"


@pytest.fixture
def filled(sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);"
                   " WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 10000)"
                   " INSERT INTO t SELECT i, hex(randomblob(100)) FROM n")
    return sqlite


def write_without_patience(path, script):
    """One connection, which fails if it meets any lock."""
    connection = sqlite3.connect(path, timeout=0, isolation_level=None)
    connection.executescript(f"PRAGMA synchronous = OFF; {script}")
    connection.close()


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_an_owner_without_a_busy_timeout_never_fails(mirror, filled, journal):
    with Owner(filled.path, f"PRAGMA journal_mode = {journal}") as owner:
        owner.value()
        mirror.call("follow")
        for number in range(WRITES):
            owner.run(WRITE)
            if number % 10 == 9:
                mirror.sync()
            time.sleep(PAUSE)
        catches_up(mirror)


@pytest.mark.parametrize("scripts", [
    [WRITE], [f"PRAGMA locking_mode = EXCLUSIVE; {WRITE}"],
    [f"PRAGMA journal_mode = {mode}; {WRITE}" for mode in ("DELETE", "WAL")]],
    ids=["plain", "exclusive", "switching"])
def test_an_owner_that_connects_for_each_write_never_fails_and_leaves_no_wal(mirror, filled, folder,
                                                                             scripts):
    follow(mirror)
    for number in range(WRITES):
        write_without_patience(filled.path, scripts[number % len(scripts)])
        assert os.listdir(folder) == ["source.db"]
        time.sleep(PAUSE)
    catches_up(mirror)


def test_a_backup_copied_over_the_file_is_whole_and_is_followed(mirror, filled, folder):
    backup = shutil.copy(filled.path, folder / "backup")
    follow(mirror)
    for _ in range(5):
        write_without_patience(filled.path, "DELETE FROM t WHERE id % 7 = 0")
        shutil.copy(backup, filled.path)
        with filled.connect() as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert connection.execute("SELECT count(*) FROM t").fetchone() == (10000,)
    catches_up(mirror)


@pytest.mark.parametrize("journal, write", [
    ("DELETE", WRITE), ("WAL", f"{WRITE}; PRAGMA wal_checkpoint(TRUNCATE)")])
@pytest.mark.parametrize("size", [100, 1000], ids=["small", "large"])
def test_a_pass_that_waits_for_a_target_row_holds_nothing(mirror, filled, db, journal, write, size):
    filled.execute(f"PRAGMA journal_mode = {journal}; UPDATE t SET v = hex(zeroblob({size}))")
    with Owner(filled.path, "PRAGMA busy_timeout = 20000") as owner, db.another() as holder:
        mirror.sync()
        owner.run("UPDATE t SET v = 'changed' WHERE id = 1")
        holder.execute("BEGIN; SELECT FROM copy.t WHERE id = 1 FOR UPDATE")
        waiting = db.start(*mirror.statement("backfill"))
        holder.wait_until_blocked(db)
        owner.run(write)
        assert journal != "WAL" or os.path.getsize(f"{filled.path}-wal") == 0
        holder.execute("COMMIT")
        waiting.result()
    mirror.converge()


def test_an_owner_that_keeps_an_exclusive_lock_on_a_wal_file_is_read(mirror, filled):
    with Owner(filled.path, "PRAGMA locking_mode = EXCLUSIVE") as owner:
        owner.run("DELETE FROM t WHERE id > 10")
        assert mirror.sync() == 10
        owner.run("DELETE FROM t WHERE id > 7")
        assert mirror.sync() == 3
