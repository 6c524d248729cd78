"""Every kind of change on a PostgreSQL source arrives."""

import random

import pytest

from capture import PARTITIONED, PASSING_PARTITION, PLAIN, SOURCE_SETTINGS, Capture, spelled
from harness import wait_until

TOASTED = ("CREATE TABLE t (id int PRIMARY KEY, v text, big text);"
           " ALTER TABLE t ALTER big SET STORAGE EXTERNAL;"
           " INSERT INTO t VALUES (1, 'a', repeat('x', 100000)), (2, 'b', repeat('y', 100000))")
KEYLESS = "CREATE TABLE t (id int, v text); ALTER TABLE t REPLICA IDENTITY FULL"
NUMERIC_KEY = "CREATE TABLE t (id numeric PRIMARY KEY, v text); INSERT INTO t VALUES (1.0, 'a')"
ONLY_C = {"t": {"filters": [{"column": "v", "op": "eq", "value": "c"}]}}
NO_OP_TRIGGER = ("CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS"
                 " 'BEGIN RETURN coalesce(NEW, OLD); END'; CREATE TRIGGER pass BEFORE INSERT OR"
                 " UPDATE OR DELETE ON up.t FOR EACH ROW EXECUTE FUNCTION pass()")


def test_a_load_and_then_each_kind_of_change(capture):
    capture.source.execute(PLAIN)
    capture.source.execute("INSERT INTO t SELECT n, 'v' || n FROM generate_series(1, 9000) n")
    assert capture.create().sync() == 9000
    assert capture.sync() == 0
    assert capture.after("INSERT INTO t VALUES (0, NULL)") == 1
    assert capture.after("UPDATE t SET v = 'new' WHERE id < 3") == 3
    assert capture.after("UPDATE t SET v = v") == 0
    capture.after("UPDATE t SET id = -id WHERE id > 100")
    assert capture.after("DELETE FROM t WHERE id < 0") == 8900
    assert capture.differences() == []


def test_a_follower_applies_changes_as_they_come(capture):
    capture.source.execute(PLAIN + "; INSERT INTO t VALUES (1, 'a')")
    with capture.create().following():
        capture.converge()
        for statement in ["INSERT INTO t VALUES (2, 'b')", "UPDATE t SET v = 'c'", "TRUNCATE t"]:
            capture.source.execute(statement)
            capture.converge()
        assert capture.status().state == "following"
        assert capture.status().pass_errors_total == 0


def test_the_counters_commit_with_the_rows(capture):
    with capture.start(PLAIN + "; INSERT INTO t VALUES (1, 'a'), (2, 'b')").following():
        changed_at = capture.db.value("SELECT last_change_at FROM pgsink_table_status")
        capture.source.execute("UPDATE t SET v = 'c'")
        capture.converge()
        assert capture.status().rows_written_total == 4
        assert capture.db.rows("SELECT rows_total, last_change_at > %s"
                               " FROM pgsink_table_status", changed_at) == [(4, True)]


def test_a_pass_beside_a_follower_does_not_disturb_it(capture):
    with capture.start().following():
        for number in range(5):
            capture.after(f"INSERT INTO t VALUES ({number}, 'a')")
            capture.source.execute("UPDATE t SET v = v || 'b'")
            capture.converge()
        capture.call("backfill")
        capture.call("reload")
        capture.source.execute("DELETE FROM t WHERE id = 1")
        capture.converge()
        assert capture.status().pass_errors_total == 0


def test_a_commit_that_is_not_yet_flushed_arrives_too(capture):
    capture.start().source.execute("SET synchronous_commit = off")
    for number in range(5):
        assert capture.after(f"INSERT INTO t VALUES ({number}, 'a')") == 1


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
@pytest.mark.parametrize("target", ["", NO_OP_TRIGGER], ids=["plain", "trigger"])
def test_an_unchanged_toast_value_survives(capture, identity, target):
    capture.start(f"{TOASTED}; ALTER TABLE t REPLICA IDENTITY {identity}").db.execute(target)
    capture.after("UPDATE t SET v = 'c'")
    capture.after("UPDATE t SET id = 3 WHERE id = 1", "UPDATE t SET v = 'd'")
    capture.after("UPDATE t SET big = repeat('z', 9000)", "UPDATE t SET v = 'e'")
    capture.after("UPDATE t SET big = NULL WHERE id = 2")


def test_a_row_lost_from_the_target_comes_back_whole_when_it_is_updated(capture):
    capture.start(TOASTED).db.execute("DELETE FROM up.t")
    capture.after("UPDATE t SET v = 'c'")


def test_a_row_enters_a_filter_and_then_leaves_its_key_to_another(capture):
    capture.start(TOASTED, ONLY_C)
    capture.source.execute("UPDATE t SET v = 'c'; UPDATE t SET id = 3 WHERE id = 1;"
                           " INSERT INTO t VALUES (1, 'c', 'of the newcomer')")
    capture.sync()
    assert capture.differences() == []


def test_a_row_enters_a_filter_in_a_commit_that_is_not_yet_visible(db, new_cluster):
    cluster = new_cluster({**SOURCE_SETTINGS, "synchronous_standby_names": "absent",
                           "synchronous_commit": "local"}, tcp=True)
    with cluster.connect() as source, cluster.connect() as writer:
        capture = Capture(db, source).start(TOASTED, ONLY_C)
        writer.execute("SET synchronous_commit = on")
        commit = writer.start("TABLE t; UPDATE t SET big = repeat('z', 9000); UPDATE t SET v = 'c'")
        wait_until(lambda: capture.source.rows(
            "SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
        sync = db.start("SELECT pgsink_sync('up')")
        wait_until(lambda: sync.done() or capture.source.rows(
            "SELECT FROM pg_stat_activity WHERE query ~ 'pg_locks' AND pid <> pg_backend_pid()"))
        capture.source.execute("SELECT pg_cancel_backend(%s)", writer.pid)
        commit.result()
        sync.result()
        assert capture.differences() == []


def test_a_key_that_is_toasted(capture):
    capture.start("CREATE TABLE t (id text PRIMARY KEY, v text); ALTER TABLE t ALTER id SET STORAGE"
                  " EXTERNAL; INSERT INTO t VALUES (repeat('k', 2500), 'a')")
    capture.after("UPDATE t SET v = 'b'")
    capture.after("DELETE FROM t")


def test_a_key_that_is_respelled(capture):
    capture.start(NUMERIC_KEY)
    capture.after("UPDATE t SET id = 1.00", "UPDATE t SET id = 1.0, v = 'b'")
    capture.after("DELETE FROM t", "INSERT INTO t VALUES (1.000, 'c')")


@pytest.mark.parametrize("policy, target", [
    ("mark", ""), ("keep", ""), ("mirror", "ALTER TABLE up.t ADD seen date DEFAULT now()")])
def test_a_key_that_is_respelled_in_a_table_that_is_written_in_batches(capture, policy, target):
    capture.start(NUMERIC_KEY, {"t": {"deletes": policy}}).db.execute(target)
    for change in ["UPDATE t SET id = 1.00", "UPDATE t SET id = 1, v = 'b';"
                   " UPDATE t SET id = 1.0, v = 'a'"]:
        capture.after(change, columns="id, v")
        assert capture.differences() == []


def test_an_identity_index_is_the_key(capture):
    capture.start("CREATE TABLE t (id int NOT NULL, v text NOT NULL, n int); CREATE UNIQUE INDEX i"
                  " ON t (v, id) INCLUDE (n); ALTER TABLE t REPLICA IDENTITY USING INDEX i")
    capture.after("INSERT INTO t VALUES (1, 'a', 1), (1, 'b', 2)")
    capture.after("UPDATE t SET id = 2 WHERE v = 'a'", "DELETE FROM t WHERE v = 'b'")


def test_values_swap_under_a_unique_index_of_the_target(capture):
    capture.start(PLAIN + "; INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    capture.db.execute("CREATE UNIQUE INDEX ON up.t (v)")
    swap = ("UPDATE t SET v = 'spare' WHERE v = 'a'; UPDATE t SET v = 'a' WHERE v = 'b';"
            " UPDATE t SET v = 'b' WHERE v = 'spare'")
    capture.after(swap)
    capture.source.execute(swap)
    capture.call("backfill")
    capture.check()


def test_a_table_without_a_key_is_a_multiset(capture):
    capture.start(KEYLESS + "; INSERT INTO t SELECT n % 3, NULLIF(n % 2, 0) FROM"
                  " generate_series(1, 100) n")
    capture.check(columns="id, v")
    for statement in ["INSERT INTO t SELECT 1, '1' FROM generate_series(1, 7)",
                      "DELETE FROM t WHERE ctid IN (SELECT ctid FROM t WHERE id = 1 LIMIT 9)",
                      "UPDATE t SET id = 0 WHERE ctid IN (SELECT ctid FROM t WHERE id = 2 LIMIT 5)",
                      "ALTER TABLE t ADD w int; DELETE FROM t WHERE id = 2"]:
        capture.after(statement, columns="id, v")
        assert capture.differences() == []


def test_a_deferrable_key_is_no_key(capture):
    capture.start("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v text); ALTER TABLE t REPLICA"
                  " IDENTITY FULL; INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    capture.after("UPDATE t SET id = id + 1", columns="id, v")


def test_truncate_takes_its_place_in_a_transaction(capture):
    capture.start(PLAIN + "; CREATE TABLE u (id int PRIMARY KEY, t int REFERENCES t)", ["t", "u"])
    capture.db.execute("ALTER TABLE up.u ADD FOREIGN KEY (t) REFERENCES up.t")
    capture.after("INSERT INTO t VALUES (1, 'a'); INSERT INTO u VALUES (1, 1); TRUNCATE t, u;"
                  " INSERT INTO t VALUES (2, 'b')")
    assert capture.rows("u") == []


def test_truncate_does_not_cascade_in_the_target(capture):
    capture.start(PLAIN + "; INSERT INTO t VALUES (1, 'a')")
    capture.db.execute("CREATE TABLE mine (t int REFERENCES up.t); INSERT INTO mine VALUES (1)")
    capture.source.execute("TRUNCATE t CASCADE")
    assert "TRUNCATE" in capture.error().message
    assert capture.db.value("SELECT count(*) FROM mine") == 1


@pytest.mark.parametrize("policy, columns, expected", [
    ("keep", "*", ["(1,a)", "(2,last)", "(3,again)"]),
    ("mark", "id, v, pgsink_deleted_at IS NULL", ["(1,a,f)", "(2,last,f)", "(3,again,t)"])])
def test_the_deletes_policy_covers_delete_and_truncate(capture, policy, columns, expected):
    capture.start(PLAIN + "; INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')",
                  {"t": {"deletes": policy}})
    capture.source.execute("UPDATE t SET v = 'last' WHERE id = 2; DELETE FROM t WHERE id = 3;"
                           " DELETE FROM t WHERE id = 2; TRUNCATE t;"
                           " INSERT INTO t VALUES (3, 'again')")
    capture.sync()
    assert capture.rows(columns=columns) == expected
    assert capture.differences() == []


def test_transactions_that_interleave_both_arrive(capture):
    slow = capture.start().source.another()
    slow.execute("BEGIN; INSERT INTO t VALUES (1, 'began first')")
    capture.after("INSERT INTO t VALUES (2, 'committed first')")
    capture.sync()
    slow.execute("COMMIT")
    assert capture.after() == 1


def test_a_refused_row_stops_the_capture_before_its_transaction(capture):
    capture.start().db.execute("ALTER TABLE up.t ADD CONSTRAINT short CHECK (length(v) < 4)")
    capture.source.execute("INSERT INTO t VALUES (1, 'ok')")
    capture.source.execute("INSERT INTO t VALUES (2, 'ok'), (77, 'too long'), (4, 'ok')")
    error = capture.error()
    assert error.sqlstate == "23514"
    assert all(part in error.message for part in ['"t"', "(id)", "77", "LSN"])
    with capture.following():
        assert "77" in capture.await_failure().last_error
        assert capture.rows() == ["(1,ok)"]
        capture.db.execute("ALTER TABLE up.t DROP CONSTRAINT short")
        capture.converge()


def test_a_refused_row_does_not_cost_another_table_its_comparison(capture):
    capture.start(PARTITIONED + "; CREATE TABLE u (id int PRIMARY KEY)", ["t", "u"])
    capture.db.execute("ALTER TABLE up.u ADD CONSTRAINT positive CHECK (id > 0)")
    capture.source.execute(PASSING_PARTITION)
    capture.source.execute("INSERT INTO u VALUES (-1)")
    with capture.following():
        capture.await_state("retrying")
        capture.db.execute("ALTER TABLE up.u DROP CONSTRAINT positive")
        capture.converge("u")
        capture.check()


def test_verify_counts_and_repairs_what_was_done_to_the_target(capture):
    capture.start(PLAIN + "; INSERT INTO t SELECT n, 'a' FROM generate_series(1, 9) n")
    capture.db.execute("DELETE FROM up.t WHERE id = 1; UPDATE up.t SET v = 'x' WHERE id IN (2, 3);"
                       " INSERT INTO up.t SELECT n, 'x' FROM generate_series(21, 23) n")
    assert capture.differences() == capture.differences(repair=True) == [("t", 1, 2, 3)]
    assert capture.differences() == []
    capture.db.execute("TRUNCATE up.t")
    assert capture.after() == 9


def random_statement(choose):
    one, other, word = choose.randrange(12), choose.randrange(12), choose.choice("abc")
    free = f"NOT EXISTS (SELECT FROM t WHERE id = {other})"
    return choose.choices([
        f"INSERT INTO t SELECT {other}, '{word}', repeat('{word}{one}', 2000) WHERE {free}",
        f"UPDATE t SET v = '{word}' WHERE id IN ({one}, {other})",
        f"UPDATE t SET big = repeat('{word}', {other * 500}) WHERE id = {one}",
        f"UPDATE t SET id = {other} WHERE id = {one} AND {free}",
        f"DELETE FROM t WHERE id = {one}",
        "TRUNCATE t"], [30, 30, 10, 15, 14, 1])[0]


@pytest.mark.parametrize("source_ddl, target_ddl, rules, condition", [
    ("", "", {}, "true"),
    ("", NO_OP_TRIGGER, {}, "true"),
    ("", "CREATE UNIQUE INDEX ON up.t (id, v)", {}, "true"),
    ("", "ALTER TABLE up.t ADD seen timestamptz DEFAULT now()", {}, "true"),
    ("", "", {"filters": [{"column": "v", "op": "ne", "value": "a"}]}, "v <> 'a'"),
    ("", "", {"deletes": "mark"}, "true"),
    ("ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL", "", {}, "true"),
], ids=["plain", "trigger", "unique", "default", "filtered", "marked", "keyless"])
def test_random_changes(capture, source_ddl, target_ddl, rules, condition):
    capture.start(f"{TOASTED}; {source_ddl}", {"t": rules}, batch_size=25).db.execute(target_ddl)
    present = "pgsink_deleted_at IS NULL" if "deletes" in rules else "true"
    choose = random.Random(7)
    for _ in range(8):
        for _ in range(20):
            capture.source.execute("; ".join(random_statement(choose) for _ in range(3)))
        capture.sync()
        assert (capture.rows(f"t WHERE {present}", "id, v, md5(big)")
                == spelled(capture.source, f"t WHERE {condition}", "id, v, md5(big)"))
    assert capture.differences() == []


@pytest.mark.parametrize("instance", [{}, {"instance": "east"}])
def test_a_load_in_key_order_gives_a_sound_index(capture, instance):
    capture.start(PLAIN + "; INSERT INTO t SELECT n, 'a' FROM generate_series(-5000, 5000) n;"
                  " UPDATE t SET v = 'moved' WHERE id = 7; ANALYZE t", **instance)
    capture.db.execute("CREATE EXTENSION amcheck; SELECT bt_index_parent_check('up.t_pkey', true)")
    assert capture.after("UPDATE t SET v = 'b' WHERE id % 10 = 7", columns="id, v") == 500


@pytest.mark.parametrize("index", ["", "CREATE UNIQUE INDEX ON up.t (v)"])
def test_a_backlog_writes_a_hot_row_once(capture, index):
    capture.start(PLAIN + "; ALTER TABLE t ADD n int; INSERT INTO t VALUES (1, 'a', 0)")
    capture.db.execute(index)
    assert capture.after(*["UPDATE t SET n = n + 1"] * 50) == 1
