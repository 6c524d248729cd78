"""Random queries over messy tables. Each is (SQL, whether its order is fixed)."""

from messy import UUIDS, WORDS, any_integer, any_time

COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">="]


def quoted(text):
    return "'" + str(text).replace("'", "''") + "'"


class Queries:
    def __init__(self, random, tables):
        self.random = random
        self.tables = tables

    def any(self):
        shape = self.random.choice([self.filter, self.filter, self.top, self.aggregate, self.join,
                                    self.subquery])
        return shape(self.random.choice(self.tables))

    def constant(self, column):
        random = self.random
        word = random.choice(WORDS) + random.choice(["", "", "1", "7"])
        time = quoted(any_time(random, whole_days=column.family == "date"))
        return random.choice({
            "integer": [f"({any_integer(random)})"] * 6 + ["2.5", "7::smallint"],
            "real": [f"({any_integer(random)})", "0.1", "0.1::float4", "1.5", "'NaN'",
                     "'-Infinity'"],
            "boolean": ["true", "false"],
            "text": [quoted(word)],
            "bytes": [f"'\\x{word.encode().hex()}'::bytea", "'\\xff'::bytea", "'\\x6100'::bytea"],
            "uuid": [quoted(random.choice(UUIDS))],
            "time": [time, f"{time}::timestamptz", f"{time}::timestamp", f"{time}::date",
                     f"{time}::timestamptz - interval '1 day'", "'infinity'", "'-infinity'"],
            "date": [f"{time}::date"] * 4 + [f"{time}::timestamp", "'infinity'"],
        }[column.family])

    def literal(self):
        return self.random.choice(WORDS).replace("\\", "\\\\")

    def pattern(self):
        parts = [self.random.choice(["%", "_", "%", "\\_", self.literal()])
                 for _ in range(self.random.randint(0, 3))]
        start = self.random.choice(["", self.literal()])
        return quoted(start + "".join(parts))

    def condition(self, table, prefix=""):
        random = self.random
        column = random.choice(table.columns)
        name = prefix + column.name
        one, other = self.constant(column), self.constant(column)
        more = [self.constant(column) for _ in range(random.choice([0, 2, 9]))]
        listed = ", ".join([one, other, *more, *random.choice([[], [], ["NULL"]])])
        choices = [
            f"{name} {random.choice(COMPARISONS)} {one}",
            f"{name} {random.choice(COMPARISONS)} {one}",
            f"{one} {random.choice(COMPARISONS)} {name}",
            f"{name} BETWEEN {one} AND {other}",
            f"{name} {random.choice(['IN', 'IN', 'NOT IN'])} ({listed})",
            f"{name} IS {random.choice(['', 'NOT '])}NULL",
            random.choice([
                f"({name} = {one} OR {prefix}id < 5)",
                f"({name} = {one} OR {other} = {name})",
                f"{name} >= (SELECT min({column.name}) FROM {table.name} WHERE id > 20)"
                if column.family in ("integer", "real", "time", "date") else f"{name} IS NOT NULL",
                f"{name} {random.choice(['= ANY', '<> ALL'])}"
                f" (ARRAY(SELECT {column.name} FROM {table.name}"
                f" ORDER BY id LIMIT {random.choice([0, 3, 300])}))"]),
        ]
        if column.family == "text":
            choices += [f"{name} {random.choice(['', '', 'NOT '])}LIKE {self.pattern()}"] * 3
        if column.family == "boolean":
            choices += [name, f"NOT {name}", f"{name} IS FALSE", f"{name} IS NOT TRUE"]
        return random.choice(choices)

    def where(self, table, prefix="", counts=(0, 1, 1, 2)):
        conditions = [self.condition(table, prefix) for _ in range(self.random.choice(counts))]
        return " AND ".join(conditions) or "true"

    def names(self, table, most=3):
        columns = self.random.sample(table.columns, self.random.randint(1, most))
        return [column.name for column in columns]

    def filter(self, table):
        where = self.where(table, counts=(1, 1, 1, 2, 3))
        return f"SELECT {', '.join(self.names(table))} FROM {table.name} WHERE {where}", False

    def top(self, table):
        random = self.random
        keys = [*self.names(table, 2)[:random.choice([0, 1, 1, 2])], "id"]
        order = ", ".join(f"t.{key}" + random.choice(["", " DESC"])
                          + random.choice(["", " NULLS FIRST", " NULLS LAST"]) for key in keys)
        limit = f"LIMIT {random.choice([1, 3, 20, 'ALL'])} OFFSET {random.choice([0, 0, 2])}"
        return (f"SELECT id, {', '.join(self.names(table))} FROM {table.name} t"
                f" WHERE {self.where(table)} ORDER BY {order} {limit}", True)

    def aggregate(self, table):
        groups = [name for name in self.names(table, 2) if self.random.random() < 0.5]
        groups = [column.name for column in table.columns
                  if column.name in groups and column.type != "numeric"]
        # A sum of reals depends on the order of the rows, which a rowid fixes and sorting does not.
        is_ordered = table.form in ("rowid", "keyed") and not groups
        calls = ["count(*)"]
        for column in table.columns:
            calls.append(f"count({column.name})")
            if column.family in ("integer", "real", "time", "date", "text"):
                calls += [f"min({column.name})", f"max({column.name})"]
            if column.family == "integer" or (column.family == "real" and is_ordered):
                calls += [f"sum({column.name})", f"avg({column.name})"]
        chosen = self.random.sample(calls, self.random.choice([1, 1, 4]))
        grouping = f"GROUP BY {', '.join(groups)}" if groups else ""
        having = self.random.choice(["", "", "HAVING count(*) > 2"])
        return (f"SELECT {', '.join(groups + chosen)} FROM {table.name} WHERE {self.where(table)}"
                f" {grouping} {having}", False)

    def matching(self, table):
        """Another table, and an equality between a column of each."""
        other = self.random.choice(self.tables)
        ours, theirs = self.random.choice([
            (a, b) for a in table.columns for b in other.columns
            if a.family == b.family and ("COLLATE" not in a.type or a.type == b.type)])
        return other, f"a.{ours.name} = b.{theirs.name}"

    def join(self, table):
        other, equal = self.matching(table)
        kind = self.random.choice(["JOIN", "LEFT JOIN"])
        return (f"SELECT a.id, count(b.id), sum(b.id) FROM {table.name} a {kind} {other.name} b"
                f" ON {equal} AND {self.where(other, 'b.')}"
                f" WHERE a.id BETWEEN 3 AND 20 GROUP BY 1", False)

    def subquery(self, table):
        other, equal = self.matching(table)
        inner = f"FROM {other.name} b WHERE {equal} AND {self.where(other, 'b.', (0, 1))}"
        value = self.random.choice([f"(SELECT count(*) {inner})", f"EXISTS (SELECT {inner})",
                                    f"(SELECT b.id {inner} ORDER BY b.id DESC LIMIT 1)",
                                    f"(SELECT max(b.c2) {inner})"])
        return f"SELECT a.id, {value} FROM {table.name} a WHERE a.id BETWEEN 3 AND 20", False
