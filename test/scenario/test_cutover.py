"""pgsink_cutover: a replica becomes the application's own database."""

import sqlite3

import pytest

from following import follow, status, workers
from harness import wait_until
from replica import Replica

marks_server = pytest.mark.server_store("the command leaves its mark in the state table instead")

SHOP = """
    CREATE TABLE customer (id INTEGER PRIMARY KEY AUTOINCREMENT, email TEXT NOT NULL UNIQUE,
                           name TEXT DEFAULT 'anonymous');
    CREATE TABLE item (id INTEGER PRIMARY KEY, code TEXT, size INT, UNIQUE (code, size));
    CREATE TABLE sale (
      id INTEGER PRIMARY KEY,
      buyer INT NOT NULL REFERENCES Customer ON DELETE CASCADE ON UPDATE CASCADE,
      referrer INT REFERENCES customer (ID) ON DELETE SET NULL DEFERRABLE INITIALLY DEFERRED,
      code TEXT, size INT, FOREIGN KEY (code, size) REFERENCES item (code, size)
        ON DELETE RESTRICT NOT DEFERRABLE INITIALLY DEFERRED);
    CREATE INDEX "sale by buyer" ON sale (buyer, id DESC);
    CREATE TABLE log (line TEXT);
    INSERT INTO customer (id, email) VALUES (1, 'a'), (2, 'b'), (70, 'gone');
    DELETE FROM customer WHERE id = 70;
    INSERT INTO item VALUES (5, 'hat', 1);
    INSERT INTO sale VALUES (1, 1, 2, 'hat', 1), (2, 2, 1, NULL, 9);
    INSERT INTO log VALUES ('same'), ('same')"""


def by_hand(replica, **arguments):
    return [(row.table_name, row.detail) for row in replica.records("cutover", **arguments)
            if row.action == "by_hand"]


def definitions(db):
    return [line for line in db.dump().splitlines() if "restrict " not in line]


@marks_server
def test_the_application_can_write_as_it_did(mirror, sqlite, db):
    sqlite.execute(SHOP)
    mirror.sync()
    sqlite.execute("INSERT INTO log VALUES ('last')")
    assert by_hand(mirror) == []
    db.execute("SET search_path = copy")
    assert sorted(db.column("TABLE log")) == ["last", "same", "same"]
    assert db.rows("INSERT INTO customer (email) VALUES ('c') RETURNING *") == [
        (71, "c", "anonymous")]
    assert db.value("INSERT INTO item (code) VALUES ('cap') RETURNING id") == 6
    for statement, sqlstate in [("INSERT INTO customer (name) VALUES ('x')", "23502"),
                                ("INSERT INTO customer (email) VALUES ('a')", "23505"),
                                ("INSERT INTO item (code, size) VALUES ('hat', 1)", "23505")]:
        assert db.error(statement).sqlstate == sqlstate
    assert db.column("SELECT pg_get_constraintdef(oid) FROM pg_constraint"
                     " WHERE conrelid = 'sale'::regclass AND contype = 'f' ORDER BY oid") == [
        "FOREIGN KEY (buyer) REFERENCES customer(id) ON UPDATE CASCADE ON DELETE CASCADE",
        "FOREIGN KEY (referrer) REFERENCES customer(id) ON DELETE SET NULL"
        " DEFERRABLE INITIALLY DEFERRED",
        "FOREIGN KEY (code, size) REFERENCES item(code, size) ON DELETE RESTRICT"]
    assert db.value("""SELECT pg_get_indexdef('"sale by buyer"'::regclass)""").endswith(
        "(buyer, id DESC)")
    assert "pgsink" not in db.dump("--schema=copy")


@marks_server
def test_nothing_can_overwrite_the_application_afterwards(mirror, sqlite, db):
    sqlite.execute(SHOP)
    follow(mirror)
    mirror.records("cutover")
    wait_until(lambda: not workers(db))
    db.execute("DELETE FROM copy.sale; INSERT INTO copy.customer (email) VALUES ('c')")
    before = definitions(db)
    for function in "sync", "backfill", "reload", "follow", "migrate", "cutover":
        assert "has been cut over" in mirror.error(function).message
    assert "has been cut over" in mirror.error("verify", repair=True).message
    assert "has been cut over" in mirror.error("configure", yaml="{}").message
    mirror.call("stop")
    assert status(mirror).state == "stopped"
    assert definitions(db) == before
    db.execute("DROP EXTENSION pgsink CASCADE")
    assert mirror.count("customer") == 3


def test_a_pass_that_waited_for_the_cutover_is_refused(mirror, sqlite, db):
    sqlite.execute(SHOP)
    mirror.sync()
    cron = db.another()
    with db.another() as admin:
        admin.execute("BEGIN; SELECT pgsink_cutover('copy')")
        waiting = cron.start("SELECT pgsink_sync('copy')")
        db.wait_until_blocked(cron)
        admin.execute("COMMIT")
    assert "has been cut over" in str(waiting.exception())
    assert "pgsink" not in db.dump("--schema=copy")


@pytest.mark.parametrize("loaded_first", [False, True])
def test_a_dry_run_changes_nothing_and_says_what_will_happen(mirror, sqlite, db, loaded_first):
    sqlite.execute(SHOP)
    if loaded_first:
        mirror.sync()
    sqlite.execute("INSERT INTO sale (buyer) VALUES (404)")
    before = definitions(db)
    rehearsed = mirror.records("cutover", dry_run=True)
    assert definitions(db) == before
    assert mirror.records("cutover") == rehearsed
    assert {row.action for row in rehearsed} == {"apply", "by_hand"}


def test_a_follower_carries_on_after_a_dry_run_and_a_rollback(mirror, sqlite, db):
    sqlite.execute(SHOP)
    follow(mirror)
    mirror.records("cutover", dry_run=True)
    db.execute("BEGIN; SELECT pgsink_cutover('copy'); ROLLBACK")
    sqlite.execute("INSERT INTO log VALUES ('more')")
    wait_until(lambda: mirror.count("log") == 3)
    assert (status(mirror).state, status(mirror).pass_errors_total) == ("following", 0)


DEFAULTS = [
    ("TEXT", "'it''s \\ fine''); DROP TABLE t; --'"), ("TEXT", '"quoted ""word"""'),
    ("TEXT", "bare"), ("TEXT", "''"), ("TEXT", "12"), ("TEXT", "('a' || 'é')"), ("TEXT", "NULL"),
    ("INTEGER", "-5"), ("INTEGER", "0x10"), ("INTEGER", "'7'"), ("INTEGER", "(2 * (3 + 4))"),
    ("INTEGER", "''"), ("REAL", "0.1"), ("REAL", "1.2345678901234567e-30"), ("DECIMAL", "9.5"),
    ("BOOLEAN", "1"), ("BOOLEAN", "FALSE"), ("BOOLEAN", "'t'"), ("BLOB", "x'00ff'"),
    ("JSON", """'{"a": [1]}'"""), ("DATETIME", "'2024-03-01 12:00:00'"), ("DATETIME", "0"),
    ("DATE", "'2024-03-01'")]


def test_a_constant_default_gives_what_a_replicated_row_has(mirror, sqlite, db):
    columns = ", ".join(f"c{n} {kind} DEFAULT {value}" for n, (kind, value) in enumerate(DEFAULTS))
    sqlite.execute(f"CREATE TABLE t ({columns}); INSERT INTO t DEFAULT VALUES")
    db.execute("SET extra_float_digits = -3")
    assert by_hand(mirror) == []
    db.execute("RESET extra_float_digits; INSERT INTO copy.t DEFAULT VALUES")
    replicated, inserted = db.rows("TABLE copy.t")
    assert inserted == replicated


def test_a_default_of_now_has_the_type_and_spelling_of_replicated_rows(mirror, sqlite, db):
    sqlite.execute("""CREATE TABLE t (
        at DATETIME DEFAULT current_timestamp, unix DATETIME DEFAULT (unixepoch()),
        day DATE DEFAULT CURRENT_DATE, seconds INT DEFAULT (CAST(strftime('%s', 'now') AS INTEGER)),
        plain TEXT DEFAULT (datetime('NOW')), clock TEXT DEFAULT CURRENT_TIME,
        iso TEXT DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
        local TEXT DEFAULT (datetime('now', 'localtime')), id TEXT DEFAULT (hex(randomblob(4))))""")
    assert by_hand(mirror) == [("t", "column local has DEFAULT datetime('now', 'localtime')"),
                               ("t", "column id has DEFAULT hex(randomblob(4))")]
    ((*row, now),) = db.rows("INSERT INTO copy.t DEFAULT VALUES RETURNING *, now()")
    utc = db.value("SELECT %s AT TIME ZONE 'UTC'", now)
    assert row == [now, now, utc.date(), int(now.timestamp()), f"{utc:%F %T}", f"{utc:%T}",
                   f"{utc:%FT%T}.{utc.microsecond // 1000:03}Z", None, None]


def test_what_has_no_translation_comes_back_with_its_text(mirror, sqlite, db):
    view = "CREATE VIEW v AS SELECT n FROM t"
    trigger = "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END"
    partial = "CREATE UNIQUE INDEX p ON t (n) WHERE n > 0"
    expression = "CREATE INDEX e ON t (n, lower(name))"
    generated = "CREATE TABLE u (a INT UNIQUE ON CONFLICT REPLACE, b INT AS (a + 1) NOT NULL)"
    virtual = "CREATE VIRTUAL TABLE search USING fts5(body)"
    sqlite.execute(f"""
        CREATE TABLE t (n INT CHECK (n IN (1, 2) OR n = ')'), "check" TEXT DEFAULT 'check (1)',
          name TEXT COLLATE NOCASE UNIQUE, /* CHECK (0) */ xmin INT, -- ON CONFLICT IGNORE
          at DATETIME NOT NULL, CONSTRAINT c check(n<>3));
        {view}; {trigger}; {partial}; {expression}; {generated}; {virtual};
        INSERT INTO t (at) VALUES ('soon'); INSERT INTO search (rowid, body) VALUES (9, 'x')""")
    assert sorted(by_hand(mirror)) == sorted([
        ("v", view), ("t", trigger), ("t", partial), ("t", expression),
        ("t", "CHECK (n IN (1, 2) OR n = ')')"), ("t", "check(n<>3)"),
        ("t", "column name has COLLATE NOCASE"), ("t", "a collation was left out: UNIQUE (name)"),
        ("t", "column xmin is called xmin_ here"),
        ("t", "1 row(s) arrived with a value changed, and only the file keeps the original: 1"),
        ("t", 'could not run ALTER TABLE "copy"."t" ALTER "at" SET NOT NULL:'
              ' column "at" of relation "t" contains null values'),
        ("u", f"column b is generated, and a plain column here: {generated}"),
        ("u", f"ON CONFLICT was left out: {generated}"),
        ("search", f"the virtual table is a plain one here: {virtual}")])
    assert db.rows("SELECT rowid, body FROM copy.search") == [(9, "x")]
    assert db.value("INSERT INTO copy.t (name) VALUES ('a') RETURNING \"check\"") == "check (1)"
    assert db.error("INSERT INTO copy.t (name) VALUES ('a')").sqlstate == "23505"
    db.execute("INSERT INTO copy.u (a) VALUES (1)")


def test_a_constraint_that_the_rows_or_types_break_is_left_with_the_reason(mirror, sqlite, db):
    sqlite.execute(f"""{SHOP};
        WITH RECURSIVE n(i) AS (SELECT 3 UNION ALL SELECT i + 1 FROM n WHERE i < 14)
          INSERT INTO sale (id, buyer) SELECT i, 100 + i FROM n;
        CREATE TABLE odd (loose UNIQUE, name TEXT REFERENCES item (id), lost INT REFERENCES absent,
                          long TEXT);
        CREATE INDEX too_long ON odd (long);
        INSERT INTO odd (loose, long) VALUES (1, hex(randomblob(9000))), ('1', '');
        CREATE TABLE top (id INTEGER PRIMARY KEY); INSERT INTO top VALUES (9223372036854775807)""")
    left = by_hand(mirror)
    for (table, detail), (wanted_table, words) in zip(left, [
            ("odd", "Key (loose)=(1) is duplicated"), ("odd", "index row"),
            ("top", "highest possible id"), ("odd", "incompatible types"),
            ("odd", "missing: FOREIGN KEY (lost) REFERENCES absent"),
            ("sale", '12 row(s) have no parent: ("id", "buyer") = (3,103), (4,')], strict=True):
        assert table == wanted_table and words in detail
    assert mirror.count("sale") == 14
    db.execute("DELETE FROM copy.sale WHERE id > 2")
    db.execute(left[-1][1].removeprefix("could not run ").split(": ")[0])
    assert db.error("INSERT INTO copy.sale (buyer) VALUES (404)").sqlstate == "23503"


@marks_server
def test_any_name_stays_a_name(mirror, sqlite, db):
    odd = "a\"; DROP SCHEMA copy CASCADE; -- {} '"
    name = '"' + odd.replace('"', '""') + '"'
    sqlite.execute(f"""
        CREATE TABLE {name} ({name} INTEGER PRIMARY KEY AUTOINCREMENT, v TEXT);
        CREATE TABLE t (id INTEGER PRIMARY KEY, {name} INT NOT NULL DEFAULT 1 REFERENCES {name});
        CREATE INDEX {name[:-1]}!" ON t ({name}); CREATE INDEX t_pkey ON {name} (v);
        CREATE INDEX t_id_seq ON {name} (v DESC);
        CREATE INDEX {'x' * 70}1 ON t ({name} DESC); CREATE INDEX {'x' * 70}2 ON t ({name}, id)""")
    assert by_hand(mirror) == []
    db.execute(f"INSERT INTO copy.{name} DEFAULT VALUES; INSERT INTO copy.t DEFAULT VALUES")
    assert db.rows("TABLE copy.t") == [(1, 1)]
    indexes = db.column("SELECT indexname FROM pg_indexes WHERE schemaname = 'copy'")
    assert len(indexes) == 7 and f"{odd}!" in indexes


def test_what_the_config_left_out_is_listed(db, sqlite):
    sqlite.execute(SHOP)
    replica = Replica(db, sqlite.path, "copy", kind="sqlite", config={"tables": {
        "item": {"enabled": False}, "customer": {"exclude_columns": ["email"]},
        "sale": {"filters": [{"column": "id", "op": "eq", "value": 1}]}}})
    assert [(table, detail.split(":")[0]) for table, detail in by_hand(replica)] == [
        ("item", "the table was not copied"), ("customer", "column email was not copied"),
        ("customer", "a column was not copied"),
        ("sale", "only the rows that pass the filters were copied"),
        ("sale", "a table or column is missing")]


@marks_server
def test_the_instance_and_marked_rows_go_and_their_ids_are_not_used_again(db, sqlite):
    sqlite.execute(SHOP + "; INSERT INTO item VALUES (40, 'old', 1)")
    replica = Replica(db, sqlite.path, "copy", kind="sqlite", instance="one",
                      config={"defaults": {"deletes": "mark"}})
    replica.sync()
    db.execute("CREATE INDEX mine ON copy.sale (buyer, id DESC)")
    sqlite.execute("DELETE FROM item WHERE id = 40")
    assert by_hand(replica) == []
    db.execute("INSERT INTO copy.item (code) VALUES ('new')")
    assert db.rows("TABLE copy.item ORDER BY id") == [(5, "hat", 1), (41, "new", None)]
    assert sorted(db.column("SELECT indexname FROM pg_indexes WHERE tablename = 'sale'")) == [
        "mine", "sale_pkey"]
    assert "pgsink" not in db.dump("--schema=copy")


@marks_server
def test_another_server_of_the_schema_keeps_its_state(mirror, sqlite, db, folder):
    sqlite.execute(SHOP)
    file = type(sqlite)(folder / "other.db")
    file.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 'x')")
    other = Replica(db, file.path, "other", kind="sqlite", schema="copy")
    db.execute("SELECT pgsink_sync()")
    mirror.records("cutover")
    assert db.rows("SELECT DISTINCT server FROM pgsink_table_status") == [("other",)]
    file.execute("INSERT INTO t VALUES (2, 2)")
    assert db.value("SELECT pgsink_sync()") == 1
    other.check()
    assert "has been cut over" in mirror.error().message


def refuses(replica, words, dry_runs=(True, False)):
    before = definitions(replica.db)
    for dry_run in dry_runs:
        assert words in replica.error("cutover", dry_run=dry_run).text
    assert definitions(replica.db) == before


def test_it_refuses_while_a_row_is_refused(mirror, sqlite):
    sqlite.execute(SHOP + "; INSERT INTO item VALUES (6, 'cap', 'large')")
    refuses(mirror, "has refused rows: 1 in item")
    sqlite.execute("UPDATE item SET size = 3 WHERE id = 6")
    assert by_hand(mirror) == []


def test_it_refuses_a_copy_that_has_other_rows_than_the_file(db, sqlite):
    sqlite.execute(SHOP)
    replica = Replica(db, sqlite.path, "copy", kind="sqlite",
                      config={"tables": {"sale": {"deletes": "keep"}}})
    replica.sync()
    sqlite.execute("DELETE FROM sale WHERE id = 2")
    refuses(replica, "deletes: mirror")
    replica.alter(config={})
    replica.sync()
    db.execute("DELETE FROM copy.customer WHERE id = 1")
    refuses(replica, '"customer" has 1 row(s), and the file has 2')
    replica.verify(repair=True)
    assert by_hand(replica) == [] and replica.count("sale") == 1


def test_it_refuses_shared_tables_other_kinds_and_other_roles(db, sqlite, apiary, new_role):
    sqlite.execute(SHOP)
    one, two = (Replica(db, sqlite.path, name, kind="sqlite", schema="fleet", instance=name)
                for name in ("one", "two"))
    db.execute("SELECT pgsink_sync()")
    refuses(one, "another instance")
    refuses(Replica(db, apiary.path), "not of kind sqlite")
    assert db.another(new_role()).error("SELECT pgsink_cutover('two')").sqlstate == "42501"
    two.check()


def test_it_refuses_if_the_application_still_writes(mirror, sqlite, db):
    sqlite.execute(SHOP)
    mirror.sync()
    db.execute("""
        CREATE FUNCTION gate() RETURNS event_trigger LANGUAGE plpgsql
          AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); END';
        CREATE EVENT TRIGGER gate ON ddl_command_start WHEN TAG IN ('CREATE INDEX')
          EXECUTE FUNCTION gate(); SELECT pg_advisory_lock(1)""")
    admin = db.another()
    running = admin.start("SELECT pgsink_cutover('copy')")
    db.wait_until_blocked(admin)
    with sqlite3.connect(sqlite.path, timeout=0) as application:
        application.execute("INSERT INTO log VALUES ('too late')")
    application.close()
    db.execute("SELECT pg_advisory_unlock(1)")
    assert "was written during the cutover" in str(running.exception())
    assert mirror.converge() == 1


def test_an_ordinary_owner_can_cut_over(mirror, sqlite, db, new_role):
    sqlite.execute(SHOP)
    owner = new_role()
    db.execute(f"CREATE SCHEMA copy AUTHORIZATION {owner}; ALTER SERVER copy OWNER TO {owner}")
    mirror.use(db.another(owner))
    assert by_hand(mirror) == []
    assert mirror.db.value("INSERT INTO copy.customer (email) VALUES ('c') RETURNING id") == 71


def test_an_apiary_file_keeps_every_plain_index(db, apiary):
    apiary.stop()
    replica = Replica(db, apiary.path, "copy", kind="sqlite")
    left = " ".join(detail for _, detail in by_hand(replica))
    with sqlite3.connect(apiary.path) as file:
        wanted = file.execute("SELECT name, sql FROM sqlite_schema"
                              " WHERE type = 'index' AND sql NOT NULL").fetchall()
    file.close()
    built = db.column("SELECT indexname FROM pg_indexes WHERE schemaname = 'copy'")
    assert len(wanted) > 30
    for name, sql in wanted:
        assert (name in built) != (sql in left)
        assert name in built or "WHERE" in sql.upper()
