"""Random changes to tables of every kind of key, large enough to have many digest blocks."""

import os
import random

import pytest

from replica import Replica

SEEDS = range(int(os.environ.get("PGSINK_SEEDS", 12)))
# A table's key columns, their values for the number i, and the rest of its definition.
KEYS = [
    ("k INTEGER", "i - 500", ", PRIMARY KEY (k))"),
    ("k INTEGER PRIMARY KEY AUTOINCREMENT", "i", ")"),
    ("k TEXT", "printf('%x é', i * 2654435761 % 4294967296)", ", PRIMARY KEY (k))"),
    ("k TEXT COLLATE NOCASE", "iif(v % 2, 'Key', 'key') || i", ", PRIMARY KEY (k)) WITHOUT ROWID"),
    ("k INT, l TEXT", "i % 7, 'part ' || i", ", PRIMARY KEY (l DESC, k)) WITHOUT ROWID"),
    ("k BLOB", "CAST(char(0) || i AS BLOB)", ", PRIMARY KEY (k))"),
    ("k REAL", "i / 8.0", ", PRIMARY KEY (k))"),
    ("k DATETIME", "datetime(1700000000 + i, 'unixepoch')", ", PRIMARY KEY (k))"),
    ("k", "iif(v % 2, i, CAST(i AS TEXT))", ", PRIMARY KEY (k))"),
    ("k NUMERIC", "i / 4.0", ", PRIMARY KEY (k))"),
    ("k INT", "i % 3", ")"),
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.both_stores
def test_any_changes_converge(db, sqlite, seed):
    choices = random.Random(seed)
    columns, key, ending = KEYS[seed % len(KEYS)]
    policy = choices.choice(["mirror", "mirror", "mark", "keep"])
    sqlite.execute(f"CREATE TABLE t ({columns}, i INT, v INT, note TEXT{ending}")
    replica = Replica(db, sqlite.path, kind="sqlite", batch_size=choices.choice([50, 5000]),
                      config={"defaults": {"deletes": policy}})

    def random_change():
        first, count = choices.randrange(1, 2000), choices.choice([1, 3, 200, 1500])
        some = f"i BETWEEN {first} AND {first + count - 1} AND i % {choices.choice([1, 97])} = 0"
        series = f"WITH RECURSIVE n(i, v) AS (SELECT {first}, {choices.randrange(2)}" \
                 f" UNION ALL SELECT i + 1, v FROM n LIMIT {count})"
        insert = (f"{series} INSERT INTO t SELECT {key}, i, v, 'new' FROM n"
                  " WHERE i NOT IN (SELECT i FROM t)")
        return choices.choice([
            insert, insert, insert, f"DELETE FROM t WHERE {some}", "VACUUM",
            f"DELETE FROM t WHERE {some}; {insert}", f"UPDATE t SET v = 1 - v WHERE {some}",
            f"UPDATE t SET v = 'n/a' WHERE i = {first}",
            f"UPDATE t SET note = 'a' || char(0) WHERE i = {first}"])

    for _ in range(10):
        for _ in range(3):
            change = random_change()
            print(change)
            sqlite.execute(change)
        if choices.random() < 0.4:
            replica.sync(quick=True)
        else:
            replica.converge()
    replica.converge()
    with replica.rewrites(0):
        replica.verify(repair=True)
