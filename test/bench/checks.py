"""A check of a loaded target that is quick at any size: counts, sums and lengths."""

import math

from oracle.source import connect, describe_tables, quoted

# By PostgreSQL type: an aggregate for SQLite, and its equal for PostgreSQL.
AGGREGATES = {
    "text": ("total(length(CAST({} AS BLOB)))", "sum(octet_length({}))"),
    "bytea": ("total(length({}))", "sum(octet_length({}))"),
    "bigint": ("total({})", "sum({})"),
    "double precision": ("total({})", "sum({})"),
    "boolean": ("total({})", "sum({}::int)"),
}
PRESENT = ("count(nullif({}, ''))", "count({})")
DIFFERENCES = "SELECT sum(missing + different + extra)::int FROM pgsink_verify('apiary')"


class Totals:
    """The source's totals when this was made."""

    def __init__(self, path, kind="apiary", config=None):
        self._expected = {}
        with connect(path) as source:
            for table in list(describe_tables(source, kind, config or {})):
                pairs = [("count(*)", "count(*)")] + [
                    [form.format(quoted(name)) for form in AGGREGATES.get(kind, PRESENT)]
                    for name, kind in table.types.items()]
                there, here = zip(*pairs)
                totals = source.execute(*table.query(", ".join(there))).fetchone()
                self._expected[table.name] = dict(zip(here, totals))

    def check(self, db, schema="apiary", rows_only=False):
        for table, expected in self._expected.items():
            aggregates = ["count(*)"] if rows_only else list(expected)
            (totals,) = db.rows(f"SELECT {', '.join(aggregates)} FROM {schema}.{quoted(table)}")
            for aggregate, total in zip(aggregates, totals):
                assert math.isclose(total or 0, expected[aggregate], rel_tol=1e-11), (
                    f"{aggregate} of {table} is {total}, not {expected[aggregate]}")
