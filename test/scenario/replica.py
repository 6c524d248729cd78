"""A server on a SQLite file, with its functions as methods and its oracle."""

import contextlib

import psycopg

import direct
from oracle import Oracle

STATE_TABLES = "^(apiary|pgsink)_(sync_|quarantine)"


class Replica:
    """Keyword arguments are the server's options, or the SQL function's named arguments."""

    store = "server"  # or "remote"; the fixture `store` sets it

    def __init__(self, db, path, name="apiary", **options):
        self.db = db
        self.name = name
        db.create_server(name, database=path, **options)
        self.oracle = Oracle(db, name, database=path, **options)
        self.check = self.oracle.check

    def alter(self, **options):
        self.db.alter_server(self.name, **options)
        self.oracle.options.update(options)

    def use(self, db):
        """Goes on in another session, as after a crash."""
        self.db = self.oracle.session = db

    def statement(self, function, **arguments):
        """The query and parameters that call pgsink_<function> on this server."""
        named = "".join(f', "{name}" => %s' for name in arguments)
        return f"SELECT * FROM pgsink_{function}(%s{named})", self.name, *arguments.values()

    def call(self, function, **arguments):
        if not self._is_direct(function):
            return self.db.value(*self.statement(function, **arguments))
        ((value,),) = self.records(function, **arguments)
        return value

    def records(self, function, **arguments):
        if not self._is_direct(function):
            return self.db.records(*self.statement(function, **arguments))
        records, error = direct.call(self.db, self.name, function, arguments)
        if error:
            raise psycopg.errors.lookup(error.sqlstate)(error.text)
        return records

    def error(self, function="sync", **arguments):
        if not self._is_direct(function):
            return self.db.error(*self.statement(function, **arguments))
        _, error = direct.call(self.db, self.name, function, arguments)
        assert error, f"no error from {function}"
        return error

    def _is_direct(self, function):
        return self.store == "remote" and direct.can_call(self.db, self.name, function)

    def migrate(self, **arguments):
        return self.records("migrate", **arguments)

    def sync(self, **arguments):
        return self.call("sync", **arguments)

    def converge(self):
        """One pass makes the target exact, and another writes nothing. Returns the rows changed."""
        changed = self.sync()
        self.check()
        with self.rewrites(0):
            assert self.sync() == 0
        return changed

    def verify(self, **arguments):
        """(missing, different, extra) of each table that has any."""
        return {row.table_name: (row.missing, row.different, row.extra)
                for row in self.records("verify", **arguments)
                if row.missing or row.different or row.extra}

    def findings(self, severity):
        return [row for row in self.records("doctor") if row.severity == severity]

    def count(self, table, where="true"):
        return self.db.value(f"SELECT count(*) FROM {self.oracle.relation(table)} WHERE {where}")

    def columns(self, table):
        return self.db.column(
            "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0"
            " AND NOT attisdropped ORDER BY attnum", self.oracle.relation(table))

    def quarantine(self):
        table = self.oracle.relation(f"{self.oracle.prefix}_quarantine")
        return self.db.records(f"SELECT * FROM {table} ORDER BY table_name, row_key")

    def tables(self):
        """The data tables in the target schema."""
        return self.db.column(
            "SELECT tablename FROM pg_tables WHERE schemaname = %s AND tablename !~ %s ORDER BY 1",
            self.oracle.options["schema"], STATE_TABLES)

    def row_versions(self):
        return {(table, *version) for table in self.tables() for version in self.db.rows(
            f"SELECT ctid::text, xmin::text FROM ONLY {self.oracle.relation(table)}")}

    @contextlib.contextmanager
    def rewrites(self, count):
        """The block must write exactly so many new row versions in the data tables."""
        before = self.row_versions()
        yield
        written = sorted(table for table, *_ in self.row_versions() - before)
        assert len(written) == count, f"{len(written)} rows written, in {sorted(set(written))}"

    def add_trigger(self, table, *definition, **options):
        return self.db.add_trigger(self.oracle.relation(table), *definition, **options)

    @contextlib.contextmanager
    def pass_held_at(self, table, session=None, function="sync"):
        """Holds a pass still, in another session, as it writes its first row to `table`.

        Yields that session and the future of its result. The pass goes on after the block.
        """
        session = session or self.db.another()
        self.add_trigger(table, "PERFORM pg_advisory_xact_lock_shared(42)")
        with self.db.another() as gate:
            gate.execute("SELECT pg_advisory_lock(42)")
            result = session.start(*self.statement(function))
            gate.wait_until_blocked(session)
            yield session, result
