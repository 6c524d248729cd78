"""A server of kind postgres, with sessions on both its ends."""

import contextlib
import re

from harness import wait_until
from harness.installation import pg_config

SOURCE_SETTINGS = {"wal_level": "logical", "max_slot_wal_keep_size": "1GB", "autovacuum": "off",
                   "max_replication_slots": 20, "max_wal_senders": 20, "wal_writer_delay": "5ms"}
PLAIN = "CREATE TABLE t (id int PRIMARY KEY, v text)"
FILLED = PLAIN + "; INSERT INTO t VALUES (1, 'a'), (2, 'b')"
PARTITIONED = """CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
    CREATE TABLE high (v text, id int NOT NULL);
    ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
    INSERT INTO t VALUES (1, 'a'), (11, 'b')"""
PASSING_PARTITION = """CREATE TABLE guest PARTITION OF t DEFAULT;
    INSERT INTO t VALUES (2, 'stays'), (30, 'leaves'); DROP TABLE guest"""


class Capture:
    """`source` and `db` are sessions. The server lands its tables in the schema `schema`."""

    def __init__(self, db, source, name="up"):
        self.db = db
        self.source = source
        self.name = name
        self.schema = name

    def create(self, tables=("t",), user="postgres", password=None, defaults=None, **options):
        """`tables` is the config's key of that name, or a list of names."""
        tables = tables if isinstance(tables, dict) else {name: {} for name in tables}
        self.schema = options.get("schema", self.name)
        self.db.create_server(self.name, **{
            "kind": "postgres", "host": "127.0.0.1", "port": self.source.cluster.port,
            "dbname": self.source.dbname, "encryption": "prefer",
            "config": {"tables": tables, "defaults": defaults or {}}, **options})
        secret = f", password '{password}'" if password else ""
        self.db.execute(f"CREATE USER MAPPING FOR CURRENT_USER SERVER {self.name}"
                        f" OPTIONS (user '{user}'{secret})")
        return self

    def start(self, ddl=PLAIN, tables=("t",), **options):
        """Makes the source's tables and the server, and loads."""
        self.source.execute(ddl)
        self.create(tables, **options).sync()
        return self

    def call(self, function, arguments=""):
        return self.db.value(f"SELECT pgsink_{function}('{self.name}'{arguments})")

    def sync(self):
        return self.call("sync")

    def error(self, function="sync"):
        return self.db.error(f"SELECT pgsink_{function}('{self.name}')")

    def after(self, *statements, table="t", columns="*"):
        """Runs each statement on the source, then a pass, and checks the table."""
        for statement in statements:
            self.source.execute(statement)
        changed = self.sync()
        self.check(table, columns)
        return changed

    def rows(self, table="t", columns="*"):
        return spelled(self.db, f"{self.schema}.{table}", columns)

    def is_equal(self, table="t", columns="*"):
        return self.rows(table, columns) == spelled(self.source, table, columns)

    def check(self, table="t", columns="*"):
        assert self.rows(table, columns) == spelled(self.source, table, columns)

    def converge(self, table="t", columns="*"):
        wait_until(lambda: self.db.value("SELECT to_regclass(%s)",
                                         f"{self.schema}.{table.split()[0]}"))
        wait_until(lambda: self.is_equal(table, columns))

    def differences(self, repair=False):
        return self.db.rows("SELECT table_name, missing, different, extra FROM pgsink_verify(%s,"
                            " repair => %s) WHERE missing + different + extra > 0",
                            self.name, repair)

    def doctor(self, severity="error"):
        return self.db.column("SELECT concat_ws(' | ', table_name, message, hint)"
                              " FROM pgsink_doctor(%s) WHERE severity = %s", self.name, severity)

    def status(self):
        return self.db.records("SELECT * FROM pgsink_status WHERE server = %s", self.name)[0]

    def await_state(self, state):
        wait_until(lambda: self.status().state == state)
        return self.status()

    def await_failure(self):
        """The status once the follower has failed, which an earlier call may have done too."""
        wait_until(lambda: self.status().pass_errors_total > self._errors_before_following)
        return self.status()

    @contextlib.contextmanager
    def following(self):
        self._errors_before_following = self.status().pass_errors_total
        self.call("follow")
        try:
            yield
        finally:
            self.call("pause")
            wait_until(lambda: not any(slot.active for slot in self.slots()))

    def slots(self):
        return self.source.records("SELECT * FROM pg_replication_slots"
                                   " WHERE database = current_database()")

    def made_on_source(self):
        """The names of slots, and of publications."""
        return ([slot.slot_name for slot in self.slots()],
                self.source.column("SELECT pubname::text FROM pg_publication"))

    def has_confirmed(self, lsn):
        return self.source.value("SELECT bool_and(confirmed_flush_lsn >= %s) FROM"
                                 " pg_replication_slots WHERE database = current_database()", lsn)

    def source_lsn(self):
        return self.source.value("SELECT pg_current_wal_lsn()::text")


def server_version():
    return int(re.findall(r"\d+", pg_config("version"))[0])


def spelled(session, table, columns):
    """Each row as PostgreSQL spells it, in order, whatever the session's settings."""
    with session.connection.transaction():
        session.execute("SET LOCAL TimeZone = UTC; SET LOCAL DateStyle = ISO;"
                        " SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 1;"
                        " SET LOCAL bytea_output = hex")
        return sorted(session.column(f"SELECT r::text FROM (SELECT {columns} FROM {table}) r"))


@contextlib.contextmanager
def source_database(cluster, options=""):
    """A new database, which can be dropped afterwards even if its slots are being read."""
    with cluster.database(options, extension=False) as session:
        try:
            yield session
        finally:
            with cluster.connect() as admin:
                admin.execute(f"ALTER DATABASE {session.dbname} ALLOW_CONNECTIONS false")
                wait_until(lambda: not admin.rows(
                    "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots"
                    " WHERE active AND database = %s", session.dbname))
