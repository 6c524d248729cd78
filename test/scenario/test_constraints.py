"""Constraints and collations on the target that make the order or the spelling of rows matter."""

import pytest

NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})"


@pytest.mark.both_stores
def test_a_parent_and_its_child_can_be_deleted_whatever_their_key(mirror, sqlite, db):
    sqlite.execute("""
        CREATE TABLE days (day DATE PRIMARY KEY); INSERT INTO days VALUES ('2026-01-01');
        CREATE TABLE sales (id INTEGER PRIMARY KEY, day DATE);
        INSERT INTO sales VALUES (1, '2026-01-01')""")
    mirror.sync()
    db.execute("ALTER TABLE copy.sales ADD FOREIGN KEY (day) REFERENCES copy.days")
    sqlite.execute("DELETE FROM sales; DELETE FROM days")
    assert mirror.sync() == 2


def case_blind_target(db):
    if not db.rows("SELECT FROM pg_collation WHERE collname = 'en-x-icu'"):
        pytest.skip("this PostgreSQL has no ICU")
    db.execute("""
        CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE SCHEMA copy; CREATE TABLE copy.t (k text COLLATE blind PRIMARY KEY, v text)""")


def test_keys_that_the_targets_collation_equates_are_not_merged(mirror, sqlite, db):
    case_blind_target(db)
    sqlite.execute("CREATE TABLE t (k TEXT PRIMARY KEY, v TEXT); INSERT INTO t VALUES ('a', '1')")
    mirror.sync()
    sqlite.execute("INSERT INTO t VALUES ('A', '2')")
    mirror.sync()
    assert db.rows("SELECT * FROM copy.t") == [("a", "1")]
    assert [entry.row_key for entry in mirror.quarantine()] == ["A"]


@pytest.mark.both_stores
def test_a_key_can_change_case_under_a_case_blind_collation(mirror, sqlite, db):
    case_blind_target(db)
    sqlite.execute("CREATE TABLE t (k TEXT COLLATE NOCASE PRIMARY KEY, v TEXT);"
                   " INSERT INTO t VALUES ('a', '1')")
    mirror.sync()
    sqlite.execute("UPDATE t SET k = 'A'")
    mirror.sync()
    assert db.rows("SELECT * FROM copy.t") == [("A", "1")]


@pytest.mark.parametrize("fault", ["sequence", "trigger"])
def test_a_fault_of_the_table_quarantines_no_row(mirror, sqlite, db, fault):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)")
    mirror.migrate()
    if fault == "sequence":
        db.execute("ALTER TABLE copy.t ADD n serial; SELECT setval('copy.t_n_seq', 2147483647)")
    else:
        db.execute("CREATE TABLE audit (who text NOT NULL CHECK (who <> ''))")
        mirror.add_trigger("t", "INSERT INTO public.audit VALUES ('')")
    assert mirror.error().sqlstate in ("2200H", "23514")
    assert mirror.quarantine() == []


def test_shifting_a_unique_column_takes_few_tries_a_row(mirror, sqlite, db):
    rows = 200
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, place INT);"
                   f"{NUMBERS.format(rows)} INSERT INTO t SELECT i, i FROM n")
    mirror.sync()
    db.execute("CREATE UNIQUE INDEX ON copy.t (place); CREATE SEQUENCE tries")
    mirror.add_trigger("t", "PERFORM nextval('public.tries')")
    sqlite.execute("UPDATE t SET place = place + 1")
    assert mirror.sync() == rows
    assert db.value("SELECT last_value FROM tries") < 20 * rows


@pytest.mark.parametrize("type_name, fits, does_not", [
    ("varchar(3)", "ab ", "abc  "), ("numeric(5,2)", "1.5", "1.555"),
    ("timestamptz(0)", "2026-01-01 10:00:00", "2026-01-01 10:00:00.5")])
@pytest.mark.both_stores
def test_no_value_is_cut_or_rounded_to_fit(mirror, sqlite, type_name, fits, does_not):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)")
    sqlite.execute("INSERT INTO t VALUES (1, ?), (2, ?)", fits, does_not)
    mirror.alter(config={"tables": {"t": {"types": {"v": type_name}}}})
    assert mirror.sync() == 1
    assert [entry.row_key for entry in mirror.quarantine()] == ["2"]
