"""Random SQLite tables, full of every form that a value can be stored in."""

import datetime
import uuid
from dataclasses import dataclass


@dataclass(frozen=True)
class Text:
    """Bytes stored as TEXT, valid or not."""

    raw: bytes


WORDS = ["", "a", "A", "a ", "ab", "aB", "abc", "a_c", "a%", "a\\b", "aZ", "aZz", "a[", "b", "é",
         "É", "éa", "日本", "😀", "1", "01", "1.0", "1.5", "12", "-3", "1e+20", "Infinity", "\\xff",
         "a\ufffd", "a\ufffdb", "it's", "9007199254740993"]
UUIDS = [uuid.UUID(int=n * 0x1234567890ABCDEF0123456789ABCDE) for n in range(6)]
JUNK = [None, None, "", " ", "n/a", b"", b"\xff", b"1", 4.75, 2**40, Text(b"a\0"), Text(b"a\xffb")]
DAYS = [datetime.datetime(*day) for day in
        [(1969, 12, 31), (1999, 12, 31), (2000, 1, 2), (2024, 2, 29),
         (2024, 12, 31), (2033, 5, 18)]]


def any_integer(random):
    extreme = random.choice([2**31, 2**53 + 1, 2**63 - 1, -2**63])
    choices = [random.randint(-3, 12), random.randint(0, 3000), extreme]
    return random.choice(choices[:random.randint(1, 3)])


def any_time(random, whole_days=False):
    hours = 0 if whole_days else random.choice([0, 0, 1, 11.5, 23, 23.9999])
    return random.choice(DAYS) + datetime.timedelta(days=random.randint(-4, 4), hours=hours)


def stored_integer(random):
    value = any_integer(random)
    return random.choice([value] * 8 + [float(value), str(value), f" {value}.0"])


def stored_real(random):
    value = random.choice([any_integer(random), random.randint(-8, 40) / 10])
    return random.choice([value] * 8 + [str(value), "-inf", "NaN", float("inf")])


def stored_boolean(random):
    return random.choice([0, 1, 0, 1, 1.0, "t", "False", "YES", " no", "1", 2])


def stored_text(random):
    word = random.choice(WORDS) + random.choice(["", "", "", str(random.randint(0, 40))])
    return random.choice([word] * 6 + [word.encode(), 1, 12, 1.0, 1.5, 1e20, 2**53 + 1])


def stored_uuid(random):
    value = random.choice(UUIDS)
    return random.choice([str(value), str(value).upper(), value.hex, value.bytes])


def stored_time(random, whole_days=False):
    time = any_time(random, whole_days)
    minutes = random.choice([0, 0, -240, 330, 840, -720, 959, -959])
    local = time if whole_days else time + datetime.timedelta(minutes=minutes)
    offset = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
    micros = (time - datetime.datetime(1970, 1, 1)) // datetime.timedelta(microseconds=1)
    return random.choice([f"{local}{offset}"] * 4 + [
        str(time), f"{time.isoformat()}Z", str(time.date()), f" {local}{offset}",
        f"{local} {offset.replace(':', '')} XYZ m=+1.5", str(time).replace("-", "/"),
        f"{local:%a %b %d %Y %T} GMT{offset}", f"{time:%d %b %Y %T} GMT", f"{time:%-d %B %Y}",
        f"{time:%Y%m%dT%H%M%S}Z", f"{time:%Y:%m:%d %T}", f"{time:%Y.%-m.%-d}", f'"{time}"',
        str(time).encode(), f"{time} or so", micros // 10**6, micros / 10**6, micros // 1000,
        micros, micros * 1000, str(micros // 10**6), 2440587.5 + micros / 86400e6,
        micros / 10**6 - 978307200, micros * 10 + 621355968000000000, int(f"{time:%Y%m%d}")])


def stored_date(random):
    return stored_time(random, whole_days=True)


# For each family: its values, what SQLite may declare, and what PostgreSQL may.
FAMILIES = {
    "integer": (stored_integer, ["INTEGER", "NUMERIC"],
                ["bigint", "bigint", "integer", "smallint"]),
    "real": (stored_real, ["REAL", "NUMERIC"], ["float8", "float8", "float4", "numeric"]),
    "boolean": (stored_boolean, ["BOOLEAN"], ["boolean"]),
    "text": (stored_text, ["TEXT", "TEXT", "STRING"],
             ["text", "text", "varchar", 'text COLLATE "C"']),
    "bytes": (stored_text, ["BLOB"], ["bytea"]),
    "uuid": (stored_uuid, ["UUID"], ["uuid"]),
    "time": (stored_time, ["TIMESTAMP", "DATETIME"], ["timestamptz", "timestamptz", "timestamp"]),
    "date": (stored_date, ["DATE"], ["date"]),
}
COLLATIONS = ["", "", "", " COLLATE NOCASE", " COLLATE RTRIM"]
TIME_FORMATS = ["unix_s", "unix_ms", "unix_us", "julian", "apple", "dotnet", "yyyymmdd",
                "magnitude"]


@dataclass
class Column:
    name: str
    family: str
    declared: str
    type: str

    def definition(self, random):
        """As a foreign table's column."""
        if self.family not in ("time", "date") or random.random() < 0.3:
            return f"{self.name} {self.type}"
        option = random.choice(["time_format", "inferred_time_format"])
        return f"{self.name} {self.type} OPTIONS ({option} '{random.choice(TIME_FORMATS)}')"


class MessyTable:
    """`id` is unique. The other columns are random in type, collation, indexes and content."""

    def __init__(self, random, name, text_types=()):
        self.name = name
        self.form = random.choice(["rowid", "rowid", "rowid", "keyed", "without rowid", "view"])
        self.columns = [Column("id", "integer", "INTEGER", "bigint")]
        families = ["integer", "text", "time", *random.choices(list(FAMILIES), k=3)]
        for number, family in enumerate(families):
            _, declarations, types = FAMILIES[family]
            declared = random.choice(declarations * 3 + ["TEXT", ""]) + random.choice(COLLATIONS)
            types = [*types, *text_types] if family == "text" else types
            self.columns.append(Column(f"c{number}", family, declared, random.choice(types)))
        self.stored_name = f"{name}_rows" if self.form == "view" else name

    def create(self, random, connection):
        key = "INT PRIMARY KEY" if self.form == "keyed" else "INTEGER PRIMARY KEY"
        columns = ", ".join(f"{column.name} {column.declared}" for column in self.columns[1:])
        suffix = "WITHOUT ROWID" if self.form == "without rowid" else ""
        connection.execute(f"CREATE TABLE {self.stored_name}(id {key}, {columns}) {suffix}")
        if self.form == "view":
            connection.execute(f"CREATE VIEW {self.name} AS SELECT * FROM {self.stored_name}")
        self._fill(random, connection)
        for number in range(random.randint(1, 6)):
            indexed = random.sample(self.columns[1:], random.choice([1, 1, 2]))
            keys = ", ".join(column.name + random.choice(COLLATIONS) + random.choice(["", " DESC"])
                             for column in indexed)
            partial = random.choice(["", "", "", "", "WHERE id % 2"])
            connection.execute(
                f"CREATE INDEX {self.name}_{number} ON {self.stored_name}({keys}) {partial}")

    def _fill(self, random, connection):
        count = random.choice([0, 30, 400, 400, 6000])
        ids = random.sample(range(-5, 2 * count), count)
        if count and random.random() < 0.3:
            ids += [-2**63, 2**40, 2**63 - 1]
        junk = random.choice([0, 0.02, 0.3])
        for row_id in ids:
            values = [random.choice(JUNK) if random.random() < junk
                      else FAMILIES[column.family][0](random)
                      for column in self.columns[1:]]
            marks = ", ".join("CAST(? AS TEXT)" if isinstance(value, Text) else "?"
                              for value in values)
            connection.execute(f"INSERT INTO {self.stored_name} VALUES (?, {marks})",
                               [row_id, *(getattr(value, "raw", value) for value in values)])
