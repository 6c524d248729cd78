"""What foreign tables make of the values that SQLite files really hold."""

import datetime
import json
from decimal import Decimal
from random import Random

import pytest

from foreign import Foreign


@pytest.fixture
def table(db, sqlite):
    """Makes and imports `t(id, v)` from v's declaration and its values as SQL."""
    def make(declared, *values, redeclared=None):
        rows = ", ".join(f"({value})" for value in values)
        sqlite.execute(f"CREATE TABLE t(id INTEGER PRIMARY KEY, v {declared});"
                       f" INSERT INTO t(v) VALUES {rows}")
        foreign = Foreign(db, sqlite.path).import_all()
        if redeclared:
            foreign.redeclare("t", v=redeclared)
        db.execute("SET timezone = 'UTC'")
        return foreign

    return make


def ids(db, where):
    return db.column(f"SELECT id FROM t WHERE {where} ORDER BY id")


NOON = "2024-03-01 12:00:00+00"


@pytest.mark.parametrize("declared, redeclared, values", [
    ("INTEGER", None, {"7": "7", "''": None, "NULL": None}),
    ("INTEGER", "text", {"4": "4", "4.75": "4.75", "'n/a'": "n/a", "x'ff'": r"\xff"}),
    ("TIMESTAMP", "text", {"1709294400": "1709294400", "'soon'": "soon", "0.5": "0.5"}),
    ("BLOB", None, {"'né'": r"\x6ec3a9", "x''": r"\x", "x'00ff'": r"\x00ff"}),
    ("REAL", None, {"1e999": "Infinity", "'-inf'": "-Infinity", "0.1+0.2": "0.30000000000000004"}),
    ("DATETIME", None, {"1709294400000": NOON, "'2024-03-01 12:00:00'": NOON, "2460371.0": NOON,
                        "'2024-03-01 08:00:00 -0400 -04 m=+3.1'": NOON,
                        "0": "1970-01-01 00:00:00+00"}),
    ("BOOLEAN", None, {"1": "t", "0": "f", "'t'": "t", "'False'": "f"}),
    ("NUMERIC DEFAULT false", "boolean", {"false": "f", "true": "t"}),
    ("DECIMAL(4,1)", None, {"12345.678": "12345.678", "3": "3"}),
    ("TEXT", "integer", {"' 42'": "42", "'1e3'": "1000"}),
    ("TEXT", "date", {"'2024-03-01'": "2024-03-01"}),
    ("TEXT", "interval", {"'90 minutes'": "01:30:00", "''": None}),
    ("TEXT", "varchar(3)", {"'abc'": "abc"}),
    ("TEXT", "int[]", {"'{1,2}'": "{1,2}"}),
    ("JSON", None, {"""'{"b": 1.50, "a": 1e2}'""": '{"a": 100, "b": 1.50}',
                    "'no'": '"no"', "7": "7"}),
    ("JSON", "json", {"""'{"b":1, "a":2}'""": '{"b":1, "a":2}', "'no'": '"no"'}),
    ("UUID", "uuid", dict.fromkeys(
        ["'0A0B0C0D-0000-4000-8000-00000000000F'", "x'0a0b0c0d00004000800000000000000f'"],
        "0a0b0c0d-0000-4000-8000-00000000000f")),
    ("TEXT", "bytea", {"CAST(x'6162006364' AS TEXT)": r"\x6162006364"}),
])
def test_values_arrive_without_a_warning(db, table, declared, redeclared, values):
    foreign = table(declared, *values, redeclared=redeclared)
    found = [value and value.decode() for (value,) in foreign.texts("SELECT v FROM t ORDER BY id")]
    assert found == list(values.values())
    assert not db.notices


@pytest.mark.parametrize("declared, values, expected", [
    ("INTEGER", ["7", "''", "NULL"], {"v IS NULL": [2, 3], "v > 5": [1]}),
    ("TEXT", ["x'6ec3a9'", "''"], {"v = 'né'": [1], "v LIKE 'n_'": [1]}),
    ("REAL", ["1e999", "-1e999", "'-inf'", "'nan'"], {"v < 0": [2, 3], "v > 1e308": [1, 4]}),
    ("BOOLEAN", ["1", "0", "'t'", "'False'", "NULL"], {"v": [1, 3], "NOT v": [2, 4]}),
    ("", ["1", "'1'", "'z'", "1.0"], {"v = '1'": [1, 2]}),
    ("TEXT", ["'Abc'", "'abc'", "'a_c'", "'Élan'"],
     {"v LIKE 'ab%'": [2], r"v LIKE 'a\_c'": [3], "v ILIKE 'é%'": [4],
      "v LIKE 'a#_c' ESCAPE '#'": [3],
      "v LIKE 'x\\'": []}),
    ("TEXT COLLATE NOCASE", ["'x'", "'X'"], {"v = 'x'": [1], "v <> 'x'": [2]}),
    ("TEXT COLLATE RTRIM", ["'x'", "'x '"], {"v = 'x'": [1]}),
    ("TEXT", ["CAST(x'6162006364' AS TEXT)", "'ab'"], {"v = 'ab'": [2], "v = 'ab\ufffdcd'": [1]}),
    ("TEXT", ["'x''); DROP TABLE t; --'"], {"v = 'x''); DROP TABLE t; --'": [1]}),
])
def test_filters_follow_postgresql(db, table, declared, values, expected):
    table(declared, *values)
    assert {where: ids(db, where) for where in expected} == expected


def test_collations_are_postgresql_s(db, table):
    if not db.rows("SELECT FROM pg_collation WHERE collname = 'en-x-icu'"):
        pytest.skip("the server has no ICU")
    db.execute("CREATE COLLATION public.blind"
               " (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    foreign = table("TEXT", "'B'", "'a'", "'b'", redeclared='text COLLATE "en-x-icu"')
    assert db.value("SELECT v FROM t ORDER BY v LIMIT 1") == "a"
    assert ids(db, "v < 'b'") == [2]
    foreign.redeclare("t", v="text COLLATE blind")
    assert ids(db, "v = 'b'") == [1, 3]
    assert db.column("SELECT count(*) FROM t GROUP BY v ORDER BY 1") == [1, 2]


def test_the_latest_time_is_not_the_greatest_text(db, table):
    table("TIMESTAMP", "'2024-03-01 23:00:00+09:00'", "'2024-03-01 12:00:00-04:00'")
    assert db.value("SELECT max(v) FROM t").hour == 16
    assert ids(db, "v > now() - (now() - '2024-03-01 15:00')") == [2]


@pytest.mark.parametrize("value, shown",
                         [("4.75", "4.75"), ("'n/a'", "'n/a'"), ("x'01'", r"'\x01'")])
def test_a_refused_value_names_its_place(db, table, value, shown):
    foreign = table("INTEGER", "4", value, redeclared="bigint")
    for query in ["TABLE t", "SELECT id FROM t WHERE v > 100", "SELECT sum(v) FROM t"]:
        error = db.error(query)
        assert error.message == f'table "t", column "v", row id = 2: {shown} is not an integer'
        assert (error.sqlstate, "on_error" in error.hint) == ("22000", True)
    assert db.column("SELECT v FROM t LIMIT 1") == [4]
    assert db.column("SELECT v FROM t WHERE id = 1") == [4]
    assert db.value("SELECT count(id) FROM t") == 2
    foreign.tolerate("t")
    assert db.column("SELECT v FROM t") == [4, None]
    assert ids(db, "v IS NULL") == [2]


@pytest.mark.parametrize("definition, place", [
    ("TABLE t(k TEXT PRIMARY KEY, j INT, v INT)", "k = 'b'"),
    ("TABLE t(k TEXT, j INT, v INT, PRIMARY KEY (k, j)) WITHOUT ROWID", "k = 'b' and j = 2"),
    ("TABLE t(k TEXT, j INT, v INT)", "rowid = 2"),
])
def test_a_row_is_named_by_its_key(db, sqlite, definition, place):
    sqlite.execute(f"CREATE {definition}; INSERT INTO t VALUES ('a', 1, 1), ('b', 2, 'x');"
                   " CREATE VIEW w AS SELECT v FROM t")
    Foreign(db, sqlite.path).import_all()
    assert f"row {place}:" in db.error("TABLE t").message
    assert "row 2:" in db.error("TABLE w").message


@pytest.mark.parametrize("redeclared, bad", [
    ("varchar(3)", "'long'"), ("inet", "'nowhere'"), ("public.short", "'long'")])
def test_postgresql_s_own_refusals_are_located_too(db, table, redeclared, bad):
    db.execute("CREATE DOMAIN short AS text CHECK (length(VALUE) < 4)")
    foreign = table("TEXT", "'::1'", bad, redeclared=redeclared)
    assert 'table "t", column "v", row id = 2: ' in db.error("TABLE t").message
    foreign.tolerate("t")
    assert ids(db, "v IS NULL") == [2]


def test_repairs_raise_one_warning_a_statement(db, table):
    table("TEXT", "'fine'", "CAST(x'636166e9' AS TEXT)", "CAST(x'6100' AS TEXT)")
    texts = ["fine", "caf\ufffd", "a\ufffd"]
    assert db.column("SELECT v FROM t UNION ALL SELECT v FROM t") == texts * 2
    (warning,) = db.notices
    assert warning.severity == "WARNING" and 'column "v", row id = 2' in warning.message
    db.rows("SELECT v FROM t LIMIT 1")
    assert len(db.notices) == 1
    db.rows("SELECT count(*) FROM t GROUP BY v")
    assert len(db.notices) == 2


def test_text_that_is_no_time_is_null(db, table):
    table("DATETIME", "'20240301120000'", "'0000-00-00 00:00:00'", "'now'", "'2024-03-01'")
    assert db.column("SELECT v::date FROM t") == [None, None, None, datetime.date(2024, 3, 1)]
    assert len(db.notices) == 1


def test_a_database_in_another_encoding(cluster, sqlite):
    sqlite.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, \"é\" TEXT, j JSON);"
                   """ INSERT INTO t VALUES (1, 'né', '["é"]'), (2, '日本', NULL)""")
    with cluster.database("ENCODING LATIN1 LOCALE 'C' TEMPLATE template0", extension=False) as db:
        db.execute("CREATE EXTENSION pgsink")
        foreign = Foreign(db, sqlite.path).import_all()
        assert db.rows("SELECT é, j ->> 0 FROM t WHERE id = 1") == [("né", "é")]
        assert "row id = 2" in db.error("TABLE t").message
        foreign.tolerate("t")
        assert ids(db, "é LIKE 'n_'") == [1]


def any_number(random):
    def digits():
        return "".join(random.choices("0001234567899", k=random.choice([1, 1, 2, 4, 5, 30, 300])))

    exponent = f"{random.choice(['e', 'E+', 'e-'])}{random.choice([0, 1, 3, 70, 260, 9000])}"
    return (random.choice(["", "-"]) + (digits().lstrip("0") or "0")
            + random.choice(["", f".{digits()}"]) + random.choice(["", "", exponent]))


def any_json(random, depth=0):
    def string():
        text = "".join(random.choices('ab"\\\n é😀', k=random.choice([0, 1, 1, 2, 5])))
        return json.dumps(text, ensure_ascii=random.random() < 0.5)

    size = random.choice([0, 1, 2, 3, 17, 33, 70] if depth < 2 else [0, 1, 2])
    kind = random.randrange(5 if depth < 5 else 3)
    if kind == 3:
        return f"[{' ,'.join(any_json(random, depth + 1) for _ in range(size))}]"
    if kind == 4:
        members = (f"{string()}: {any_json(random, depth + 1)}" for _ in range(size))
        return "{" + ",\n".join(members) + "}"
    return [any_number(random), string(), random.choice(["true", "false", "null"])][kind]


def damaged(random, text):
    """It leaves surrogate pairs whole, since half of one is repaired."""
    text = text.replace(json.dumps("😀")[1:-1], "😀")
    at = random.randrange(len(text))
    return text[:at] + random.choice(["", *'[]{},:"\\ 0.e-n\t\f']) + text[at + 1:]


def differing_bytes(db, sqlite, texts, type_name, parse):
    """The texts whose Datum is not, byte for byte, what the server's own `parse` builds."""
    with sqlite.connect() as connection:
        connection.executescript("CREATE TABLE t(v TEXT); BEGIN")
        connection.executemany("INSERT INTO t VALUES (?)", [(text,) for text in texts if text])
        connection.execute("COMMIT")
    Foreign(db, sqlite.path)
    db.execute(f"CREATE FOREIGN TABLE t (v text, ours {type_name} OPTIONS (column_name 'v'))"
               " SERVER file")
    return db.column(f"SELECT v FROM t WHERE NOT record_image_eq(ROW(ours), ROW({parse}))")


def test_numeric_has_the_bytes_of_the_input_function(db, sqlite):
    random = Random(1)
    texts = [any_number(random) for _ in range(3000)] + ["NaN", "-inf", " +.50 ", "5.", "1e131071"]
    assert differing_bytes(db, sqlite, texts, "numeric", "v::numeric") == []
    assert db.value("SELECT ours FROM t WHERE v = ' +.50 '") == Decimal("0.50")


def test_jsonb_has_the_bytes_of_the_input_function(db, sqlite):
    random = Random(2)
    texts = [any_json(random) for _ in range(600)]
    texts += [damaged(random, any_json(random, depth=2)) for _ in range(4000)]
    texts += ["[" * 1000 + "]" * 1000, json.dumps(["x" * 400_000] * 3)]
    db.execute("CREATE FUNCTION parsed(v text) RETURNS jsonb LANGUAGE plpgsql AS"
               " 'BEGIN RETURN v::jsonb;"
               " EXCEPTION WHEN data_exception THEN RETURN to_jsonb(v); END'")
    assert differing_bytes(db, sqlite, texts, "jsonb", "parsed(v)") == []


@pytest.mark.parametrize("form, row", [("", "row rowid = 1:"), ("WITHOUT ROWID", "row 1:")])
def test_an_error_does_not_name_a_row_by_an_excluded_key(db, sqlite, form, row):
    sqlite.execute(f"CREATE TABLE t (email TEXT PRIMARY KEY, n INT) {form};"
                   "INSERT INTO t VALUES ('classified', 'n/a')")
    Foreign(db, sqlite.path, config={"defaults": {"exclude_columns": ["email"]}}).import_all()
    error = db.error("SELECT * FROM t")
    assert "classified" not in error.text and row in error.message
