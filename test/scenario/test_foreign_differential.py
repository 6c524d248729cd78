"""A query on foreign tables returns exactly what it returns on a local copy of them.

PGSINK_SEEDS=500 runs that many schemas instead of a few.
"""

import os
from random import Random

import pytest

from foreign import Foreign
from messy import MessyTable
from messy_queries import Queries

SEEDS = range(int(os.environ.get("PGSINK_SEEDS", 8)))
QUERIES = 250
PLANNER_SETTINGS = [
    "SET enable_hashjoin = off; SET enable_mergejoin = off",
    "SET work_mem = '64kB'",
    "SET timezone = 'America/St_Johns'",
    "RESET enable_hashjoin; RESET enable_mergejoin; RESET work_mem",
]


def make_file(random, sqlite, tables):
    sqlite.path.unlink()
    with sqlite.connect() as connection:
        encoding = random.choice(["UTF-8"] * 4 + ["UTF-16le", "UTF-16be"])
        connection.executescript(
            f"PRAGMA encoding = '{encoding}'; PRAGMA page_size = 512; PRAGMA synchronous = OFF;"
            f" PRAGMA journal_mode = {random.choice(['WAL', 'DELETE'])}; BEGIN")
        for table in tables:
            table.create(random, connection)
        connection.execute("COMMIT")
        if random.random() < 0.3:
            connection.execute("ANALYZE")


def remove_refused_values(foreign, sqlite, table):
    """Leaves the values that convert, the unreadable times, and the empty strings."""
    with sqlite.connect() as connection:
        connection.executescript("PRAGMA synchronous = OFF; BEGIN")
        nulls = f"SELECT id FROM {table.name} WHERE %s IS NULL"
        updates = {column.name: foreign.db.rows(nulls % column.name)
                   for column in table.columns if column.family != "time"}
        for name, ids in updates.items():
            connection.executemany(
                f"UPDATE {table.stored_name} SET {name} = NULL"
                f" WHERE id = ? AND {name} <> '' COLLATE BINARY", ids)
        connection.execute("COMMIT")
    foreign.db.execute(f"ALTER FOREIGN TABLE {table.name} OPTIONS (SET on_error 'error')")


@pytest.mark.parametrize("seed", SEEDS)
def test_random_queries_agree_with_a_local_copy(db, sqlite, seed):
    random = Random(seed)
    linguistic = db.column(
        """SELECT 'text COLLATE "en-x-icu"' FROM pg_collation WHERE collname = 'en-x-icu'""")
    tables = [MessyTable(random, name, linguistic) for name in ("t", "u", "v")]
    make_file(random, sqlite, tables)
    foreign = Foreign(db, sqlite.path)
    db.execute("SET client_min_messages = error; SET jit = off")
    for table in tables:
        columns = ", ".join(column.definition(random) for column in table.columns)
        db.execute(f"CREATE FOREIGN TABLE {table.name} ({columns})"
                   " SERVER file OPTIONS (on_error 'null')")
        if random.random() < 0.5:
            remove_refused_values(foreign, sqlite, table)
        if random.random() < 0.3:
            db.execute(f"ANALYZE {table.name}")
    foreign.copy_all()

    queries = Queries(random, tables)
    found_rows = 0
    for _ in range(QUERIES):
        if random.random() < 0.05:
            db.execute(random.choice(PLANNER_SETTINGS))
        found_rows += len(foreign.check(*queries.any()))
    assert found_rows > 0
