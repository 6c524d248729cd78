"""A default pass finds every kind of change in every kind of table, and reads little else."""

import contextlib
import itertools
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from following import catches_up, follow, workers
from harness import wait_until
from owner import Owner
from replica import Replica


def series(count, first=1):
    return f"WITH RECURSIVE n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n LIMIT {count})"


def bytes_read(pid, work):
    process = psutil.Process(pid)
    before = process.io_counters().read_chars
    work()
    return process.io_counters().read_chars - before


@pytest.fixture
def owner(sqlite):
    with Owner(sqlite.path) as running:
        yield running


def fill(owner, definition="(k INTEGER PRIMARY KEY, i INT, v TEXT)", key="i", rows=20000, size=200):
    owner.run(f"CREATE TABLE t {definition}; {series(rows)}"
              f" INSERT INTO t SELECT {key}, i, printf('%.*c', {size}, 'x') FROM n;"
              " PRAGMA wal_checkpoint")


def test_old_log_rows_that_are_redacted_arrive_in_one_pass(loaded, apiary):
    apiary.execute("UPDATE task_logs SET message = 'redacted' WHERE id <= 50")
    assert loaded.converge() == 50


@pytest.mark.parametrize("definition, key", [
    ("(k INTEGER PRIMARY KEY, i INT, v TEXT)", "i"),
    ("(k TEXT PRIMARY KEY, i INT, v TEXT)", "hex(i * 7919)"),
    ("(k TEXT PRIMARY KEY, i INT, v TEXT) WITHOUT ROWID", "hex(i * 7919)"),
    ("(k DATETIME PRIMARY KEY, i INT, v TEXT)", "datetime(1700000000 + i, 'unixepoch')"),
    ("(k INT, i INT, v TEXT)", "1")])
def test_a_small_change_reads_little_of_a_large_table(mirror, owner, db, sqlite, definition, key):
    fill(owner, definition, key)
    mirror.sync()
    mirror.sync()
    owner.run("UPDATE t SET v = 'new' WHERE i = 700; DELETE FROM t WHERE i = 9000;"
              f" {series(1, 30000)} INSERT INTO t SELECT {key}, i, '' FROM n")
    with mirror.rewrites(2):
        assert bytes_read(db.pid, mirror.sync) < sqlite.path.stat().st_size / 5
    mirror.check()


def test_an_untouched_file_is_not_read(mirror, owner, db, sqlite):
    fill(owner)
    owner.stop()
    mirror.sync()
    wait_until(lambda: bytes_read(db.pid, mirror.sync) < 50_000)


def test_commits_behind_frames_without_checksums_are_found(mirror, owner):
    fill(owner, rows=2000)
    owner.run("PRAGMA cache_size = 5; UPDATE t SET i = -i WHERE k < 300")
    mirror.sync()
    owner.run("BEGIN; SAVEPOINT s; UPDATE t SET i = 1; UPDATE t SET i = 2 WHERE k > 1000;"
              " ROLLBACK TO s; UPDATE t SET v = 'late' WHERE k = 1500; COMMIT;"
              " PRAGMA wal_checkpoint; UPDATE t SET v = 'after the restart' WHERE k = 1")
    assert mirror.converge() == 2


def test_a_change_of_the_same_size_on_an_overflow_page_is_found(mirror, owner):
    owner.run("CREATE TABLE t (id INTEGER PRIMARY KEY, prompt TEXT, cost REAL);"
              " INSERT INTO t VALUES (1, printf('%.*c', 50000, 'p'), 0.5)")
    mirror.sync()
    owner.run("UPDATE t SET cost = 1.5")
    assert mirror.converge() == 1


@pytest.mark.parametrize("definition", ["(k INTEGER PRIMARY KEY, i INT, v TEXT)",
                                        "(k TEXT PRIMARY KEY, i INT, v TEXT)",
                                        "(k INT PRIMARY KEY, i INT, v TEXT) WITHOUT ROWID"])
def test_rows_deleted_from_the_target_stay_deleted_and_vacuum_writes_none(mirror, owner, db,
                                                                          definition):
    fill(owner, definition, rows=2000)
    mirror.sync()
    db.execute("DELETE FROM copy.t WHERE i % 10 = 0 AND i < 1000")
    owner.run("UPDATE t SET v = 'new' WHERE i = 11; DELETE FROM t WHERE i IN (21, 22)")
    assert mirror.sync() == 3
    owner.run("VACUUM")
    with mirror.rewrites(0):
        assert mirror.sync() == 0
    assert mirror.verify() == {"t": (99, 0, 0)}


@pytest.mark.parametrize("definition, row, change", [
    ("fts5(a, b)", "'one', 'two'", "b = 'three'"), ("fts4(a, b)", "'one', 'two'", "b = 'three'"),
    ("rtree(id, a, b)", "NULL, 1, 2", "b = 3")])
def test_a_virtual_table_follows_its_shadow_tables(mirror, owner, definition, row, change):
    owner.run(f"CREATE VIRTUAL TABLE t USING {definition};" + f"INSERT INTO t VALUES ({row});" * 3)
    assert mirror.sync() == 3
    owner.run(f"UPDATE t SET {change} WHERE rowid = 1; DELETE FROM t WHERE rowid = 2")
    assert mirror.sync() == 2
    assert (mirror.count("t"), mirror.verify()) == (2, {})


def test_a_virtual_table_without_shadow_tables_is_compared_in_each_pass(mirror, owner):
    owner.run("CREATE TABLE t (v); CREATE TABLE other (v); CREATE VIRTUAL TABLE s USING dbstat")
    mirror.sync()
    owner.run("INSERT INTO other VALUES (zeroblob(50000))")
    mirror.sync()
    assert mirror.verify() == {}


def test_a_new_default_changes_rows_without_touching_them(mirror, owner):
    fill(owner, rows=10)
    mirror.sync()
    owner.run("ALTER TABLE t ADD COLUMN later INT DEFAULT 7")
    assert mirror.converge() == 10


def test_two_tables_that_swap_names_are_both_copied(mirror, owner):
    owner.run("CREATE TABLE one (v); CREATE TABLE two (v); INSERT INTO one VALUES ('first');"
              " INSERT INTO two VALUES ('second'), ('third')")
    swap = ("ALTER TABLE one RENAME TO away; ALTER TABLE two RENAME TO one;"
            " ALTER TABLE away RENAME TO two")
    for _ in range(3):
        mirror.converge()
        owner.run(swap)
    assert mirror.converge() == 4


def test_a_table_that_a_pass_left_out_keeps_its_own_position(mirror, owner):
    owner.run("CREATE TABLE a (v); CREATE TABLE b (v); INSERT INTO b VALUES ('old')")
    mirror.sync()
    owner.run("UPDATE b SET v = 'new'; INSERT INTO a VALUES ('x')")
    assert mirror.sync(tables=["a"]) == 1
    assert mirror.converge() == 1


def test_a_change_that_is_undone_after_a_repair_is_found(mirror, owner):
    fill(owner, rows=10)
    mirror.sync()
    owner.run("UPDATE t SET i = 99 WHERE k = 5")
    mirror.verify(repair=True)
    owner.run("UPDATE t SET i = 5 WHERE k = 5")
    assert mirror.converge() == 1


def test_a_key_that_changes_only_its_type_keeps_its_row(mirror, owner):
    owner.run("CREATE TABLE t (k PRIMARY KEY, v); INSERT INTO t VALUES (5, 'a'), ('x', 'b')")
    mirror.sync()
    owner.run("UPDATE t SET k = '5', v = 'c' WHERE k = 5")
    mirror.converge()


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_a_follower_closes_a_gap_in_a_large_file_while_commits_flow(mirror, owner, db, journal):
    owner.run(f"PRAGMA journal_mode = {journal}; PRAGMA busy_timeout = 30000")
    fill(owner, "(k TEXT PRIMARY KEY, i INT, v TEXT)", rows=6000, size=3000)
    mirror.sync()
    owner.run("UPDATE t SET v = 'in the gap' WHERE i % 1000 = 0; PRAGMA wal_checkpoint(TRUNCATE)")
    mirror.call("follow")
    for i in range(1, 30):
        owner.run(f"REPLACE INTO t VALUES ({i * 200}, {i}, 'later'); DELETE FROM t WHERE i = 5{i}")
    written_at = db.value("SELECT clock_timestamp()")
    wait_until(lambda: db.value("SELECT now() - lag > %s FROM pgsink_status", written_at))
    mirror.check()


@pytest.mark.parametrize("journal, after_each", [
    ("DELETE", ""), ("WAL", "PRAGMA wal_checkpoint(TRUNCATE)"), ("WAL", ".open {path}")],
    ids=["rollback journal", "truncated WAL", "removed WAL"])
def test_a_follower_keeps_transactions_whole_across_gaps(mirror, owner, db, sqlite, journal,
                                                         after_each):
    owner.run(f"PRAGMA journal_mode = {journal}")
    fill(owner, rows=6000, size=3000)
    follow(mirror)
    total = "SELECT sum(i) FROM copy.t"
    before = db.value(total)
    for n in range(1, 20):
        owner.run(f"PRAGMA busy_timeout = 30000; BEGIN; UPDATE t SET i = i + 1 WHERE k = {n};"
                  f" UPDATE t SET i = i - 1 WHERE k = {6000 - n * 50}; COMMIT;"
                  f"\n{after_each.format(path=sqlite.path)}")
        # Where the owner goes on at once, one pass meets both a gap and a new commit.
        owner.run(f"UPDATE t SET v = 'next' WHERE k = {n + 1}")
        while not mirror.count("t", f"k = {n + 1} AND v = 'next'"):
            assert db.value(total) == before
        assert db.value(total) == before
    catches_up(mirror)


def test_a_follower_lets_commits_through_where_the_wal_never_lasts(mirror, owner, sqlite):
    """The owner closes the file too often for any one pass to hash it."""
    fill(owner, "(k TEXT PRIMARY KEY, i INT, v TEXT)", rows=20000, size=3000)
    owner.stop()
    follow(mirror)
    with ThreadPoolExecutor() as pool:
        arrival = pool.submit(wait_until, lambda: mirror.count("t", "v = 'late'") > 400)
        for key in itertools.takewhile(lambda _: not arrival.done(), itertools.count(0, 7)):
            with contextlib.closing(sqlite3.connect(sqlite.path, timeout=0)) as connection:
                connection.executescript("PRAGMA synchronous = OFF;"
                                         f" REPLACE INTO t VALUES ({key % 20000}, 0, 'late')")
            time.sleep(0.004)
        arrival.result()
    catches_up(mirror)


def test_a_follower_reads_no_more_than_the_wal_across_checkpoints(mirror, owner, db, sqlite):
    fill(owner, rows=40000)
    owner.run("PRAGMA wal_autocheckpoint = 20")
    follow(mirror)
    (worker,) = workers(db)

    def write():
        for i in range(1, 50):
            owner.run(f"UPDATE t SET v = 'late' WHERE k = {i * 800}")
            wait_until(lambda: mirror.count("t", f"k = {i * 800} AND v = 'late'"))

    assert bytes_read(worker.pid, write) < sqlite.path.stat().st_size
    catches_up(mirror)


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.server_store("it counts what the backend reads")
def test_old_frames_that_reach_the_end_of_the_wal(mirror, owner, db, sqlite, is_cut):
    fill(owner, rows=40000)
    owner.run("PRAGMA wal_checkpoint(TRUNCATE); UPDATE t SET v = 'seen' WHERE k % 4000 = 0")
    mirror.sync()
    owner.run("UPDATE t SET v = 'next' WHERE k = 1")
    limit = sqlite.path.with_name("source.db-wal").stat().st_size if is_cut else -1
    owner.run(f"UPDATE t SET v = 'last' WHERE k = 9999; PRAGMA journal_size_limit = {limit};"
              " PRAGMA wal_checkpoint; UPDATE t SET v = 'new generation' WHERE k = 19999")
    read = bytes_read(db.pid, mirror.sync)
    assert mirror.verify() == {}
    assert (read > sqlite.path.stat().st_size / 2) == is_cut


def test_two_servers_of_one_instance_keep_their_own_positions(db, owner, sqlite):
    owner.run("CREATE TABLE a (v); CREATE TABLE b (v); INSERT INTO b VALUES ('old')")
    first, second = (Replica(db, sqlite.path, name, kind="sqlite", schema="s", instance="i",
                             config={"tables": {other: {"enabled": False}}})
                     for name, other in (("one", "b"), ("two", "a")))
    assert (first.sync(), second.sync()) == (0, 1)
    owner.run("UPDATE b SET v = 'new'; INSERT INTO a VALUES ('x')")
    assert (first.sync(), second.sync()) == (1, 1)


@pytest.mark.both_stores
def test_new_rows_arrive_though_one_among_them_is_in_the_target_already(mirror, owner, db):
    fill(owner, rows=10)
    mirror.sync()
    db.execute("INSERT INTO copy.t VALUES (52, 0, 'by hand')")
    owner.run(f"{series(80, 11)} INSERT INTO t SELECT i, i, '' FROM n")
    assert mirror.converge() == 80
