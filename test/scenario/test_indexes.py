"""The source's indexes on the target, and statistics."""

import random
import re

import pytest

from following import follow
from harness import wait_until
from replica import Replica

NOTES = """
    CREATE TABLE notes (id INTEGER PRIMARY KEY, topic TEXT, body TEXT, secret TEXT UNIQUE, n INT);
    CREATE INDEX by_body ON notes (body);
    CREATE INDEX by_topic ON notes (topic, body);
    CREATE UNIQUE INDEX by_n ON notes (n DESC, topic) WHERE n > 0;
    CREATE INDEX by_expression ON notes (n, lower(topic));
    WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s LIMIT 6000)
      INSERT INTO notes SELECT i, 'topic ' || (i % 1000), 'body ' || i, i, i FROM s"""
COPIED = ["btree (body)", "btree (n DESC, topic)", "btree (secret)", "btree (topic, body)"]
NARROWED = ["btree (n DESC, topic)", "btree (secret)", "btree (topic)", "hash (body)"]


def indexes(db, table):
    return sorted(re.sub(".* USING ", "", definition) for definition in db.column(
        "SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = %s::regclass"
        " AND NOT indisunique AND indpred IS NULL", table))


def uses_index(db, query):
    plan = "\n".join(db.column("EXPLAIN " + query))
    return "pgsink_idx_" in plan and "Index Cond" in plan


def analyzed(db, schema):
    return set(db.column("SELECT tablename FROM pg_stats WHERE schemaname = %s", schema))


def noise(size):
    return random.Random(size).randbytes(size // 2).hex()


def test_apiary_gets_each_of_its_indexes_and_statistics_from_the_first_pass(loaded, db, apiary):
    wanted = apiary.connection.execute(
        "SELECT t.name, (SELECT group_concat(name, ', ') FROM pragma_index_info(i.name))"
        " FROM sqlite_schema t, pragma_index_list(t.name) i WHERE t.type = 'table'").fetchall()
    assert len(wanted) > 38
    for table, columns in wanted:
        made = [re.sub(r'btree |[()"]| DESC|, apiary_instance', "", index)
                for index in indexes(db, f"apiary.{table}")]
        assert columns in made, table
    assert db.value("SELECT count(*) FROM pg_index WHERE indisunique AND NOT indisprimary AND"
                    " indrelid::regclass::text ~ '^apiary.(?!apiary_)'") == 0
    assert {table for table in loaded.tables() if loaded.count(table)} <= analyzed(db, "apiary")
    assert loaded.migrate() == []


@pytest.mark.parametrize("way", ["sync", "migrate first", "follower"])
def test_they_serve_queries_that_name_no_instance(db, sqlite, way):
    sqlite.execute(NOTES)
    copy = Replica(db, sqlite.path, "copy", kind="sqlite", instance="one",
                   config={"defaults": {"exclude_columns": ["secret"]}})
    if way == "migrate first":
        assert [step.action for step in copy.migrate() + copy.migrate()] == ["create"]
        assert indexes(db, "copy.notes") == []
    follow(copy) if way == "follower" else copy.sync()
    assert indexes(db, "copy.notes") == [
        "btree (body)", "btree (id, pgsink_instance)", "btree (n DESC, topic)",
        "btree (topic, body)"]
    for condition in "id = 7", "topic = 'topic 7'", "n = 7 AND pgsink_instance = 'one'":
        assert uses_index(db, f"SELECT * FROM copy.notes WHERE {condition}")
    assert "notes" in analyzed(db, "copy")
    assert db.value("SELECT obj_description('copy.notes'::regclass)") is None
    db.check_pages()


@pytest.mark.both_stores
def test_only_migrate_adds_one_to_an_existing_table(db, sqlite):
    sqlite.execute(NOTES + "; CREATE TABLE other (id INTEGER PRIMARY KEY, v UNIQUE)")
    copy = Replica(db, sqlite.path, "copy", kind="sqlite", config={
        "defaults": {"indexes": "none"}, "tables": {"other": {"indexes": "source"}}})
    copy.sync()
    assert (indexes(db, "copy.notes"), indexes(db, "copy.other")) == ([], ["btree (v)"])
    assert "notes" in analyzed(db, "copy")

    copy.alter(config={}, migrate="false")
    db.execute("CREATE INDEX own ON copy.notes (secret, n); DROP INDEX " + db.value(
        "SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = 'copy.other'::regclass"
        " AND NOT indisprimary"))
    sqlite.execute("CREATE INDEX later ON notes (n)")
    for call in "sync", "backfill", "reload":
        copy.call(call)
    steps = copy.migrate(dry_run=True)
    assert (indexes(db, "copy.notes"), indexes(db, "copy.other")) == (["btree (secret, n)"], [])
    assert [step.action for step in steps] == ["add_index"] * 5
    assert "5 of the source's indexes" in repr(copy.findings("info"))
    assert copy.migrate() == steps and copy.migrate() == []
    assert len(indexes(db, "copy.notes")) == 5


@pytest.mark.parametrize("when", ["load", "insert", "update", "follower"])
def test_a_value_too_long_for_a_btree_narrows_the_index_and_arrives(mirror, db, sqlite, when):
    sqlite.execute(NOTES)
    if when != "load":
        follow(mirror) if when == "follower" else mirror.sync()
        assert indexes(db, "copy.notes") == COPIED
    long = noise(3000 if when == "update" else 100_000)
    sqlite.execute("UPDATE notes SET body = ? WHERE id = 1" if when == "update"
                   else "INSERT INTO notes (topic, body) VALUES ('long', ?)", long)
    if when == "follower":
        wait_until(lambda: mirror.count("notes", "length(body) > 100"))
    mirror.converge()
    assert not mirror.quarantine() and indexes(db, "copy.notes") == NARROWED
    assert uses_index(db, "SELECT * FROM copy.notes WHERE body = 'body 7'")
    assert mirror.migrate() == []


def test_a_writer_postpones_the_indexes_and_not_the_pass(mirror, db, sqlite):
    sqlite.execute(NOTES)
    mirror.migrate()
    with db.another() as other:
        other.execute("BEGIN; LOCK copy.notes IN ROW EXCLUSIVE MODE")
        assert mirror.sync() == 6000 and indexes(db, "copy.notes") == []
    wait_until(lambda: mirror.sync() == 0 and indexes(db, "copy.notes") == COPIED)


def test_one_that_cannot_be_built_is_a_warning(db, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, a UNIQUE, b UNIQUE);"
                   " INSERT INTO t VALUES (1, '{}', 2)")
    copy = Replica(db, sqlite.path, "copy", kind="sqlite",
                   config={"tables": {"t": {"types": {"a": "json"}}}})
    assert copy.sync() == 1 and indexes(db, "copy.t") == ["btree (b)"]
    copy.sync()
    assert [notice.message[:21] for notice in db.notices] == ["could not build index"]


def test_a_table_that_is_made_again_gets_them_again_beside_the_renamed_one(mirror, db, sqlite):
    sqlite.execute(NOTES)
    mirror.sync()
    db.execute("ALTER TABLE copy.notes RENAME TO old")
    mirror.sync()
    assert indexes(db, "copy.notes") == indexes(db, "copy.old") == COPIED
    assert mirror.migrate() == []


def test_a_postgresql_source(capture, db, source):
    capture.start("""
        CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, at date, body text, tags text[]);
        CREATE INDEX ON t (at DESC, id) INCLUDE (code); CREATE INDEX ON t (lower(code));
        CREATE INDEX ON t USING hash (body); CREATE INDEX ON t USING gin (tags);
        INSERT INTO t SELECT i, i, '2026-01-01', i FROM generate_series(1, 100) i""")
    assert indexes(db, "up.t") == ["btree (at DESC, id)", "btree (body)", "btree (code)"]
    assert "t" in analyzed(db, "up")
    capture.after(f"UPDATE t SET body = '{noise(5000)}' WHERE id = 1")
    assert indexes(db, "up.t") == ["btree (at DESC, id)", "btree (code)", "hash (body)"]
