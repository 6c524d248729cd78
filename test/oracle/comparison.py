"""Compares a target with what the source says it must hold."""

import reprlib

from .source import quoted, read_tables
from .values import Json


class Oracle:
    """Takes a server's options. Of `config` it knows `enabled`, `deletes`, the column lists and
    filters that compare one value.

    It remembers the keys it has seen in the target, so that it notices an archive losing a row.
    """

    def __init__(self, session, name, **options):
        self.session = session
        self.options = {"kind": "apiary", "schema": name, "config": {}, **options}
        if self.options["kind"] == "apiary":
            self.options.setdefault("instance", name)
        self._seen = {}

    @property
    def prefix(self):
        return "apiary" if self.options["kind"] == "apiary" else "pgsink"

    def relation(self, table):
        return f"{quoted(self.options['schema'])}.{quoted(table)}"

    def forget(self, *tables):
        """For when these tables, or all, are meant to have lost their archive."""
        for table in tables or list(self._seen):
            self._seen.pop(table, None)

    def check(self, *tables):
        """Fails unless these tables, or all, are exact. The source must be at rest."""
        problems = self.problems(*tables)
        assert not problems, f"{len(problems)} differences:\n" + "\n".join(problems[:12])

    def problems(self, *names):
        tables = read_tables(self.options["database"], self.options["kind"], self.options["config"])
        assert set(names) <= {table.name for table in tables}
        return [f"{table.name}: {problem}" for table in tables if table.name in names or not names
                for problem in self._compare(table)]

    def _compare(self, table):
        types = dict(self.session.rows(
            "SELECT attname, format_type(atttypid, NULL) FROM pg_attribute"
            " WHERE attrelid = to_regclass(%s) AND attnum > 0", self.relation(table.name)))
        wrong = {name: kind for name, kind in table.types.items() if types.get(name) != kind}
        if wrong:
            yield f"lacks the columns {wrong}"
            return
        live, marked = self._read_target(table, f"{self.prefix}_deleted_at" in types)
        yield from self._compare_rows(table, live, marked)
        yield from self._compare_deletes(table, live, marked)
        yield from self._compare_quarantine(table)

    def _read_target(self, table, can_mark):
        """The rows that are not marked as deleted, and the keys of those that are."""
        columns = [quoted(name) + ("::text" if kind == "jsonb" else "")
                   for name, kind in table.types.items()]
        mark = f"{self.prefix}_deleted_at IS NOT NULL" if can_mark else "false"
        selection = f"{mark}, {', '.join(columns)} FROM {self.relation(table.name)}"
        live, marked = {}, set()
        for is_marked, *values in self._select(selection):
            row = {name: Json.parse(value) if kind == "jsonb" and value is not None else value
                   for (name, kind), value in zip(table.types.items(), values)}
            key = tuple(row[name] for name in table.key)
            assert key not in live and key not in marked, f"{table.name} has {key} twice"
            if is_marked:
                marked.add(key)
            else:
                live[key] = row
        return live, marked

    def _select(self, selection):
        query = f"SELECT {selection}"
        if "instance" not in self.options:
            return self.session.rows(query)
        return self.session.rows(f"{query.replace('%', '%%')} WHERE {self.prefix}_instance = %s",
                                 self.options["instance"])

    @staticmethod
    def _compare_rows(table, live, marked):
        for key, expected in table.rows.items():
            if key not in live:
                yield f"{key} is {'marked as deleted' if key in marked else 'missing'}"
                continue
            for name, value in expected.items():
                if live[key][name] != value:
                    yield f"{key} has {name} = {_short(live[key][name])}, not {_short(value)}"

    def _compare_deletes(self, table, live, marked):
        held = live.keys() | marked
        gone = held - table.rows.keys() - table.refused_keys
        wrong = {"mirror": gone, "mark": gone - marked, "keep": set()}[table.deletes]
        for key in wrong:
            yield f"{key} is gone from the source, and the policy is {table.deletes}"
        if table.deletes != "mirror":
            for key in self._seen.get(table.name, set()) - held:
                yield f"{key} was lost from the archive"
        self._seen[table.name] = held if table.deletes != "mirror" else set()

    def _compare_quarantine(self, table):
        quarantine = self.relation(f"{self.prefix}_quarantine")
        entries = [(key, repaired) for name, key, repaired in self._select(
            f"table_name, row_key, repaired FROM {quarantine}") if name == table.name]
        # An archive may keep the entry of a row that the source has since deleted.
        exact = table.deletes == "mirror"
        if self.options["kind"] == "apiary":
            present = {str(key[0]) for key in table.rows.keys() | table.refused_keys if key}
            entries, exact = [entry for entry in entries if entry[0] in present], True
        repaired = sum(repaired for _, repaired in entries)
        refused = len(entries) - repaired
        spare = refused - table.refused, repaired - table.repaired
        if min(spare) < 0 or (exact and max(spare) > 0):
            yield (f"the quarantine has {refused} refused and {repaired} repaired rows,"
                   f" not {table.refused} and {table.repaired}")


def _short(value):
    return reprlib.repr(value) if isinstance(value, (str, bytes)) else repr(value)[:200]
