"""When later values outgrow a replica of kind sqlite, a pass widens it and loses nothing."""

from decimal import Decimal

import pytest

from harness import wait_until
from replica import Replica

TIMESTAMPTZ = "timestamp with time zone"
UUID = "0a0b0c0d-0000-4000-8000-00000000000f"
ROWS = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6000)"


@pytest.fixture(autouse=True)
def utc(db):
    db.execute("SET timezone = 'UTC'")


def column(db, name="v", table="copy.t"):
    """Its type, and its values as text."""
    return (db.value("SELECT atttypid::regtype::text FROM pg_attribute"
                     " WHERE attrelid = %s::regclass AND attname = %s", table, name),
            db.column(f"SELECT {name}::text FROM {table} ORDER BY id"))


def warnings(db):
    found = [notice.text for notice in db.notices if notice.severity == "WARNING"]
    db.notices.clear()
    return found


def start(mirror, sqlite, declared, value):
    sqlite.execute(f"CREATE TABLE t (id INTEGER PRIMARY KEY, v {declared});"
                   f" INSERT INTO t VALUES (1, {value})")
    assert mirror.sync() == 1


def rebuild(sqlite, declared):
    sqlite.execute(f"CREATE TABLE new (id INTEGER PRIMARY KEY, v {declared});"
                   " INSERT INTO new SELECT * FROM t; DROP TABLE t; ALTER TABLE new RENAME TO t")


# The first row leaves the source, so only the migration can have converted it.
CASES = [
    ("INTEGER", 2**63 - 1, None, 2.25, "numeric", [str(2**63 - 1), "2.25"]),
    ("BOOLEAN", 1, None, 2, "bigint", ["1", "2"]),
    ("DATE", "'2024-03-01'", None, "'2024-03-01 22:17:07'", TIMESTAMPTZ,
     ["2024-03-01 00:00:00+00", "2024-03-01 22:17:07+00"]),
    ("UUID", f"'{UUID}'", None, "'user-7'", "text", [UUID, "user-7"]),
    ("INTEGER", 2**53 + 1, "REAL", 0.5, "numeric", [str(2**53 + 1), "0.5"]),
    ("REAL", 0.1 + 0.2, "NUMERIC", 2**53 + 1, "numeric", [str(0.1 + 0.2), str(2**53 + 1)]),
    ("INTEGER", 7, "TEXT", "'a'", "text", ["7", "a"]),
    ("TEXT", "'a'", "INTEGER", 7, "text", ["a", "7"]),
    ("INTEGER", 1709294400123, "DATETIME", 1709294400000, TIMESTAMPTZ,
     ["2024-03-01 12:00:00.123+00", "2024-03-01 12:00:00+00"]),
]


def test_a_later_value_or_declaration_widens_the_column(db, sqlite):
    mirror = Replica(db, sqlite.path, "copy", kind="sqlite",
                     config={"defaults": {"deletes": "keep"}})
    sqlite.execute("".join(f"CREATE TABLE t{i} (id INTEGER PRIMARY KEY, v {declared});"
                           f" INSERT INTO t{i} VALUES (1, {first});"
                           for i, (declared, first, *_) in enumerate(CASES)))
    mirror.sync()
    sqlite.execute("".join(
        f"DROP TABLE t{i}; CREATE TABLE t{i} (id INTEGER PRIMARY KEY, v {anew or declared});"
        f" INSERT INTO t{i} VALUES (2, {second});"
        for i, (declared, _, anew, second, *_) in enumerate(CASES)))
    db.execute("SET timezone = 'Asia/Tokyo'; SET extra_float_digits = 0")
    assert mirror.sync() == len(CASES)
    db.execute("SET timezone = 'UTC'")
    assert [column(db, table=f"copy.t{i}") for i in range(len(CASES))] == [
        case[4:] for case in CASES]
    assert not mirror.quarantine() and not warnings(db) and not mirror.findings("warning")
    assert mirror.sync() == 0 and not mirror.verify()


def test_a_stray_word_is_refused_and_changes_no_type(mirror, sqlite, db):
    start(mirror, sqlite, "INTEGER", 1)
    sqlite.execute("INSERT INTO t VALUES (2, 'n/a'), (3, '2024-03-01')")
    assert mirror.sync() == 0
    assert column(db) == ("bigint", ["1"]) and len(mirror.quarantine()) == 2
    sqlite.execute("INSERT INTO t VALUES (4, 0.5)")
    assert mirror.sync() == 1
    assert column(db) == ("numeric", ["1", "0.5"]) and len(mirror.quarantine()) == 2


def test_a_first_load_starts_again_for_what_its_sample_missed(mirror, sqlite, db):
    for name in "tuvw":
        sqlite.execute(f"CREATE TABLE {name} (id INT PRIMARY KEY, v INTEGER, at DATETIME); {ROWS}"
                       f" INSERT INTO {name} SELECT nullif(i, 1000), iif(i = 1001, 0.5, 1),"
                       " iif(i = 1002, 1709294400000, iif(i = 1003, 45792000000, NULL)) FROM n")
    assert mirror.sync() == 4 * 6000
    assert db.rows("SELECT sum(v), count(id), min(at)::text FROM copy.w") == [
        (Decimal("5999.5"), 5999, "1971-06-15 00:00:00+00")]
    assert not mirror.quarantine() and not warnings(db)
    db.check_pages()


def test_without_migrate_the_row_waits_for_pgsink_migrate(mirror, sqlite, db):
    start(mirror, sqlite, "INTEGER", 1)
    mirror.alter(migrate=False)
    sqlite.execute("INSERT INTO t VALUES (2, 2.25), (3, 3)")
    assert mirror.sync() == 1
    assert any("pgsink_migrate" in warning for warning in warnings(db))
    assert [step.action for step in mirror.migrate(dry_run=True)] == ["widen"]
    assert column(db) == ("bigint", ["1", "3"])
    mirror.migrate()
    assert mirror.sync() == 1
    assert column(db) == ("numeric", ["1", "2.25", "3"]) and not mirror.quarantine()


def test_a_view_on_the_column_holds_up_only_the_rows_that_do_not_fit(mirror, sqlite, db):
    start(mirror, sqlite, "INTEGER", 1)
    db.execute("CREATE VIEW report AS SELECT v FROM copy.t; CREATE INDEX ON copy.t (v)")
    sqlite.execute("INSERT INTO t VALUES (2, 2.25), (3, 3)")
    assert mirror.sync() == 1
    assert any("view public.report" in warning for warning in warnings(db))
    assert any("view public.report" in row.message for row in mirror.findings("warning"))
    db.execute("DROP VIEW report")
    assert mirror.sync() == 1
    assert column(db) == ("numeric", ["1", "2.25", "3"])


@pytest.mark.parametrize("how", ["made", "altered", "given"])
def test_a_type_that_the_user_chose_stays(mirror, sqlite, db, how):
    if how == "made":
        db.execute("CREATE SCHEMA copy; CREATE TABLE copy.t (id bigint PRIMARY KEY, v bigint)")
    if how == "given":
        mirror.alter(config={"tables": {"t": {"types": {"v": "bigint"}}}})
    start(mirror, sqlite, "INTEGER", 1)
    if how == "altered":
        db.execute("ALTER TABLE copy.t ALTER v TYPE integer")
    before = column(db)
    sqlite.execute("INSERT INTO t VALUES (2, 2.25)")
    assert mirror.sync() == 0
    assert column(db) == before and len(mirror.quarantine()) == 1
    if how != "given":
        db.execute("ALTER TABLE copy.t ALTER v TYPE numeric")
        assert mirror.sync() == 1


def test_instances_share_a_widened_column_and_keep_their_own_units(db, sqlite, folder):
    other = type(sqlite)(folder / "other.db")
    files = {"a": (sqlite, 1709294400000), "b": (other, 1709294400)}
    replicas = {}
    for name, (file, time) in files.items():
        file.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v INTEGER, at DATETIME);"
                     f" INSERT INTO t VALUES (1, 1, {time})")
        replicas[name] = Replica(db, file.path, name, kind="sqlite", schema="copy", instance=name)
    db.execute("SELECT pgsink_sync(); SELECT pgsink_follow('a')")
    other.execute("INSERT INTO t VALUES (2, 0.5, 86400000)")
    replicas["b"].sync()
    sqlite.execute("INSERT INTO t VALUES (3, 0.25, 86400000)")
    wait_until(lambda: replicas["a"].count("t") == 4)
    assert db.rows("SELECT v::text, at::date::text FROM copy.t WHERE id > 1 ORDER BY id") == [
        ("0.5", "1972-09-27"), ("0.25", "1970-01-02")]
    assert db.value("SELECT sum(pass_errors_total) FROM copy.pgsink_sync_source") == 0


def test_a_follower_widens_and_rekeys_without_a_failed_pass(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE t (id INT PRIMARY KEY, v INTEGER, at DATETIME)")
    mirror.call("follow")
    rows = ["1, 1, NULL", "2, 0.5, NULL", "3, 1, 1709294400000", "NULL, 1, 0"]
    for count, row in enumerate(rows):
        sqlite.execute(f"INSERT INTO t VALUES ({row})")
        wait_until(lambda: mirror.tables() and mirror.count("t") == count + 1)
    assert not mirror.verify() and not mirror.quarantine()
    assert db.value("SELECT pass_errors_total FROM copy.pgsink_sync_source") == 0


def test_a_unit_never_flips_unless_it_is_stated(mirror, sqlite, db):
    start(mirror, sqlite, "DATETIME", 1709294400000)
    sqlite.execute("UPDATE t SET v = 730987200")
    mirror.sync()
    mirror.call("backfill")
    assert column(db)[1] == ["1970-01-09 11:03:07.2+00"] and not mirror.verify()
    assert any("column v" in row.message and "unix_ms" in row.message
               for row in mirror.findings("info"))
    mirror.alter(config={"tables": {"t": {"time_formats": {"v": "apple"}}}})
    assert mirror.sync() == 1
    assert column(db)[1] == ["2024-03-01 12:00:00+00"]


def test_time_formats_turns_a_number_column_into_times(mirror, sqlite, db):
    start(mirror, sqlite, "INTEGER", 45792000000)
    mirror.alter(config={"tables": {"t": {"time_formats": {"v": "unix_ms"}}}})
    mirror.sync()
    assert column(db) == (TIMESTAMPTZ, ["1971-06-15 00:00:00+00"])


def test_filters_and_extra_fields_read_the_column_s_unit(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v DATETIME);"
                   " INSERT INTO t VALUES (1, 1709294400000), (2, 45792000000)")
    mirror.alter(config={"tables": {"t": {
        "filters": [{"column": "v", "op": "lt", "value": "2000-01-01"}],
        "extra_fields": {"note": "at ${row.v}"}}}})
    assert mirror.sync() == 1
    assert column(db, "note")[1] == ["at 1971-06-15T00:00:00Z"]


def test_rows_without_a_key_value_all_arrive(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE t (id SERIAL PRIMARY KEY, v); INSERT INTO t (v) VALUES (1), (2)")
    assert mirror.sync() == 2
    sqlite.execute("DELETE FROM t WHERE v = 1; UPDATE t SET id = 7")
    assert mirror.sync() == 2
    assert db.rows("SELECT pgsink_rowid, id, v FROM copy.t") == [(2, 7, "2")]
    assert mirror.sync() == 0 and not mirror.findings("warning")


@pytest.mark.parametrize("cause", ["null", "config"])
def test_a_table_is_keyed_by_rowid_later_and_keeps_what_was_added(mirror, sqlite, db, cause):
    sqlite.execute("CREATE TABLE t (a TEXT, b INT, PRIMARY KEY (a, b));"
                   " INSERT INTO t VALUES ('gone', 0), ('x', 1), ('y', 2)")
    mirror.sync()
    db.execute("ALTER TABLE copy.t ADD note text; UPDATE copy.t SET note = 'on ' || a")
    sqlite.execute("DELETE FROM t WHERE b = 0")
    if cause == "config":
        mirror.alter(config={"tables": {"t": {"key": ["rowid"]}}})
        mirror.sync()
    sqlite.execute("INSERT INTO t VALUES ('z', NULL), ('z', NULL)")
    mirror.sync()
    assert db.rows("SELECT pgsink_rowid, a, b, note FROM copy.t ORDER BY 1") == [
        (2, "x", 1, "on x"), (3, "y", 2, "on y"), (4, "z", None, None), (5, "z", None, None)]
    assert not mirror.quarantine() and not mirror.verify() and mirror.sync() == 0


def test_a_key_that_something_refers_to_stays(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE t (k TEXT PRIMARY KEY); INSERT INTO t VALUES ('a')")
    mirror.sync()
    db.execute("CREATE TABLE notes (k text REFERENCES copy.t)")
    sqlite.execute("INSERT INTO t VALUES (NULL), ('b')")
    assert mirror.sync() == 1
    assert any("notes_k_fkey" in warning for warning in warnings(db))
    db.execute("DROP TABLE notes")
    mirror.sync()
    assert mirror.count("t") == 3 and not mirror.quarantine()


def test_a_cutover_keeps_the_chosen_types(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE t (id SERIAL PRIMARY KEY, v INTEGER DEFAULT 0.5,"
                   " at DATETIME DEFAULT 45792000000);"
                   " INSERT INTO t VALUES (NULL, 2.25, 1709294400000)")
    mirror.records("cutover")
    db.execute("INSERT INTO copy.t (id) VALUES (1)")
    assert db.rows("SELECT v::text, at::date::text FROM copy.t ORDER BY id") == [
        ("0.5", "1971-06-15"), ("2.25", "2024-03-01")]
    assert db.value("SELECT to_regclass('copy.pgsink_sync_choices')") is None
