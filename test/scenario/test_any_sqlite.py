"""Kind sqlite replicates any file by comparison, and agrees with its foreign tables."""

from random import Random

import pytest

from foreign import Foreign
from messy import MessyTable
from replica import Replica

TABLES = {
    "integer key": "t(a INTEGER PRIMARY KEY, b INT, v TEXT)",
    "text key": "t(a TEXT PRIMARY KEY COLLATE NOCASE, b INT, v TEXT)",
    "no key": "t(a INT, b INT, v TEXT)",
    "without rowid": "t(v TEXT, b INT, a TEXT, PRIMARY KEY (a, b DESC)) WITHOUT ROWID",
    "strict": "t(a INT PRIMARY KEY, b ANY, v TEXT) STRICT",
    "generated": "t(a INTEGER PRIMARY KEY, b INT, v TEXT, loud TEXT AS (upper(v)))",
    "shadowed rowid": "t(a INT, b INT, v TEXT, rowid TEXT)",
    "odd types": 't(a INT UNSIGNED PRIMARY KEY, b TAG_SET, v TEXT(2), "A b" DATE DEFAULT (date()))',
}


def follow_changes(mirror, sqlite):
    sqlite.execute("INSERT INTO t(a, b, v) VALUES (1, 1, 'né'), (2, 2, '日本'), (3, 3, '😀')")
    assert mirror.converge() == 3
    sqlite.execute("UPDATE t SET v = 'changed' WHERE a = 1; DELETE FROM t WHERE a = 2;"
                   " INSERT INTO t(a, b, v) VALUES (4, 4, 'new')")
    assert mirror.converge() == 3
    sqlite.execute("UPDATE t SET a = 30 WHERE a = 3; VACUUM")
    mirror.converge()
    assert sorted(mirror.db.column("SELECT v FROM copy.t")) == ["changed", "new", "😀"]


@pytest.mark.parametrize("form", TABLES)
def test_inserts_updates_and_deletes_arrive(mirror, sqlite, form):
    sqlite.execute(f"CREATE TABLE {TABLES[form]}")
    follow_changes(mirror, sqlite)


@pytest.mark.parametrize("pragma", [
    "encoding = 'UTF-16le'", "encoding = 'UTF-16be'", "journal_mode = DELETE",
    "journal_mode = PERSIST", "page_size = 65536", "auto_vacuum = FULL"])
def test_any_kind_of_file(mirror, sqlite, pragma):
    sqlite.path.unlink()
    sqlite.execute(f"PRAGMA {pragma}; CREATE TABLE {TABLES['text key']}")
    follow_changes(mirror, sqlite)


def test_a_full_text_table_arrives_without_its_shadow_tables(mirror, sqlite, db):
    sqlite.execute("CREATE VIRTUAL TABLE notes USING fts5(body);"
                   " INSERT INTO notes VALUES ('green tea'), ('black tea')")
    mirror.sync()
    sqlite.execute("DELETE FROM notes WHERE notes MATCH 'black'")
    assert mirror.sync() == 1
    assert mirror.tables() == ["notes"]
    assert db.column("SELECT body FROM copy.notes") == ["green tea"]


def test_what_cannot_be_read_stops_nothing_else(mirror, sqlite):
    sqlite.execute("""
        CREATE TABLE t(a INT); INSERT INTO t VALUES (1);
        CREATE TABLE gone(x); CREATE VIEW broken AS SELECT x FROM gone; DROP TABLE gone;
        PRAGMA writable_schema = ON;
        INSERT INTO sqlite_master
        VALUES ('table', 'vt', 'vt', 0, 'CREATE VIRTUAL TABLE vt USING absent_module(x)')""")
    assert mirror.sync() == 1
    assert any("absent_module" in finding.message for finding in mirror.findings("warning"))


def test_a_key_whose_collation_only_the_application_has(mirror, sqlite, db):
    with sqlite.connect() as connection:
        connection.create_collation("own", lambda a, b: (a < b) - (a > b))
        connection.executescript("CREATE TABLE t(k TEXT COLLATE own PRIMARY KEY, v);"
                                 " INSERT INTO t VALUES ('a', 1), ('b', 2)")
        assert mirror.sync() == 2
        connection.execute("UPDATE t SET v = 3 WHERE k = 'a'")
        assert mirror.sync() == 1
    assert db.rows("SELECT k, v FROM copy.t ORDER BY k") == [("a", "3"), ("b", "2")]


def test_one_uuid_stored_two_ways_is_not_merged(db, sqlite):
    sqlite.execute("""
        CREATE TABLE t(k UUID PRIMARY KEY, v TEXT);
        INSERT INTO t VALUES ('0a0b0c0d-0000-4000-8000-00000000000f', 'text'),
                             (x'0a0b0c0d00004000800000000000000f', 'blob')""")
    replica = Replica(db, sqlite.path, "copy", kind="sqlite",
                      config={"tables": {"t": {"types": {"k": "uuid"}}}})
    replica.sync()
    assert replica.count("t") <= 1
    assert replica.count("t") + len(replica.quarantine()) == 2


def test_a_change_arrives_when_the_wal_is_reused_and_no_size_moves(mirror, sqlite, db):
    with sqlite.connect() as writer:
        writer.executescript("CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT);"
                             " INSERT INTO t VALUES (1, 'a'), (2, zeroblob(90000))")
        for value in "bcd":
            mirror.sync()
            writer.executescript("PRAGMA wal_checkpoint(RESTART);"
                                 f" UPDATE t SET v = '{value}' WHERE id = 1")
            assert mirror.sync(quick=True) == 1
            assert db.value("SELECT v FROM copy.t WHERE id = 1") == value


def declare_like_replica(foreign, table):
    """An import looks at other rows than a pass, and may choose otherwise."""
    units = dict(foreign.db.rows(
        "SELECT column_name, split_part(value, ' ', 1) FROM copy.pgsink_sync_choices"
        " WHERE table_name = %s AND subject = 'time_format'", table))
    columns = ", ".join(
        f"{name} {type_name} OPTIONS (inferred_time_format '{units.get(name, 'magnitude')}')"
        for name, type_name in foreign.types(f"copy.{table}").items())
    foreign.db.execute(f"DROP FOREIGN TABLE IF EXISTS live.{table}; CREATE FOREIGN TABLE"
                       f" live.{table} ({columns}) SERVER file OPTIONS (on_error 'null')")


@pytest.mark.parametrize("seed", range(3))
def test_a_replica_holds_what_the_foreign_tables_show(db, sqlite, seed):
    random = Random(seed)
    tables = [MessyTable(random, name) for name in ("t", "u", "v")]
    with sqlite.connect() as connection:
        connection.execute("BEGIN")
        for table in tables:
            table.create(random, connection)
        connection.execute("COMMIT")
    foreign = Foreign(db, sqlite.path, schema="copy")
    for change in ["", "DELETE FROM {} WHERE id % 7 = 0", "UPDATE {} SET c1 = c0 WHERE id % 3 = 0"]:
        for table in tables:
            sqlite.execute(change.format(table.stored_name))
        db.execute("SELECT pgsink_sync('file')")
        for name in (table.stored_name for table in tables):
            declare_like_replica(foreign, name)
            assert not db.rows(f"SELECT t::text FROM copy.{name} t"
                               f" EXCEPT SELECT t::text FROM live.{name} t")
            assert db.value(f"SELECT count(*) FROM live.{name}") == db.value(
                f"SELECT count(*) + (SELECT count(*) FROM copy.pgsink_quarantine"
                f" WHERE table_name = '{name}' AND NOT repaired) FROM copy.{name}")
        assert not db.rows("SELECT FROM pgsink_verify('file') WHERE missing + different + extra > 0"
                           " AND table_name NOT IN (SELECT table_name FROM copy.pgsink_quarantine)")


def test_a_quick_pass_over_many_new_rows_makes_blocks_and_no_list(mirror, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v INT); INSERT INTO t VALUES (0, 0)")
    mirror.alter(config={"tables": {"t": {"class": "append_only", "cursor": "id"}}})
    mirror.sync()
    sqlite.execute("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)"
                   " INSERT INTO t SELECT i, i FROM n")
    assert mirror.sync(quick=True) == 30_000
    assert mirror.count("pgsink_sync_digests") < 1000


def test_a_refused_row_does_not_make_every_quick_pass_compare_its_table(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE t (at DATETIME PRIMARY KEY, v INT);"
                   "INSERT INTO t VALUES (1700000000, 1), (1700000001, 'n/a')")
    mirror.sync()
    versions = "SELECT xmin::text, id FROM copy.pgsink_sync_digests ORDER BY id"
    before = db.rows(versions)
    mirror.sync(quick=True)
    assert db.rows(versions) == before
