"""Foreign tables on a test's file, and a local copy to compare them with."""

import json
import os


class Foreign:
    """The server `file`. Its tables are in the schema `live`, and their copies in `copy`."""

    def __init__(self, db, path, **options):
        self.db = db
        self.path = path
        db.create_server("file", database=path, **{"kind": "sqlite", **options})
        db.execute("CREATE SCHEMA live; CREATE SCHEMA copy; SET search_path = live, public")

    def import_all(self, clause=""):
        self.db.execute(f"IMPORT FOREIGN SCHEMA main FROM SERVER file INTO live {clause}")
        return self

    def redeclare(self, table, **types):
        for column, type_name in types.items():
            self.db.execute(f"ALTER FOREIGN TABLE live.{table} ALTER {column} TYPE {type_name}")

    def tolerate(self, table):
        self.db.execute(f"ALTER FOREIGN TABLE live.{table} OPTIONS (ADD on_error 'null')")

    def tables(self):
        return self.db.column(
            "SELECT relname FROM pg_class WHERE relnamespace = 'live'::regnamespace ORDER BY 1")

    def types(self, table):
        return dict(self.db.rows(
            "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
            " WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
            table))

    def copy_all(self):
        for table in self.tables():
            self.db.execute(f'CREATE TABLE copy."{table}" AS TABLE live."{table}"')

    def texts(self, query, schema="live"):
        """The rows of the last statement as the server prints them."""
        cursor = self.db.execute(f"SET search_path = {schema}, public; {query}")
        while cursor.nextset():
            pass
        result = cursor.pgresult
        return [tuple(result.get_value(row, column) for column in range(result.nfields))
                for row in range(result.ntuples)]

    def check(self, query, ordered=False):
        """Asserts that the query gives what it gives on the copy, and returns that."""
        expected, found = self.texts(query, "copy"), self.texts(query, "live")
        if not ordered:
            expected, found = sorted(expected, key=repr), sorted(found, key=repr)
        assert found == expected, query
        return found

    def scans(self, query):
        """The Foreign Scan nodes of the plan, after running it."""
        (text,), = self.texts(f"EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) {query}")
        return list(_foreign_scans(json.loads(text)[0]["Plan"]))

    def pages(self, query):
        return sum(scan["SQLite Pages"] for scan in self.scans(query))

    def open_files(self):
        """Those of the source's files that the session's backend has open."""
        found = []
        for entry in os.scandir(f"/proc/{self.db.pid}/fd"):
            try:
                found.append(os.readlink(entry.path))
            except FileNotFoundError:
                pass
        return [name for name in found if name.startswith(str(self.path))]

    def threads(self):
        return len(os.listdir(f"/proc/{self.db.pid}/task"))


def _foreign_scans(node):
    if node["Node Type"] == "Foreign Scan":
        yield node
    for child in node.get("Plans", []):
        yield from _foreign_scans(child)
