"""Random changes to thousands of rows at once, which take the paths that small ones do not."""

import os
import random

import pytest

from replica import Replica

SEEDS = range(int(os.environ.get("PGSINK_SEEDS", 4)))
KEYS = [("INTEGER PRIMARY KEY AUTOINCREMENT", "i"),
        ("TEXT PRIMARY KEY", "printf('id-%x', i * 2654435761 % 4294967296)")]
# A row's values follow from its number i and version v, so that an older row can come back.
VALUES = """i, v, CASE i % 41 WHEN 0 THEN replace(hex(zeroblob(900)), '0', i || v)
                              WHEN 1 THEN noise(i + v) ELSE printf('%60d', i + v) END,
            CASE (i + v) % 997 WHEN 0 THEN '"\\u0000"' WHEN 1 THEN 'no JSON'
                               ELSE json_object('i', i, 'v', v / 2.0) END"""


def random_change(choices, key, highest):
    first = choices.choice([highest + 1, choices.randint(1, highest)])
    count = choices.choice([1, 150, 2500])
    some = f"i BETWEEN {first} AND {first + count - 1}"
    insert = (f"WITH RECURSIVE n(i, v) AS (SELECT {first}, {choices.randrange(2)} UNION ALL"
              f" SELECT i + 1, v FROM n LIMIT {count}) INSERT OR ??? INTO t SELECT {key}, {VALUES}"
              " FROM n")
    if first > highest:
        return insert.replace("???", "FAIL")
    return choices.choice([
        insert.replace("???", "REPLACE"), insert.replace("???", "IGNORE"),
        f"DELETE FROM t WHERE {some}", f"UPDATE t SET v = 1 - v WHERE {some}",
        f"UPDATE t SET v = 'n/a' WHERE i = {first}"])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.both_stores
def test_bulk_changes_converge(expendable_cluster, sqlite, seed):
    choices = random.Random(seed)
    definition, key = KEYS[seed % 2]
    config = {"tables": {"t": {"class": "append_only", "cursor": "i",
                               "deletes": choices.choice(["mirror", "mark"])}}}
    with expendable_cluster.database() as db, sqlite.connect() as source:
        source.create_function("noise", 1, lambda n: random.Random(n).randbytes(3000).hex())
        source.executescript(f"""
            CREATE TABLE t (k {definition}, i INT, v INT, body TEXT, doc JSON);
            WITH RECURSIVE n(i, v) AS (SELECT 1, 0 UNION ALL SELECT i + 1, v FROM n LIMIT 5000)
            INSERT INTO t SELECT {key}, {VALUES} FROM n""")
        instance = {"instance": "one"} if seed % 4 < 2 else {}
        replica = Replica(db, sqlite.path, kind="sqlite", config=config, **instance)
        replica.sync()
        for _ in range(3):
            for _ in range(4):
                (highest,) = source.execute("SELECT coalesce(max(i), 1) FROM t").fetchone()
                change = random_change(choices, key, highest)
                print(change[:120])
                source.execute(change)
                if choices.random() < 0.7:
                    replica.sync(quick=True)
            replica.converge()
            if choices.random() < 0.3:
                db.execute("VACUUM")
        db.check_pages()
        with replica.rewrites(0):
            replica.verify(repair=True)
