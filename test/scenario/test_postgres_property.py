"""Random DDL between random transactions on a PostgreSQL source, with pauses and kills."""

import os
import random
from dataclasses import dataclass, field

import psycopg
import pytest

from capture import Capture, spelled
from harness import wait_until

SEEDS = range(int(os.environ.get("PGSINK_SEEDS", 2)))
COLUMN_NAMES = "abcdefg"
TABLE_NAMES = ["plain", "keyless", "parted", "later", "latest"]
# Each type, what it may be widened to, and SQL for a value that no narrower type holds.
TYPES = {
    "int": ("bigint", "{n}"),
    "bigint": ("numeric", "{n} + 5000000000"),
    "numeric": (None, "{n} / 8.0"),
    "varchar(4)": ("varchar(9)", "'v{n}'"),
    "varchar(9)": ("text", "'wider{n}'"),
    "text": (None, "repeat('t{n}', 1 + {n} % 2 * 900)"),
}


@dataclass
class Table:
    key: str = "id"
    columns: dict = field(default_factory=dict)  # the others that are copied, and their types
    secret: str = None  # the present name of the column that the config excludes as "secret"

    def copied(self):
        return ", ".join([self.key, *self.columns])


class Application:
    """Writes to the source and migrates it, and knows what each copy must hold."""

    def __init__(self, seed, source):
        self.choose = random.Random(seed)
        self.source = source
        self.tables = {"guarded": Table(secret="secret")}
        self.run("CREATE TABLE guarded (id int PRIMARY KEY, secret text)")
        for name in TABLE_NAMES[:3]:
            self.run(self.create(name))
        for name, table in [*self.tables.items()] * 3:
            self.run(self.add_column(name, table))

    def run(self, sql):
        print(f"{sql};")
        # A load's lock on one table, and its wait for another, can make the application a victim.
        while True:
            try:
                return self.source.execute(sql)
            except psycopg.errors.DeadlockDetected:
                print("-- again, after a deadlock")

    def transaction(self):
        statements = []
        for _ in range(self.choose.randint(1, 4)):
            name, table = self.choose.choice(sorted(self.tables.items()))
            step = self.migration() if self.choose.random() < 0.2 else self.write
            statements.append(step(name, table))
        self.run("; ".join(filter(None, statements)))

    def value(self, type_name):
        n = self.choose.randrange(100)
        return "NULL" if n < 15 else TYPES[type_name][1].format(n=n)

    def write(self, name, table):
        one, other = self.choose.randrange(12), self.choose.randrange(12)
        values = {column: self.value(kind) for column, kind in table.columns.items()}
        if table.secret:
            values[table.secret] = "'classified'"
        free = f"NOT EXISTS (SELECT FROM {name} WHERE {table.key} = {other})"
        free = "true" if name == "keyless" else free
        column, value = self.choose.choice([*values.items()] or [(table.key, table.key)])
        return self.choose.choices([
            f"INSERT INTO {name} ({', '.join([table.key, *values])})"
            f" SELECT {', '.join([str(other), *values.values()])} WHERE {free}",
            f"UPDATE {name} SET {column} = {value} WHERE {table.key} IN ({one}, {other})",
            f"UPDATE {name} SET {table.key} = {other} WHERE {table.key} = {one} AND {free}",
            f"DELETE FROM {name} WHERE {table.key} = {one}",
            f"TRUNCATE {name}"], [45, 30, 12, 12, 1])[0]

    # Most rewrite nothing, since a comparison would hide a mistake in the stream.
    def migration(self):
        return self.choose.choices(
            [self.add_column, self.drop_column, self.rename_column, self.widen, self.rewrite,
             self.swap_in, self.create_or_drop, self.rename_table],
            [25, 20, 30, 12, 2, 3, 8, 8])[0]

    def free_name(self, table):
        taken = [table.key, table.secret, *table.columns]
        return self.choose.choice([name for name in COLUMN_NAMES if name not in taken] or [None])

    def create(self, name):
        self.tables[name] = Table()
        if name == "keyless":
            return "CREATE TABLE keyless (id int); ALTER TABLE keyless REPLICA IDENTITY FULL"
        if name == "parted":
            return ("CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);"
                    " CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (6);"
                    " CREATE TABLE high PARTITION OF parted DEFAULT")
        return f"CREATE TABLE {name} (id int PRIMARY KEY)"

    def add_column(self, name, table):
        if not (column := self.free_name(table)):
            return None
        kind = table.columns[column] = self.choose.choice([*TYPES])
        default = f" DEFAULT {self.value(kind)}" if self.choose.random() < 0.15 else ""
        storage = f", ALTER {column} SET STORAGE EXTERNAL" if kind == "text" else ""
        return f"ALTER TABLE {name} ADD {column} {kind}{default}{storage}"

    def drop_column(self, name, table):
        if not table.columns:
            return None
        column = self.choose.choice([*table.columns])
        del table.columns[column]
        return f"ALTER TABLE {name} DROP {column}"

    def rename_column(self, name, table):
        old = self.choose.choice([*filter(None, [table.key, table.secret]), *table.columns])
        if not (new := self.free_name(table)):
            return None
        if old == table.key:
            table.key = new
        elif old == table.secret:
            table.secret = new
        else:
            table.columns[new] = table.columns.pop(old)
        return f"ALTER TABLE {name} RENAME {old} TO {new}"

    def widen(self, name, table):
        narrow = [column for column, kind in table.columns.items() if TYPES[kind][0]]
        if not narrow:
            return None
        column = self.choose.choice(narrow)
        table.columns[column] = TYPES[table.columns[column]][0]
        return f"ALTER TABLE {name} ALTER {column} TYPE {table.columns[column]}"

    def rewrite(self, name, table):
        for column, kind in table.columns.items():
            return f"ALTER TABLE {name} ALTER {column} TYPE {kind} USING {self.value(kind)}"
        return None

    def swap_in(self, name, table):
        if name in ("parted", "guarded"):
            return None
        identity = "ALTER TABLE keyless REPLICA IDENTITY FULL" if name == "keyless" else "SELECT"
        return (f"CREATE TABLE next (LIKE {name} INCLUDING ALL); INSERT INTO next TABLE {name};"
                f" DROP TABLE {name}; ALTER TABLE next RENAME TO {name}; {identity}")

    def create_or_drop(self, *_):
        name = self.choose.choice(TABLE_NAMES[3:])
        return f"DROP TABLE {name}" if self.tables.pop(name, None) else self.create(name)

    def rename_table(self, *_):
        old, new = self.choose.sample(TABLE_NAMES[3:], 2)
        if old not in self.tables or new in self.tables:
            return None
        self.tables[new] = self.tables.pop(old)
        return f"ALTER TABLE {old} RENAME TO {new}"

    def copies(self, session, schema):
        unmarked = "to_jsonb(copy) ->> 'pgsink_deleted_at' IS NULL"
        return {name: spelled(session, f"{schema}.{name} copy WHERE {unmarked}", table.copied())
                for name, table in self.tables.items()}


def mend(capture, error):
    """Only a table that takes the name of an unrelated one may need the user's hand."""
    assert "cannot follow" in error.message, error
    assert "public.guarded" not in error.message and "public.parted" not in error.message, error
    print(f"-- {error.message}: {error.hint}")
    capture.db.execute(error.hint)


def catch_up(capture):
    for _ in range(5):
        try:
            return capture.sync()
        except psycopg.errors.ObjectNotInPrerequisiteState:
            mend(capture, capture.error())
    raise AssertionError("the mending does not end")


def check(application, capture):
    assert application.copies(capture.db, "up") == application.copies(capture.source, "public")
    assert not capture.db.rows("SELECT FROM up.guarded g WHERE g::text ~ 'classified'")


def start(seed, capture):
    application = Application(seed, capture.source)
    defaults = {"exclude_columns": ["secret"], "deletes": ["mirror", "mark"][seed % 2]}
    instance = {"instance": "east"} if seed % 3 == 2 else {}
    capture.create(["public.*"], defaults=defaults, interval="100ms", batch_size=20,
                   **instance).sync()
    return application


@pytest.mark.parametrize("seed", SEEDS)
def test_passes_that_are_behind_by_several_migrations(capture, seed):
    application = start(seed, capture)
    for _ in range(10):
        for _ in range(application.choose.choice([2, 8, 25])):
            application.transaction()
        print("-- pass")
        catch_up(capture)
        check(application, capture)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_a_follower_that_is_paused_and_killed(new_cluster, source, seed):
    target = new_cluster({"shared_preload_libraries": "pgsink"})
    capture = Capture(target.connect(), source)
    capture.db.execute("CREATE EXTENSION pgsink")
    application = start(seed + 1_000_000, capture)

    def crash():
        target.kill()
        target.start()
        capture.db = target.connect()

    def cut_off():
        source.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                       " WHERE application_name = 'pgsink' AND datname = current_database()")

    def has_caught_up(since):
        if capture.status().state == "needs_reload":
            capture.call("pause")
            catch_up(capture)
            capture.call("follow")
        return capture.db.value("SELECT clock_timestamp() - lag > %s FROM pgsink_status", since)

    for event in application.choose.sample([crash, cut_off, lambda: capture.call("pause")] * 2, 6):
        capture.call("follow")
        for step in range(40):
            application.transaction()
            if step == 25:
                print(f"-- {event.__name__}")
                event()
        capture.call("follow")
        now = capture.db.value("SELECT clock_timestamp()")
        wait_until(lambda: has_caught_up(now))
        check(application, capture)
    capture.call("stop")
