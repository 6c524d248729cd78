"""The migrations of a PostgreSQL source's application, and what the target makes of them."""

import pytest

from capture import FILLED, PARTITIONED, PLAIN, Capture, source_database
from harness import wait_until

SECRET = """CREATE TABLE t (id int PRIMARY KEY, secret text, v text);
    INSERT INTO t VALUES (1, 'hidden', 'a')"""


def type_of(session, table, column):
    return session.value("SELECT format_type(atttypid, atttypmod) FROM pg_attribute"
                         " WHERE attrelid = %s::regclass AND attname = %s", table, column)


def with_witness(capture, column="v"):
    """Changes row 1 of the copy by hand, which only a comparison would undo."""
    capture.db.execute(f"UPDATE up.t SET {column} = NULL WHERE id = 1")
    return capture


def was_compared(capture):
    """Also checks that no other row differs."""
    differences = capture.differences()
    assert differences in ([], [("t", 0, 1, 0)])
    return not differences


def warnings(capture):
    return [notice.message for notice in capture.db.notices if notice.severity == "WARNING"]


def test_types_that_widen_are_widened_and_only_a_rewrite_is_compared(capture):
    changes = [("varchar(5)", "varchar(50)", "abc", "longer than five", False),
               ("varchar(5)", "text", "abc", "longer than five", False),
               ("numeric(4,2)", "numeric(9,2)", "1.25", "1234567.25", False),
               ("timestamp(0)", "timestamp(6)", "2024-01-01", "2024-01-01 00:00:00.123456", False),
               ("numeric(4,2)", "numeric(9,4)", "1.25", "1.2345", True),
               ("int", "bigint", "7", "5000000000", True),
               ("real", "double precision", "0.1", "0.30000000000000004", True),
               ("int", "text", "7", "seven", True),
               ("json", "jsonb", '{"b":1, "a":2}', "[1]", True),
               ("timestamp", "timestamptz", "2024-01-01", "2024-01-01 00:00+02", True),
               ("int[]", "bigint[]", "{1}", "{5000000000}", True)]
    source = capture.source
    for n, (before, _, old, _, _) in enumerate(changes):
        source.execute(f"CREATE TABLE t{n} (id int PRIMARY KEY, v {before});"
                       f" INSERT INTO t{n} VALUES (1, '{old}'), (2, '{old}')")
    capture.create(["public.*"]).sync()
    for n, (_, after, old, new, _) in enumerate(changes):
        capture.db.execute(f"UPDATE up.t{n} SET v = NULL WHERE id = 1")
        source.execute(f"INSERT INTO t{n} VALUES (3, '{old}')")
        source.execute(f"ALTER TABLE t{n} ALTER v TYPE {after}")
        source.execute(f"INSERT INTO t{n} VALUES (4, '{new}')")
    capture.sync()
    for n, (*_, rewrites) in enumerate(changes):
        assert type_of(capture.db, f"up.t{n}", "v") == type_of(source, f"t{n}", "v")
        capture.check(f"t{n} WHERE id > 1")
        assert capture.is_equal(f"t{n}") == rewrites, changes[n]


def test_a_key_is_widened_and_no_other_table_is_compared(capture):
    with_witness(capture.start(FILLED + "; CREATE TABLE u (id int PRIMARY KEY)", ["t", "u"]))
    capture.after("INSERT INTO u VALUES (1); INSERT INTO t VALUES (3, 'c')",
                  "ALTER TABLE u ALTER id TYPE bigint", "INSERT INTO u VALUES (5000000000)",
                  table="u")
    assert not was_compared(capture)


@pytest.mark.parametrize("ddl", [FILLED, PARTITIONED], ids=["plain", "partitioned"])
def test_several_migrations_pass_while_the_capture_is_behind(capture, ddl):
    with_witness(capture.start(ddl + "; ALTER TABLE t ADD n int, ADD old text"))
    capture.db.execute("CREATE VIEW report AS SELECT v FROM up.t")
    for statement in ["INSERT INTO t VALUES (3, 'c', 3, 'kept')", "ALTER TABLE t RENAME v TO w",
                      "INSERT INTO t VALUES (4, 'd', 4, 'kept')", "ALTER TABLE t DROP old",
                      "ALTER TABLE t RENAME w TO x; ALTER TABLE t RENAME id TO key",
                      "UPDATE t SET x = 'e' WHERE key = 3", "ALTER TABLE t ADD v text",
                      "INSERT INTO t VALUES (5, 'f', 5, 'new v')"]:
        capture.source.execute(statement)
    capture.sync()
    assert capture.rows("t WHERE key IN (3, 4, 5)", "key, x, n, old, v") == [
        "(3,e,3,kept,)", "(4,d,4,kept,)", '(5,f,5,,"new v")']
    assert "e" in capture.db.column("TABLE report")
    assert not was_compared(capture)


def test_two_columns_swap_their_names(capture):
    with_witness(capture.start(FILLED + "; ALTER TABLE t ADD w text"))
    capture.after("INSERT INTO t VALUES (3, 'first', 'second')",
                  "ALTER TABLE t RENAME v TO x; ALTER TABLE t RENAME w TO v;"
                  " ALTER TABLE t RENAME x TO w", "INSERT INTO t VALUES (4, 'first', 'second')",
                  table="t WHERE id > 1", columns="id, v, w")
    assert not was_compared(capture)


def test_a_column_that_is_dropped_and_added_is_no_rename(capture):
    capture.start(FILLED).after("ALTER TABLE t DROP v, ADD w text", columns="id, w")
    capture.after("UPDATE t SET w = 'c' WHERE id = 1", columns="id, w")
    capture.after("ALTER TABLE t ADD v int", "INSERT INTO t VALUES (3, 'd', 4)", columns="id, w, v")
    assert capture.rows(columns="id, v_dropped") == ["(1,a)", "(2,b)", "(3,)"]


def test_a_table_without_a_key_keeps_its_rows_apart_over_a_rename(capture):
    capture.start(FILLED + "; ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL")
    capture.after("INSERT INTO t VALUES (2, 'b')", "ALTER TABLE t RENAME v TO w",
                  "DELETE FROM t WHERE id = 1; UPDATE t SET w = 'c'", columns="id, w")
    capture.after("ALTER TABLE t DROP w", "INSERT INTO t VALUES (2)", columns="id")
    capture.after("DELETE FROM t", columns="id")


def test_a_follower_goes_through_a_deployment(capture):
    with with_witness(capture.start(FILLED + "; ALTER TABLE t ADD n varchar(1)",
                                    interval="1h")).following():
        for n, ddl in enumerate(["RENAME v TO w", "ALTER n TYPE varchar(9)", "ADD m int"], 3):
            capture.source.execute(f"UPDATE t SET n = 'x' WHERE id > 1; ALTER TABLE t {ddl};"
                                   f" INSERT INTO t VALUES ({n}, 'new', repeat('y', {n - 2}))")
            capture.converge("t WHERE id > 1")
        assert capture.status().pass_errors_total == 0
    assert not was_compared(capture)


@pytest.mark.parametrize("leaving", ["DROP TABLE t", "ALTER TABLE t RENAME TO away"])
def test_a_table_that_leaves_keeps_its_copy_until_another_takes_its_name(capture, leaving):
    capture.start(FILLED + "; CREATE TABLE u (id int PRIMARY KEY)", ["t", "u"])
    capture.after("INSERT INTO t VALUES (3, 'last')", leaving,
                  "INSERT INTO u VALUES (1)" if "DROP" in leaving else "DELETE FROM away",
                  table="u")
    assert capture.rows() == ["(1,a)", "(2,b)", "(3,last)"]
    assert "public.t was dropped or renamed" in warnings(capture)[0]
    assert any("dropped or renamed" in note for note in capture.doctor("warning"))
    assert capture.source.column("SELECT tablename::text FROM pg_publication_tables") == ["u"]
    capture.call("reload")
    assert len(capture.rows()) == 3
    capture.after(PLAIN, "INSERT INTO t VALUES (2, 'again')")
    capture.after("INSERT INTO t VALUES (4, 'streamed')")


@pytest.mark.parametrize("unseen", [
    "ALTER TABLE t ADD n int; DELETE FROM t WHERE id = 1; ALTER TABLE t DROP n",
    "ALTER TABLE t RENAME TO away; TRUNCATE away; ALTER TABLE away RENAME TO t",
    "ALTER TABLE t ALTER id TYPE int USING id + 10"])
def test_a_table_that_was_altered_and_then_dropped_stops_no_other(capture, unseen):
    capture.start(FILLED + "; CREATE TABLE u (id int PRIMARY KEY)", ["t", "u"])
    capture.after(unseen, "INSERT INTO t VALUES (1, 'again')", "DROP TABLE t",
                  "INSERT INTO u VALUES (1)", table="u")
    assert capture.rows() == ["(1,a)", "(2,b)"]


def test_a_table_is_swapped_in_under_a_follower(capture):
    with capture.start(FILLED, interval="100ms").following():
        capture.source.execute("""CREATE TABLE next (v text, id bigint PRIMARY KEY, n int);
            INSERT INTO next SELECT v, id, 1 FROM t WHERE id = 1;
            ALTER TABLE t RENAME TO previous; ALTER TABLE next RENAME TO t;
            INSERT INTO t VALUES ('c', 5000000000, 2); INSERT INTO previous VALUES (9, 'no')""")
        wait_until(lambda: type_of(capture.db, "up.t", "id") == "bigint")
        capture.converge(columns="id, v, n")
        assert capture.status().pass_errors_total == 0


@pytest.mark.parametrize("where", ["table", "defaults"])
def test_an_excluded_column_stays_excluded_under_its_new_names(capture, where):
    rules = {"exclude_columns": ["secret"]}
    capture.start(SECRET, {"t": rules if where == "table" else {}},
                  defaults=rules if where == "defaults" else None)
    capture.after("ALTER TABLE t RENAME secret TO token", "INSERT INTO t VALUES (2, 'hidden', 'b')",
                  columns="id, v")
    capture.after("UPDATE t SET v = 'c'", "ALTER TABLE t RENAME v TO w; ALTER TABLE t RENAME token"
                  " TO v", "INSERT INTO t VALUES (3, 'hidden', 'd')", columns="id, w")
    capture.call("reload")
    assert 'rules for column "secret" now apply to "v"' in capture.doctor("warning")[0]
    capture.after("UPDATE t SET w = 'e'", "ALTER TABLE t DROP v", columns="id, w")
    assert capture.rows() == ["(1,e)", "(2,e)", "(3,e)"]
    assert "hidden" not in capture.db.dump()


def test_a_column_that_had_an_excluded_name_between_two_passes(capture):
    capture.start(SECRET + "; CREATE TABLE u (id int PRIMARY KEY)", ["t", "u"],
                  defaults={"exclude_columns": ["secret"]})
    capture.after("ALTER TABLE u ADD secret text", "INSERT INTO u VALUES (1, 'hidden')",
                  "ALTER TABLE u RENAME secret TO token", table="u", columns="id")
    assert "hidden" not in capture.db.dump()


def test_a_filter_follows_its_column_and_cannot_do_without_it(capture):
    capture.start(FILLED, {"t": {"filters": [{"column": "v", "op": "eq", "value": "a"}]}})
    capture.source.execute("ALTER TABLE t RENAME v TO w; INSERT INTO t VALUES (3, 'a'), (4, 'b')")
    capture.sync()
    capture.source.execute("ALTER TABLE t DROP w; INSERT INTO t VALUES (5)")
    assert '"v"' in capture.error().message
    assert capture.rows() == ["(1,a)", "(3,a)"]


def test_an_archive_keeps_rows_that_came_and_went_around_a_rewrite(capture):
    capture.start(FILLED, {"t": {"deletes": "keep"}})
    capture.source.execute("INSERT INTO t VALUES (3, 'short-lived'); DELETE FROM t WHERE id > 1")
    capture.source.execute("ALTER TABLE t ALTER id TYPE bigint")
    capture.sync()
    assert capture.rows() == ["(1,a)", "(2,b)", "(3,short-lived)"]


@pytest.mark.parametrize("ddl, reason, deletes", [
    ("ALTER v TYPE int USING 1", "type to integer", "mirror"),
    ("ALTER v TYPE int USING 1", "type to integer", "keep"),
    ("ALTER id TYPE uuid USING md5(id::text)::uuid", "type to uuid", "mirror"),
    ("DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, v)", "key of public.t has changed", "mirror")])
def test_what_cannot_be_followed_stops_with_the_sql_that_mends_it(capture, ddl, reason, deletes):
    capture.start(FILLED, {"t": {"deletes": deletes}})
    capture.source.execute(f"DELETE FROM t WHERE id = 2; ALTER TABLE t {ddl}")
    error = capture.error()
    assert reason in error.message
    assert error.hint in capture.doctor()[0]
    assert capture.rows() == ["(1,a)", "(2,b)"]
    capture.db.execute(error.hint)
    capture.sync()
    if deletes == "keep":
        assert capture.rows(columns="id, v, v_old") == ["(1,1,a)", "(2,,b)"]
    else:
        capture.check()
        capture.after("DELETE FROM t")


def test_a_follower_applies_what_precedes_such_ddl_and_goes_on_once_it_is_mended(capture):
    capture.start(FILLED).source.execute("INSERT INTO t VALUES (3, 'before')")
    capture.source.execute("INSERT INTO t VALUES (4, 'with'); ALTER TABLE t ALTER v TYPE int"
                           " USING 1; INSERT INTO t VALUES (5, 5)")
    with capture.following():
        assert "type to integer" in capture.await_state("needs_reload").last_error
        assert capture.rows() == ["(1,a)", "(2,b)", "(3,before)"]
        capture.db.execute(capture.error().hint)
        capture.converge()
        capture.await_state("following")


def test_nothing_is_altered_where_migrate_is_off(capture):
    capture.source.execute(FILLED)
    capture.create(migrate="false").call("backfill", ", migrate => true")
    capture.source.execute("ALTER TABLE t RENAME v TO w; ALTER TABLE t ALTER id TYPE bigint")
    error = capture.error()
    assert "migrate is off" in error.detail
    assert capture.rows(columns="v") == ["(a)", "(b)"]
    capture.db.execute(error.hint)
    capture.after("INSERT INTO t VALUES (5000000000, 'c')", columns="id, w")


def test_a_view_that_is_in_the_way_is_named(capture):
    capture.start(FILLED).db.execute("CREATE VIEW report AS SELECT id FROM up.t")
    capture.source.execute("ALTER TABLE t ALTER id TYPE bigint")
    assert "report" in capture.error().detail
    capture.db.execute("DROP VIEW report")
    capture.after("INSERT INTO t VALUES (5000000000, 'c')")


def test_a_reload_accepts_no_narrower_column(capture):
    capture.start("CREATE TABLE t (id int PRIMARY KEY, n numeric(6, 3), m float8);"
                  " INSERT INTO t VALUES (1, 1.234, 0.1)")
    capture.db.execute("ALTER TABLE up.t ALTER n TYPE numeric(4, 1), ALTER m TYPE real")
    capture.call("reload")
    capture.check()
    assert type_of(capture.db, "up.t", "n") == "numeric(6,3)"


def test_a_whole_schema_takes_later_tables_and_leaves_out_what_it_cannot_publish(capture):
    capture.start(PARTITIONED + """; CREATE TABLE keyless (n int); INSERT INTO keyless VALUES (1);
        CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY); CREATE VIEW seen AS TABLE t;
        CREATE TABLE own (LIKE t INCLUDING ALL); CREATE TABLE off (LIKE t INCLUDING ALL);
        CREATE SCHEMA other; CREATE TABLE other.o (id int PRIMARY KEY)""",
                  {"public.*": {}, "own": {"target": "named"}, "off": {"enabled": False}})
    assert capture.db.column("SELECT table_name FROM pgsink_table_status ORDER BY 1") == [
        "named", "t"]
    assert [text.split()[3] for text in warnings(capture)] == ["public.keyless", "public.unlogged"]
    capture.after("UPDATE keyless SET n = 2", "CREATE TABLE later (id int PRIMARY KEY)",
                  "INSERT INTO later VALUES (1); UPDATE t SET v = 'c'", table="later")
    capture.after("ALTER TABLE keyless ADD PRIMARY KEY (n)", table="keyless")
    capture.after("ALTER TABLE later RENAME TO renamed; INSERT INTO renamed VALUES (2)",
                  table="renamed")
    assert capture.rows("later") == ["(1)"]
    assert capture.differences() == []


def test_a_table_that_loses_its_key_is_left_out_so_that_the_source_can_update_it(capture):
    capture.start(FILLED, ["public.*"]).source.execute("ALTER TABLE t DROP CONSTRAINT t_pkey")
    capture.sync()
    assert "no replica identity" in warnings(capture)[-1]
    capture.after("UPDATE t SET v = 'c'", "ALTER TABLE t ADD PRIMARY KEY (id)")


def test_a_renamed_table_does_not_escape_its_rules_into_a_whole_schema(capture):
    capture.start(SECRET, {"public.*": {}, "t": {"exclude_columns": ["secret"]}})
    capture.source.execute("ALTER TABLE t RENAME TO u")
    capture.sync(), capture.sync()
    assert any("whose rules keep columns or rows out" in text for text in warnings(capture))
    assert "hidden" not in capture.db.dump()


def test_an_inheritance_parent_is_captured_alone_with_a_warning(capture):
    capture.start(FILLED + "; CREATE TABLE child (PRIMARY KEY (id)) INHERITS (t);"
                  " INSERT INTO child VALUES (1)")
    assert "children by inheritance" in warnings(capture)[0]
    assert "children by inheritance" in capture.doctor("warning")[0]
    capture.source.execute("UPDATE t SET v = 'x'")
    capture.sync()
    assert capture.rows() == ["(1,x)", "(2,x)"]
    capture.db.alter_server("up", config={"tables": {"public.*": {}}})
    capture.after(table="child")
    assert capture.doctor("warning") == []


def test_hosts_that_share_a_copy_are_migrated_at_different_times(db, source, source_cluster):
    with source_database(source_cluster) as other:
        east, west = [Capture(db, host, name).start(FILLED, schema="up", instance=name)
                      for name, host in [("east", source), ("west", other)]]
        for capture in east, west:
            capture.source.execute("ALTER TABLE t RENAME v TO w; ALTER TABLE t ALTER id TYPE int8;"
                                   " INSERT INTO t VALUES (5000000000, 'c')")
            capture.sync()
            west.source.execute("INSERT INTO t SELECT max(id) + 1, 'd' FROM t")
            west.sync()
            assert east.differences() == west.differences() == []
        assert east.rows("t WHERE id = 1", "pgsink_instance, v, w") == ["(east,a,a)", "(west,a,a)"]
