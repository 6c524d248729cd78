"""For kind sqlite, the values choose a column's type and the unit of its times.

Replicas and foreign tables must agree, so each test runs for both.
"""

import pytest

MARCH = "2024-03-01 12:00:00+00"
TIMESTAMPTZ = "timestamp with time zone"
UUID = "0a0b0c0d-0000-4000-8000-00000000000f"


class Arrival:
    """The file's table `t`, once it has been replicated or imported into the schema `s`."""

    def __init__(self, db, sqlite, way):
        self.db, self.sqlite, self.way = db, sqlite, way
        db.execute("SET timezone = 'UTC'")

    def bring(self, **options):
        self.db.create_server("s", database=self.sqlite.path, kind="sqlite", **options)
        self.db.execute("SELECT pgsink_sync('s')" if self.way == "replica" else
                        "CREATE SCHEMA s; IMPORT FOREIGN SCHEMA main FROM SERVER s INTO s")

    def fill(self, columns):
        """Each of `columns` is a declaration and its values, as SQL. They are named c0, c1, ..."""
        definitions = ", ".join(f"c{i} {column[0]}" for i, column in enumerate(columns))
        script = f"CREATE TABLE t (id INTEGER PRIMARY KEY, {definitions});"
        for row in range(max(len(column[1]) for column in columns)):
            values = [values[row] if row < len(values) else "NULL" for _, values, *_ in columns]
            script += f"INSERT INTO t VALUES ({row}, {', '.join(map(str, values))});"
        self.sqlite.execute(script)

    def column(self, name):
        """Its type, and its values as text."""
        return (self.db.value(f"SELECT pg_typeof({name})::text FROM s.t LIMIT 1"),
                self.db.column(f"SELECT {name}::text FROM s.t"
                               f" WHERE {name} IS NOT NULL ORDER BY id"))

    def warnings(self):
        return [notice.message for notice in self.db.notices if notice.severity == "WARNING"]


@pytest.fixture(params=["replica", "foreign"])
def arrival(request, db, sqlite):
    return Arrival(db, sqlite, request.param)


def check_columns(arrival, columns, **options):
    arrival.fill(columns)
    arrival.bring(**options)
    for i, (declared, values, *expected) in enumerate(columns):
        assert arrival.column(f"c{i}") == tuple(expected), (declared, values)


def test_a_column_gets_a_type_that_holds_its_values(arrival):
    check_columns(arrival, [
        ("INTEGER", [1, 2], "bigint", ["1", "2"]),
        ("INTEGER", [2**63 - 1, 2.25], "numeric", [str(2**63 - 1), "2.25"]),
        ("NUMBER", [9, 10.5], "numeric", ["9", "10.5"]),
        ("NUMBER", ["'one'", "'two'", 3], "text", ["one", "two", "3"]),
        ("BOOLEAN", [0, "'t'"], "boolean", ["false", "true"]),
        ("BOOLEAN", [0, 1, 2], "bigint", ["0", "1", "2"]),
        ("UUID", [f"x'{UUID.replace('-', '')}'", f"'{UUID.upper()}'"], "uuid", [UUID, UUID]),
        ("UUID", [f"'{UUID}'", "'user-7'"], "text", [UUID, "user-7"]),
        ("DATE", ["'2024-03-01'", 1709251200000], "date", ["2024-03-01"] * 2),
        ("DATE", [20240301, 19691231], "date", ["2024-03-01", "1969-12-31"]),
        ("DATE", ["'2024-03-01 22:17:07'", 2460371.25], TIMESTAMPTZ,
         ["2024-03-01 22:17:07+00", "2024-03-01 18:00:00+00"]),
        ("INTEGER", [1709294400, "'2024-03-01 12:00:00'"], TIMESTAMPTZ, [MARCH] * 2),
    ])
    assert not arrival.warnings()


def test_the_unit_of_a_time_is_its_column_s(arrival):
    check_columns(arrival, [("DATETIME", values, TIMESTAMPTZ, expected) for values, expected in [
        ([1709294400000, 45792000000, -15897600000],
         [MARCH, "1971-06-15 00:00:00+00", "1969-07-01 00:00:00+00"]),
        ([1709294400, 45792000, 253402300799],
         [MARCH, "1971-06-15 00:00:00+00", "9999-12-31 23:59:59+00"]),
        ([1709294400000000, 45792000000000], [MARCH, "1971-06-15 00:00:00+00"]),
        ([1709294400000000000, 0], [MARCH, "1970-01-01 00:00:00+00"]),
        ([638448912000000000], [MARCH]),
        ([13353768000000000], [MARCH]),
        (["'2024-03-01T13:00+01:00'", 2460371.0, 1709294400], [MARCH] * 3),
    ]])
    assert not arrival.warnings()
    assert arrival.db.column("SELECT id FROM s.t WHERE c0 BETWEEN '1971-01-01' AND '1972-01-01'"
                             ) == [1]


@pytest.mark.parametrize("marker, number", [
    ("Z_METADATA", 730987200), ("knex_migrations", 45792000000)])
def test_a_writer_that_can_be_recognised_settles_the_unit(arrival, marker, number):
    arrival.sqlite.execute(f"CREATE TABLE {marker} (x)")
    expected = MARCH if marker == "Z_METADATA" else "1971-06-15 00:00:00+00"
    check_columns(arrival, [("TIMESTAMP", [number], TIMESTAMPTZ, [expected])])
    assert not arrival.warnings()


def test_real_doubt_is_warned_of(arrival):
    check_columns(arrival, [("TIMESTAMP", [730987200], TIMESTAMPTZ, ["1993-03-01 12:00:00+00"])])
    (warning,) = arrival.warnings()
    assert "c0" in warning and "time_formats" in warning


def test_time_formats_states_the_unit_and_makes_a_time(arrival):
    numbers = {"unix_s": 1709294400, "unix_ms": 1709294400000, "unix_us": 1709294400 * 10**6,
               "unix_ns": 1709294400 * 10**9, "julian": 2460371.0, "apple": 730987200,
               "dotnet": 638448912000000000, "webkit": 13353768000000000}
    formats = {f"c{i}": unit for i, unit in enumerate(numbers)}
    check_columns(arrival, [("INTEGER", [number], TIMESTAMPTZ, [MARCH])
                            for number in numbers.values()],
                  config={"tables": {"t": {"time_formats": formats}}})
    assert not arrival.warnings()


def test_a_long_table_is_sampled_to_its_end(arrival):
    arrival.sqlite.execute("""
        CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER);
        WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)
        INSERT INTO t SELECT i, iif(i = 29990, 0.5, 1) FROM n""")
    arrival.bring()
    assert arrival.db.value("SELECT sum(n) FROM s.t") == 29999.5


def test_a_foreign_column_s_unit_stays_and_can_be_stated(db, sqlite):
    arrival = Arrival(db, sqlite, "foreign")
    arrival.fill([("DATETIME", [1709294400000, 730987200]), ("DATETIME", [])])
    sqlite.execute("CREATE VIEW v AS SELECT c0 AS at FROM t")
    arrival.bring()
    sqlite.execute("DELETE FROM t WHERE id = 0; UPDATE t SET c1 = 45792000000")
    assert arrival.column("c0")[1] == db.column("SELECT at::text FROM s.v") == [
        "1970-01-09 11:03:07.2+00"]
    assert arrival.column("c1")[1] == ["1971-06-15 00:00:00+00"]
    db.execute("ALTER FOREIGN TABLE s.t ALTER c0 OPTIONS (ADD time_format 'apple')")
    assert arrival.column("c0")[1] == [MARCH]
    assert "unix_ms" in db.error(
        "ALTER FOREIGN TABLE s.t ALTER c0 OPTIONS (SET time_format 'unix_mss')").hint


def test_kind_apiary_goes_by_the_declaration_alone(db, sqlite):
    sqlite.execute("CREATE TABLE t (a INTEGER, b NUMBER, c DATE);"
                   " INSERT INTO t VALUES (2.25, 9, '2024-03-01 12:00')")
    db.create_server("s", database=sqlite.path)
    db.execute("IMPORT FOREIGN SCHEMA main FROM SERVER s INTO public")
    assert db.column("SELECT atttypid::regtype::text FROM pg_attribute WHERE attrelid = "
                     "'t'::regclass AND attnum > 0 ORDER BY attnum") == ["bigint", "text", "date"]
