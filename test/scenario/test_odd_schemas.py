"""One odd object in a file's schema stops nothing else, and can do nothing unsafe."""

import pytest

from foreign import Foreign

NEWER_SYNTAX = "SELECT a FROM t WINDOWED BY 1_000 OVER FUTURE"


def plant(sqlite, kind, name, definition):
    """Adds a definition that this SQLite would not accept."""
    with sqlite.connect() as connection:
        connection.execute("CREATE TABLE donor(x)" if kind == "table"
                           else "CREATE VIEW donor AS SELECT 1")
        connection.execute("PRAGMA writable_schema = ON")
        connection.execute("UPDATE sqlite_master SET type = ?, name = ?, tbl_name = ?, sql = ?"
                           " WHERE name = 'donor'", (kind, name, name, definition))


def test_json_full_text_search_and_quoted_strings_work_in_a_schema(db, sqlite):
    sqlite.execute("""
        CREATE TABLE t(id INTEGER PRIMARY KEY, d TEXT CHECK (json_valid(d)),
                       a INT AS (d ->> '$.a'), b INT AS (json_array_length(d, '$.b')) STORED);
        CREATE INDEX i ON t(json_extract(d, '$.a')) WHERE json_type(d) = 'object';
        CREATE VIRTUAL TABLE notes USING fts5(body);
        CREATE VIEW items AS SELECT json_group_array(value) AS v FROM t, json_each(d, '$.b');
        CREATE VIEW found AS SELECT highlight(notes, 0, '<', '>') AS v FROM notes
          WHERE notes MATCH 'tea' ORDER BY rank;
        CREATE VIEW quoted AS SELECT "a word" AS v;
        INSERT INTO t(d) VALUES ('{"a": 7, "b": [1, 2]}');
        INSERT INTO notes VALUES ('green tea')""")
    Foreign(db, sqlite.path, schema="copy").import_all()
    db.execute("SELECT pgsink_sync('file')")
    assert db.rows("SELECT a, b FROM live.t UNION ALL SELECT a, b FROM copy.t") == [(7, 2)] * 2
    assert db.column("TABLE items UNION ALL TABLE found UNION ALL TABLE quoted") == [
        "[1,2]", "green <tea>", "a word"]
    assert not db.notices


@pytest.mark.parametrize("body", [
    "SELECT load_extension('absent')", "SELECT fts3_tokenizer('simple')",
    "SELECT pgsink_keeps(a, 1) FROM t", "SELECT rtreecheck('t')", "SELECT name FROM dbstat",
    "SELECT file FROM pragma_database_list", "SELECT 1 FROM pragma_optimize",
    "SELECT sql FROM sqlite_stmt"])
def test_a_view_can_call_nothing_unsafe(db, sqlite, body):
    sqlite.execute(f"CREATE TABLE t(a INT); INSERT INTO t VALUES (1); CREATE VIEW v(x) AS {body}")
    assert Foreign(db, sqlite.path).import_all().tables() == ["t"]
    db.execute("CREATE FOREIGN TABLE v (x text) SERVER file")
    assert "cannot read" in db.error("TABLE v").message
    assert db.column("TABLE t") == [1]


def test_a_column_that_needs_the_application_s_function_is_left_out(db, sqlite, mirror):
    with sqlite.connect() as connection:
        connection.create_function("slug", 1, str.lower, deterministic=True)
        connection.executescript("""
            CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT, computed TEXT AS (slug(v)),
                           stored TEXT AS (slug(v)) STORED);
            CREATE INDEX i ON t(slug(v)); CREATE INDEX j ON t(computed);
            INSERT INTO t(v) VALUES ('A')""")
    db.execute("IMPORT FOREIGN SCHEMA main FROM SERVER copy INTO public")
    assert '"computed"' in db.notices[0].message and "slug" in db.notices[0].message
    mirror.sync()
    assert db.rows("TABLE copy.t UNION ALL TABLE public.t") == [(1, "A", "a")] * 2
    assert db.value("SELECT count(*) FROM public.t") == 1
    assert any("slug" in finding.message for finding in mirror.findings("warning"))
    mirror.alter(config={"tables": {"t": {"exclude_columns": ["computed"]}}})
    assert not any("computed" in finding.message for finding in mirror.findings("warning"))


@pytest.mark.parametrize("kind, definition", [
    ("view", f"CREATE VIEW odd AS {NEWER_SYNTAX}"),
    ("table", "CREATE TABLE odd(x DEFAULT (1_000)) FUTURE"),
    ("trigger", f"CREATE TRIGGER odd AFTER INSERT ON t BEGIN {NEWER_SYNTAX}; END"),
    ("index", "CREATE INDEX odd ON t(a) INCLUDE (a)")])
def test_newer_syntax_spoils_only_its_own_object(db, sqlite, mirror, kind, definition):
    sqlite.execute("CREATE TABLE t(a INT); INSERT INTO t VALUES (1)")
    plant(sqlite, kind, "odd", definition)
    db.execute("IMPORT FOREIGN SCHEMA main FROM SERVER copy INTO public")
    if kind in ("view", "table"):
        assert '"odd"' in db.notices[0].message and "in SQLite 3." in db.notices[0].message
    assert mirror.sync() == 1
    assert db.column("TABLE t") == [1]
    assert not mirror.findings("error")
    assert any(f.table_name == "odd" for f in mirror.findings("warning")) == (kind == "table")


def test_a_table_stored_in_an_order_that_only_the_application_knows(db, sqlite, mirror):
    with sqlite.connect() as connection:
        connection.create_collation("own", lambda a, b: (a < b) - (a > b))
        connection.executescript("""
            CREATE TABLE odd(k TEXT COLLATE own PRIMARY KEY) WITHOUT ROWID;
            CREATE TABLE t(a INT); INSERT INTO t VALUES (1)""")
    assert mirror.sync() == 1
    assert any(finding.table_name == "odd" for finding in mirror.findings("warning"))


def test_a_damaged_schema_is_still_an_error(sqlite, mirror):
    sqlite.execute("CREATE TABLE t(a INT); CREATE TABLE u(a INT); PRAGMA writable_schema = ON;"
                   " UPDATE sqlite_master SET sql = 'garbage' WHERE name = 'u'")
    assert mirror.error().sqlstate == "XX001"


@pytest.mark.parametrize("body, kept", [
    ("SELECT * FROM t", ["id", "name"]),
    ("SELECT id, secret AS s, upper(secret) AS u, upper(name) AS n FROM t", ["id", "n"]),
    ("SELECT name, max(secret) AS m FROM t WHERE secret > '' GROUP BY name", ["name"]),
    ("SELECT (SELECT secret FROM t) AS s, name FROM t", ["name"]),
    ("SELECT id, s FROM inner_view", ["id"]),
    ("SELECT name AS v FROM t UNION SELECT secret FROM t UNION SELECT name FROM t", []),
    ("SELECT name AS v FROM t UNION ALL SELECT secret FROM t UNION ALL SELECT name FROM t", []),
    ("WITH RECURSIVE r(v, n) AS (SELECT name, 0 FROM t UNION ALL SELECT secret, 1 FROM r, t"
     " WHERE n = 0) SELECT v FROM r", []),
    ("SELECT (SELECT name FROM t UNION SELECT secret FROM t UNION SELECT name FROM t) AS v", []),
])
def test_a_view_does_not_show_an_excluded_column(db, sqlite, body, kept):
    sqlite.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, secret TEXT);"
                   " CREATE VIEW inner_view AS SELECT id, secret AS s FROM t;"
                   f" CREATE VIEW v AS {body}")
    foreign = Foreign(db, sqlite.path, config={"tables": {"t": {"exclude_columns": ["secret"]}}})
    assert list(foreign.import_all().types("v")) == kept
    assert not db.rows("SELECT FROM pgsink_doctor('file') WHERE message LIKE 'foreign table%'")


@pytest.mark.parametrize("definition", ["fts5(name, secret, content = 't', content_rowid = id)",
                                        'fts4(CONTENT="T", name, secret)'])
@pytest.mark.parametrize("rule", [{"exclude_columns": ["secret"]},
                                  {"include_columns": ["id", "name"]}])
def test_a_full_text_table_does_not_show_an_excluded_column(db, sqlite, definition, rule):
    sqlite.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, secret TEXT);"
                   f" CREATE VIRTUAL TABLE f USING {definition};"
                   " INSERT INTO t VALUES (1, 'shown', 'hidden')")
    config = {"tables": {"t": rule}}
    assert list(Foreign(db, sqlite.path, config=config).import_all().types("f")) == ["name"]
    db.create_server("copy", database=sqlite.path, kind="sqlite", config=config)
    db.execute("SELECT pgsink_sync('copy')")
    row = db.value("SELECT f::text FROM copy.f")
    assert "shown" in row and "hidden" not in row


def test_a_view_s_own_list_of_columns_is_obeyed(db, sqlite):
    sqlite.execute("CREATE TABLE t(secret TEXT, n INT);"
                   " CREATE VIEW v AS SELECT length(secret) AS size FROM t")
    config = {"tables": {"t": {"exclude_columns": ["secret"]}, "v": {"include_columns": ["size"]}}}
    assert list(Foreign(db, sqlite.path, config=config).import_all().types("v")) == ["size"]
