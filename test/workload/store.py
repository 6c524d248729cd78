"""The SQLite file, opened as Apiary opens it, and the values that go into it."""

import contextlib
import functools
import json
import os
import random
import sqlite3
from datetime import datetime
from pathlib import Path

from . import schema
from .clock import Clock
from .shape import SMALL, corpus

LEGACY_VERSIONS = ("0.13", "0.17")


class Store:
    """Creates the file unless it exists, and keeps it open until `stop`."""

    def __init__(self, path, version="newest", seed=1, shape=SMALL):
        self.path = Path(path)
        self.version = version
        self.shape = shape
        self.random = random.Random(seed)
        self.clock = Clock(self.random)
        self.after_commit = lambda: None
        self.connection = None
        self.start()
        self._continue_history(seed)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.connection = sqlite3.connect(self.path, timeout=5, isolation_level=None)
        self.connection.text_factory = lambda data: data.decode(errors="replace")
        self.connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL")
        if not self.value("SELECT count(*) FROM sqlite_master"):
            self.script(schema.creation_script(self.version))
        self._reflect()

    def stop(self):
        """A clean exit, which removes the -wal and -shm files unless a reader is there."""
        if self.connection:
            self.connection.close()
        self.connection = None

    def clear(self):
        """`apiary clear`, then a new run: ids start again at 1."""
        self.stop()
        for suffix in ("", "-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{self.path}{suffix}")
        self.start()

    def _continue_history(self, seed):
        """Another writer on the same file must neither repeat ids nor turn back the clock."""
        extent = [self.value(f"SELECT max(rowid) FROM {table}") for table in self.columns]
        self.random.seed(f"{seed} {extent} {self.rows('SELECT * FROM sqlite_sequence')}")
        for time in self.column("SELECT timestamp FROM execution_events ORDER BY id DESC LIMIT 1"):
            self.clock.now = datetime.fromisoformat(time[:19] + "+00:00")
            self.clock.advance(minutes=1)

    def _reflect(self):
        self.columns = {
            table: set(self.column("SELECT name FROM pragma_table_info(?)", table))
            for table in self.column("SELECT name FROM sqlite_master WHERE type = 'table'")}

    @property
    def legacy(self):
        return self.version in LEGACY_VERSIONS

    def script(self, statements):
        self.connection.executescript(f"BEGIN IMMEDIATE; {statements}; COMMIT")
        self._reflect()

    def execute(self, statement, *parameters):
        cursor = self.connection.execute(statement, parameters)
        if not self.connection.in_transaction:
            self.after_commit()
        return cursor

    @contextlib.contextmanager
    def transaction(self):
        if self.connection.in_transaction:
            yield
            return
        self.execute("BEGIN IMMEDIATE")
        with self.connection:
            yield
        self.after_commit()

    def rows(self, query, *parameters):
        return self.connection.execute(query, parameters).fetchall()

    def column(self, query, *parameters):
        return [value for (value,) in self.rows(query, *parameters)]

    def value(self, query, *parameters):
        (value,) = self.column(query, *parameters)
        return value

    def row(self, table, key):
        cursor = self.connection.execute(f"SELECT * FROM {table} WHERE id = ?", (key,))
        return dict(zip([column[0] for column in cursor.description], cursor.fetchall()[0]))

    def pick(self, table, where="true"):
        """The id of some matching row, or None. Quick at any size."""
        last = self.value(f"SELECT coalesce(max(rowid), 0) FROM {table}")
        query = f"SELECT id FROM {table} WHERE rowid >= ? AND {where} ORDER BY rowid LIMIT 1"
        found = self.column(query, self.random.randint(0, last)) or self.column(query, 0)
        return found[0] if found else None

    def insert(self, table, verb="INSERT", **values):
        """Leaves out columns that this version lacks. Returns the row's id."""
        values = self._known(table, values)
        cursor = self.execute(_insert_statement(verb, table, tuple(values)), *values.values())
        return values.get("id", cursor.lastrowid)

    def update(self, table, key, **values):
        values = self._known(table, values)
        assignments = ", ".join(f"{name} = ?" for name in values)
        self.execute(f"UPDATE {table} SET {assignments} WHERE id = ?", *values.values(), key)

    def _known(self, table, values):
        columns = self.columns[table]
        if values.keys() <= columns:
            return values
        return {name: value for name, value in values.items() if name in columns}

    def new_id(self, prefix):
        return f"{prefix}-{self.random.getrandbits(64):016x}"

    def text(self, size):
        """Between half and one and a half times `size` characters."""
        source = corpus()
        length = int(size * (0.5 + self.random.random()))
        start = int(self.random.random() * (len(source) - length))
        return source[start:start + length]

    def document(self, size):
        """JSON of about `size` characters."""
        steps = [{"id": f"step-{n}", "retries": n % 3, "prompt": self.text(min(size, 400) - 40)}
                 for n in range(max(1, size // 400))]
        return to_json({"version": 1, "steps": steps})


to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


@functools.cache
def _insert_statement(verb, table, columns):
    return f"{verb} INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
