"""Beside a writer in another process, each pass leaves the target as one commit left the source.

PGSINK_SEEDS sets how many histories are tried.
"""

import os
import random
import sqlite3

import pytest

from following import follow
from harness import wait_until
from owner import Owner
from replica import Replica

SEEDS = range(int(os.environ.get("PGSINK_SEEDS", 8)))
ROUNDS = 30
# Each table's definition, and its key for the number i.
TABLES = {
    "numbered": ("(k INTEGER PRIMARY KEY, {})", "i * 3 - 500"),
    "named": ("(k TEXT PRIMARY KEY, {})", "printf('%x é', i * 2654435761 % 4294967296)"),
    "clustered": ("(k TEXT PRIMARY KEY, {}) WITHOUT ROWID", "printf('%.*c %d', i % 40, 'k', i)"),
    "keyless": ("(k INT, {})", "i % 5"),
}
COLUMNS = "i INT, note TEXT, v INT"
# Whatever follows the first `note` of an overflow page changes only that page.
SUMMARY = "SELECT k, i, length(note), substr(note, 1, 20), v FROM {}"
UPKEEP = [f"PRAGMA wal_checkpoint({kind})" for kind in ("PASSIVE", "FULL", "RESTART", "TRUNCATE")]
UPKEEP += ["VACUUM", "PRAGMA incremental_vacuum(20)", "PRAGMA journal_size_limit = 30000",
           "PRAGMA journal_size_limit = -1",
           "CREATE TABLE IF NOT EXISTS spare (x); CREATE INDEX IF NOT EXISTS extra ON named (v)",
           "DROP INDEX IF EXISTS extra"]
SCHEMA = "CREATE TABLE commits (n INT); INSERT INTO commits VALUES (0);" + "".join(
    f"CREATE TABLE {name} {body.format(COLUMNS)};" for name, (body, _) in TABLES.items())


def random_change(choices, has_savepoints):
    table = choices.choice(list(TABLES))
    first, count = choices.randrange(1500), choices.choice([1, 1, 3, 40, 400])
    size = choices.choice([0, 30, 30, 300, 6000 if count < 50 else 10])
    some = f"i BETWEEN {first} AND {first + count - 1}"
    insert = (f"WITH RECURSIVE n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n LIMIT {count})"
              f" REPLACE INTO {table} SELECT {TABLES[table][1]}, i,"
              f" 'n' || printf('%.*c', {size}, '{choices.choice('xyz')}'), 5 FROM n")
    return choices.choices([
        insert, f"DELETE FROM {table} WHERE {some}", f"DELETE FROM {table}",
        f"UPDATE {table} SET v = 15 - v WHERE {some}",
        f"UPDATE {table} SET v = 15 - v WHERE length(note) > 5000 AND i % 3 = {first % 3}",
        f"UPDATE {table} SET note = note || printf('%.*c', {size}, 'g') WHERE {some}",
        f"SAVEPOINT undone; DELETE FROM {table} WHERE i % 2; {insert}; ROLLBACK TO undone",
    ], [6, 3, 0.2, 3, 2, 1, 2 * has_savepoints])[0]


class History:
    """The owner's transactions, each of which counts itself, and a model that replays them."""

    def __init__(self, choices, owner, replica):
        self._choices = choices
        self._owner = owner
        self._replica = replica
        self._commits = []
        self.checks = 0
        self._model = sqlite3.connect(":memory:", isolation_level=None)
        self._model.executescript(SCHEMA)
        self._model_commits = 0
        # Where the two together damage the source itself, a history has only one of them.
        self._has_savepoints = choices.random() < 0.5
        self._may_kill = not (self._has_savepoints and owner.may_lose_commits())
        owner.run(f"BEGIN; {SCHEMA} COMMIT")

    def write(self):
        for _ in range(self._choices.choice([1, 1, 2, 8])):
            changes = "; ".join(random_change(self._choices, self._has_savepoints)
                                for _ in range(self._choices.choice([1, 1, 4])))
            ending = self._choices.choices(["COMMIT", "ROLLBACK"], [9, 1])[0]
            script = f"BEGIN; {changes}; UPDATE commits SET n = n + 1; {ending}"
            if ending == "COMMIT":
                self._commits.append(script)
            self._owner.send(script)
            if self._choices.random() < 0.2:
                self._owner.send(self._choices.choice(UPKEEP))

    def restart_owner(self, while_away):
        is_killed = self._may_kill and self._choices.random() < 0.5
        self._owner.kill() if is_killed else self._owner.stop()
        while_away()
        self._owner.start()
        kept = int(self._owner.value("SELECT n FROM commits"))
        assert kept >= self._model_commits, "a pass has read what was never committed"
        del self._commits[kept:]

    def copied_commits(self):
        return self._replica.db.value("SELECT n FROM copy.commits")

    def is_current(self):
        return self.copied_commits() == len(self._commits)

    def check(self):
        db = self._replica.db
        db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        commits = self.copied_commits()
        copies = {table: db.rows(SUMMARY.format(f"copy.{table}")) for table in TABLES}
        db.execute("COMMIT")
        assert commits >= self._model_commits
        for script in self._commits[self._model_commits:commits]:
            self._model.executescript(script)
        self._model_commits = commits
        for table, rows in copies.items():
            assert sorted(rows) == sorted(self._model.execute(SUMMARY.format(table))), table
        self.checks += 1


@pytest.mark.parametrize("seed", SEEDS)
def test_every_pass_is_exact(db, folder, seed, record_property):
    choices = random.Random(seed)
    is_followed = seed % 2 == 1
    journal = "WAL" if seed % 8 < 6 else choices.choice(["DELETE", "TRUNCATE", "PERSIST"])
    setup = ("PRAGMA busy_timeout = 30000;"
             f" PRAGMA page_size = {choices.choice([512, 4096, 65536])};"
             f" PRAGMA encoding = '{choices.choice(['UTF-8', 'UTF-8', 'UTF-16le', 'UTF-16be'])}';"
             f" PRAGMA auto_vacuum = {choices.randrange(3)}; PRAGMA journal_mode = {journal};"
             f" PRAGMA wal_autocheckpoint = {choices.choice([10, 100, 1000])};"
             f" PRAGMA cache_size = {choices.choice([5, 2000])};"
             f" PRAGMA secure_delete = {choices.randrange(2)}")
    print(setup)
    replica = Replica(db, folder / "source.db", "copy", kind="sqlite")

    def sync_and_check():
        if not is_followed:
            if choices.random() < 0.2:
                replica.sync(tables=[choices.choice(list(TABLES))])
            replica.sync(quick=choices.random() < 0.3)
        history.check()

    with Owner(folder / "source.db", setup) as owner:
        history = History(choices, owner, replica)
        follow(replica) if is_followed else replica.sync()
        for _ in range(ROUNDS):
            history.write()
            if choices.random() < 0.15:
                # Only its owner can roll back the journal of a killed transaction.
                history.restart_owner(sync_and_check if journal == "WAL" else lambda: None)
            sync_and_check()
            if choices.random() < 0.5:
                owner.value()
                wait_until(history.is_current) if is_followed else replica.sync()
                assert history.is_current()
                history.check()
        owner.stop()
    replica.call("pause")
    replica.converge()
    record_property("checks", history.checks)
