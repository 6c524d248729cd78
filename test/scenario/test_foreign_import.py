"""IMPORT FOREIGN SCHEMA on any SQLite file, and foreign tables after the file has changed."""

import pytest

from foreign import Foreign


@pytest.fixture
def imported(db, sqlite):
    def make(script, clause="", **options):
        sqlite.execute(script)
        return Foreign(db, sqlite.path, **options).import_all(clause)

    return make


def test_no_type_name_or_default_stops_an_import(db, imported):
    foreign = imported("""
        CREATE TABLE t(a INT UNSIGNED, b SIGNED LONG, c TEXT(8), d TAG_SET, e "byte[]",
                       f DOUBLE PRECISION,
                       g POINT, h DATETIME DEFAULT (datetime('now')),
                       i DATE DEFAULT current_date, j);
        INSERT INTO t VALUES
          (1, 2, 'longer than eight', 'x,y', x'ff', 1.5, '1 2', NULL, NULL, 3)""")
    assert list(foreign.types("t").values()) == [
        "bigint", "bigint", "text", "text", "text", "double precision", "text",
        "timestamp with time zone", "date", "text"]
    assert db.rows("TABLE t") == [
        (1, 2, "longer than eight", "x,y", r"\xff", 1.5, "1 2", None, None, "3")]


def test_names_are_kept_exactly(db, imported):
    long_name = "n" * 70
    foreign = imported(f"""
        CREATE TABLE "Order ""Lines"";"("LineId" INTEGER PRIMARY KEY, user TEXT, "a""b" TEXT,
                                        "x`y'\\" TEXT, "p.q" TEXT, xmin INT,
                                        {long_name}1, {long_name}2);
        CREATE INDEX "an ""index"" {{}}" ON "Order ""Lines"";"("a""b");
        WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
        INSERT INTO "Order ""Lines"";" SELECT i, 'u', i, 'b', 'd', 5, 6, 7 FROM n""")
    table = '"Order ""Lines"";"'
    assert list(foreign.types(table))[:5] == ["LineId", "user", 'a"b', "x`y'\\", "p.q"]
    assert db.rows(f"""SELECT * FROM {table} WHERE "a""b" = '9'""") == [
        (9, "u", "9", "b", "d", 5, "6", "7")]


def test_every_form_of_table(db, imported):
    foreign = imported("""
        CREATE TABLE keyed(v TEXT, b INT, a TEXT, PRIMARY KEY (a, b DESC)) WITHOUT ROWID;
        CREATE TABLE strict(n INT, anything ANY) STRICT;
        CREATE TABLE made(n INT, twice INT AS (2 * n), label TEXT AS ('#' || n) STORED);
        CREATE TABLE hidden(rowid TEXT, _rowid_ TEXT, oid TEXT);
        CREATE VIRTUAL TABLE notes USING fts5(body);
        CREATE VIEW seen AS SELECT upper(v) AS v, length(v) AS n FROM keyed;
        INSERT INTO keyed VALUES ('one', 1, 'k'), ('three', 2, 'k');
        INSERT INTO strict VALUES (1, '1'), (2, 1);
        INSERT INTO made VALUES (4);
        INSERT INTO hidden VALUES ('a', 'b', 'c');
        INSERT INTO notes VALUES ('green tea')""")
    assert foreign.tables() == ["hidden", "keyed", "made", "notes", "seen", "strict"]
    assert db.column("SELECT v FROM keyed WHERE a = 'k' AND b > 1") == ["three"]
    assert db.column("SELECT n FROM strict WHERE anything = '1'") == [1, 2]
    assert db.rows("TABLE made") == [(4, 8, "#4")]
    assert db.rows("SELECT * FROM hidden WHERE rowid = 'a'") == [("a", "b", "c")]
    assert db.rows("SELECT * FROM notes WHERE body LIKE '%tea'") == [("green tea",)]
    assert db.rows("SELECT * FROM seen WHERE n = '3'") == [("ONE", "3")]


def test_what_cannot_be_read_is_skipped_with_a_warning(db, imported):
    foreign = imported("""
        CREATE TABLE t(a INT);
        CREATE TABLE gone(x); CREATE VIEW broken AS SELECT x FROM gone; DROP TABLE gone;
        PRAGMA writable_schema = ON;
        INSERT INTO sqlite_master
        VALUES ('table', 'vt', 'vt', 0, 'CREATE VIRTUAL TABLE vt USING absent_module(x)')""")
    assert foreign.tables() == ["t"]
    broken, virtual = (notice.message for notice in db.notices)
    assert '"broken"' in broken and "gone" in broken
    assert '"vt"' in virtual and "absent_module" in virtual


@pytest.mark.parametrize("form", ["", "WITHOUT ROWID"])
def test_a_collation_that_only_the_application_has(db, sqlite, form):
    with sqlite.connect() as connection:
        connection.create_collation("own", lambda a, b: (a < b) - (a > b))
        connection.executescript(f"""
            CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT COLLATE own) {form};
            CREATE INDEX by_v ON t(v);
            CREATE VIEW w AS SELECT * FROM t;
            WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
            INSERT INTO t SELECT i, 'v' || i FROM n""")
    Foreign(db, sqlite.path).import_all()
    assert db.column("SELECT id FROM t WHERE v = 'v7'") == [7]
    assert db.value("SELECT count(*) FROM t") == 99


@pytest.mark.parametrize("clause, tables", [
    ("LIMIT TO (a, mixed)", ["a", "mixed"]),
    ('LIMIT TO ("Mixed")', ["Mixed"]),
    ("EXCEPT (a, mixed)", ["b"]),
])
def test_limit_to_and_except(db, sqlite, clause, tables):
    sqlite.execute("CREATE TABLE a(x); CREATE TABLE b(x); CREATE TABLE Mixed(x)")
    foreign = Foreign(db, sqlite.path)
    db.execute(f"IMPORT FOREIGN SCHEMA main {clause} FROM SERVER file INTO live")
    assert foreign.tables() == tables
    assert db.rows(f'TABLE "{tables[-1]}"') == []


def test_mistakes_in_an_import(db, sqlite):
    sqlite.execute("CREATE TABLE t(n INT); INSERT INTO t VALUES ('x')")
    foreign = Foreign(db, sqlite.path)
    assert "main" in db.error("IMPORT FOREIGN SCHEMA other FROM SERVER file INTO live").hint
    statement = "IMPORT FOREIGN SCHEMA main {} FROM SERVER file INTO live {}"
    assert "on_error" in db.error(statement.format("", "OPTIONS (fast 'yes')")).hint
    db.execute(statement.format("LIMIT TO (missing)", ""))
    assert '"missing"' in db.notices[0].message
    foreign.import_all("OPTIONS (on_error 'null')")
    assert db.column("TABLE t") == [None]


def test_apiary_gets_json_and_keeps_its_tokens_back(db, apiary):
    foreign = Foreign(db, apiary.path, kind="apiary").import_all()
    assert foreign.types("execution_events")["metadata"] == "jsonb"
    assert "lease_token" not in foreign.types("dispatch_jobs")
    foreign.copy_all()
    assert db.value("SELECT count(*) FROM copy.task_executions") > 0


def test_a_type_from_the_config_stays_a_type(db, sqlite):
    sqlite.execute("CREATE TABLE t(n)")
    foreign = Foreign(db, sqlite.path, config={"tables": {"t": {"types": {"n": "numeric(5, 1)"}}}})
    assert foreign.import_all().types("t") == {"n": "numeric(5,1)"}
    db.execute("DROP FOREIGN TABLE t")
    db.alter_server("file", config={"tables": {"t": {"types": {"n": "int, extra int"}}}})
    db.error("IMPORT FOREIGN SCHEMA main FROM SERVER file INTO live")
    assert foreign.tables() == []


def test_kind_postgres_points_to_postgres_fdw(db):
    db.create_server("other", kind="postgres", host="localhost", dbname="unused")
    db.execute("CREATE FOREIGN TABLE t (n int) SERVER other")
    for statement in ["IMPORT FOREIGN SCHEMA public FROM SERVER other INTO public", "TABLE t"]:
        error = db.error(statement)
        assert (error.sqlstate, "postgres_fdw" in error.hint) == ("0A000", True)


def test_foreign_tables_are_read_only(db, imported):
    imported("CREATE TABLE t(n INT)")
    for statement in ["INSERT INTO t VALUES (1)", "UPDATE t SET n = 1", "DELETE FROM t",
                      "TRUNCATE t"]:
        assert "foreign table" in db.error(statement).message


def test_a_table_or_column_that_is_gone_is_an_error(db, sqlite, imported):
    imported("CREATE TABLE t(a INT, b TEXT); CREATE TABLE u(a); INSERT INTO t VALUES (1, 'x')")
    sqlite.execute("ALTER TABLE t DROP COLUMN b; DROP TABLE u")
    assert db.column("SELECT a FROM t") == [1]
    assert db.error("SELECT a FROM t WHERE b = 'b'").sqlstate == "42703"
    assert db.error("TABLE u").sqlstate == "42P01"


def test_a_prepared_order_survives_a_rebuilt_table(db, sqlite, imported):
    imported("CREATE TABLE t(id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    db.execute("PREPARE latest AS SELECT id FROM t ORDER BY id DESC")
    assert db.column("EXECUTE latest") == [2, 1]
    sqlite.execute("DROP TABLE t; CREATE TABLE t(id TEXT);"
                   " INSERT INTO t VALUES (9), (10), (''), (3)")
    assert db.column("EXECUTE latest") == [None, 10, 9, 3]


def test_doctor_s_statements_mend_drifted_tables_in_place(db, sqlite, imported):
    foreign = imported("CREATE TABLE t(id INTEGER PRIMARY KEY, old TEXT); CREATE TABLE u(a);"
                       " CREATE TABLE same(a); INSERT INTO t VALUES (1, 'x')")
    foreign.redeclare("same", a="integer")
    db.execute("CREATE VIEW public.depends AS SELECT id FROM t")
    sqlite.execute('ALTER TABLE t DROP COLUMN old; ALTER TABLE t ADD "New" REAL DEFAULT 2;'
                   ' DROP TABLE u')
    drifted = "SELECT hint FROM pgsink_doctor('file') WHERE message LIKE 'foreign table%'"
    hints = db.column(drifted)
    assert len(hints) == 2
    db.execute(" ".join(hints))
    assert db.column(drifted) == []
    assert db.rows("SELECT * FROM t JOIN depends USING (id)") == [(1, 2.0)]
