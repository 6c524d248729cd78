"""A connection with short spellings for what tests do all the time."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
from psycopg import sql

from .waiting import wait_until


class Session:
    """Autocommits. Parameters are bound by the client, so `%s` works in DDL too."""

    def __init__(self, cluster, dbname, user):
        self.cluster = cluster
        self.dbname = dbname
        self.user = user
        self.dsn = cluster.dsn(dbname, user)
        self.connection = psycopg.connect(
            self.dsn, autocommit=True, cursor_factory=psycopg.ClientCursor, client_encoding="utf8"
        )
        self.pid = self.connection.info.backend_pid
        self.notices = []
        self.connection.add_notice_handler(lambda notice: self.notices.append(Message(notice)))
        self._others = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        for other in self._others:
            other.close()
        self.connection.close()

    def another(self, user=None):
        """A second session on the same database, closed with this one."""
        self._others.append(Session(self.cluster, self.dbname, user or self.user))
        return self._others[-1]

    def execute(self, query, *parameters):
        return self.connection.execute(query, parameters or None)

    def rows(self, query, *parameters):
        return self.execute(query, *parameters).fetchall()

    def records(self, query, *parameters):
        """Rows whose columns are attributes."""
        with self.connection.cursor(row_factory=psycopg.rows.namedtuple_row) as cursor:
            return cursor.execute(query, parameters or None).fetchall()

    def column(self, query, *parameters):
        return [value for (value,) in self.rows(query, *parameters)]

    def value(self, query, *parameters):
        (value,) = self.column(query, *parameters)
        return value

    def error(self, query, *parameters):
        """Runs a statement that must fail, and returns what the server said."""
        try:
            self.execute(query, *parameters)
        except psycopg.Error as failure:
            if failure.sqlstate is None:
                raise
            return Message(failure.diag)
        raise AssertionError(f"no error from: {query}")

    def start(self, query, *parameters):
        """Runs a statement in the background. Returns a future of its rows."""
        pool = ThreadPoolExecutor(1)
        future = pool.submit(self.rows, query, *parameters)
        pool.shutdown(wait=False)
        return future

    def wait_until_blocked(self, other):
        """Returns once the session `other` waits for a lock."""
        wait_until(lambda: self.value("SELECT pg_blocking_pids(%s) <> '{}'", other.pid))

    def psql(self, script):
        """Runs a script in a session of its own, each statement in its own transaction."""
        done = subprocess.run([self.cluster.program("psql"), "-X", "-vON_ERROR_STOP=1", self.dsn],
                              input=script, encoding="utf-8", capture_output=True)
        assert done.returncode == 0, done.stderr

    def dump(self, *options):
        return subprocess.check_output([self.cluster.program("pg_dump"), *options, self.dsn],
                                       encoding="utf-8")

    def check_pages(self):
        """Fails unless amcheck accepts every user table, with its TOAST table and indexes."""
        self.execute("CREATE EXTENSION IF NOT EXISTS amcheck")
        tables = "(SELECT oid, reltoastrelid FROM pg_class WHERE relkind = 'r' AND oid > 16383) t"
        assert not self.rows(f"SELECT * FROM {tables}, verify_heapam(t.oid, check_toast => true)")
        assert self.rows("SELECT bt_index_parent_check(indexrelid, true, true)"
                         f" FROM pg_index, {tables} WHERE indrelid IN (t.oid, t.reltoastrelid)")

    def add_trigger(self, table, body, when="BEFORE INSERT OR UPDATE"):
        """A row trigger; `body` is PL/pgSQL. Returns its name."""
        name = self.cluster.unique_name("hook")
        self.execute(
            f"CREATE FUNCTION public.{name}() RETURNS trigger LANGUAGE plpgsql"
            f" AS $body$ BEGIN {body}; RETURN NEW; END $body$;"
            f" CREATE TRIGGER {name} {when} ON {table}"
            f" FOR EACH ROW EXECUTE FUNCTION public.{name}()")
        return name

    def create_server(self, name, **options):
        """A pgsink server. A dict as an option's value is given as JSON."""
        statement = sql.SQL("CREATE SERVER {} FOREIGN DATA WRAPPER pgsink OPTIONS ({})")
        listed = sql.SQL(", ").join(_option(key, value) for key, value in options.items())
        self.execute(statement.format(sql.Identifier(name), listed))

    def alter_server(self, name, **options):
        """Adds or sets each option."""
        present = self.column(
            "SELECT option_name FROM pg_foreign_server, pg_options_to_table(srvoptions)"
            " WHERE srvname = %s", name)
        for key, value in options.items():
            verb = sql.SQL("SET" if key in present else "ADD")
            statement = sql.SQL("ALTER SERVER {} OPTIONS ({} {})")
            self.execute(statement.format(sql.Identifier(name), verb, _option(key, value)))


class Message:
    """An error or notice, copied because libpq's own does not outlive its callback."""

    def __init__(self, diagnostic):
        self.severity = diagnostic.severity_nonlocalized
        self.sqlstate = diagnostic.sqlstate
        self.message = diagnostic.message_primary
        self.detail = diagnostic.message_detail or ""
        self.hint = diagnostic.message_hint or ""
        self.context = diagnostic.context or ""
        self.text = "\n".join(filter(None, [self.message, self.detail, self.hint, self.context]))

    def __repr__(self):
        return f"{self.severity} {self.sqlstate}: {self.text}"


def _option(key, value):
    text = json.dumps(value) if isinstance(value, (dict, bool)) else str(value)
    return sql.SQL("{} {}").format(sql.Identifier(key), sql.Literal(text))
