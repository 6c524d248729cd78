"""Rows that the target rejects cost nothing while they wait, and arrive once they can."""

import contextlib

import pytest

from harness import Cluster, wait_until
from replica import Replica

NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {})"
LOOK_UP = """IF NOT EXISTS (SELECT FROM public.allowed WHERE v = NEW.v) THEN
             RAISE check_violation USING CONSTRAINT = 'allowed'; END IF"""


@pytest.fixture(scope="module")
def quiet_cluster():
    """Nothing but the test uses a transaction id in it."""
    with Cluster({"autovacuum": "off"}) as cluster:
        yield cluster


@pytest.fixture
def db(quiet_cluster):
    with quiet_cluster.database() as session:
        yield session


@pytest.fixture(params=[{}, {"instance": "one"}], ids=["alone", "instance"])
def either(request, db, sqlite):
    return Replica(db, sqlite.path, "copy", kind="sqlite", **request.param)


def fill(replica, sqlite, rows=3, declared="INT"):
    sqlite.execute(f"CREATE TABLE t (id INTEGER PRIMARY KEY, v {declared}, note TEXT);"
                   f"{NUMBERS.format(rows)} INSERT INTO t SELECT i, i, 'row ' || i FROM n")
    replica.sync()
    replica.db.execute("CREATE TABLE allowed AS SELECT v::bigint FROM copy.t;"
                       " ALTER TABLE allowed ADD PRIMARY KEY (v)")


def keys(replica):
    return [entry.row_key for entry in replica.quarantine()]


def transaction_ids(replica, passes=3):
    """How many these passes use."""
    latest = "SELECT pg_current_xact_id()::text::bigint"
    before = replica.db.value(latest)
    assert [replica.sync() for _ in range(passes)] == [0] * passes
    return replica.db.value(latest) - before - 1


@contextlib.contextmanager
def no_writes(db):
    """Not even one that is rolled back."""
    def written():
        db.execute("SELECT pg_stat_force_next_flush()")
        return db.rows("SELECT relname, n_tup_ins, n_tup_upd, n_tup_del FROM pg_stat_user_tables"
                       " WHERE relname !~ '_sync_' ORDER BY 1")

    before = written()
    yield
    assert written() == before


OBSTACLES = {
    "unique": ("INSERT INTO copy.t (id, v) VALUES (-1, 9); CREATE UNIQUE INDEX ON copy.t (v)",
               "UPDATE copy.t SET v = -9 WHERE id = -1"),
    "deferrable": ("INSERT INTO copy.t (id, v) VALUES (-1, 9);"
                   " ALTER TABLE copy.t ADD UNIQUE (v) DEFERRABLE INITIALLY DEFERRED",
                   "DELETE FROM copy.t WHERE id = -1"),
    "expression": ("INSERT INTO copy.t (id, v) VALUES (-1, -9);"
                   " CREATE UNIQUE INDEX rule ON copy.t (abs(v)) WHERE v <> 0",
                   "DROP INDEX copy.rule"),
    "generated": ("INSERT INTO copy.t (id, v) VALUES (-1, -9);"
                  " ALTER TABLE copy.t ADD g bigint GENERATED ALWAYS AS (abs(v)) STORED UNIQUE",
                  "DELETE FROM copy.t WHERE id = -1"),
    "exclusion": ("INSERT INTO copy.t (id, v) VALUES (-1, 9);"
                  " ALTER TABLE copy.t ADD EXCLUDE USING gist (int8range(v, v + 1) WITH &&)",
                  "DELETE FROM copy.t WHERE id = -1"),
    "foreign key": ("ALTER TABLE copy.t ADD FOREIGN KEY (v) REFERENCES allowed",
                    "INSERT INTO allowed VALUES (9)"),
    "check": ("ALTER TABLE copy.t ADD CONSTRAINT rule CHECK (v < 9)",
              "ALTER TABLE copy.t DROP CONSTRAINT rule"),
    "domain": ("CREATE DOMAIN small AS bigint CONSTRAINT rule CHECK (VALUE < 9);"
               " ALTER TABLE copy.t ALTER v TYPE small", "ALTER DOMAIN small DROP CONSTRAINT rule"),
    "BEFORE": (None, "INSERT INTO allowed VALUES (9)"),
    "AFTER": (None, "INSERT INTO allowed VALUES (9)")}


@pytest.mark.parametrize("change", [
    "INSERT INTO t VALUES (4, 9, 'new')", "UPDATE t SET v = 9 WHERE id = 2"],
    ids=["insert", "update"])
@pytest.mark.parametrize("obstacle", OBSTACLES)
@pytest.mark.server_store("the test's own session makes a single call doubt the statistics")
def test_a_rejected_row_waits_for_free_and_then_arrives(db, sqlite, obstacle, change):
    # The row with the id -1 is a user's own, which a pass that keeps deleted rows leaves alone.
    replica = Replica(db, sqlite.path, "copy", kind="sqlite",
                      config={"tables": {"t": {"deletes": "keep"}}})
    fill(replica, sqlite)
    put_up, take_down = OBSTACLES[obstacle]
    if put_up:
        db.execute(put_up)
    else:
        replica.add_trigger("t", LOOK_UP, f"{obstacle} INSERT OR UPDATE")
    replica.sync()
    ordinary = transaction_ids(replica)
    sqlite.execute(change)
    assert replica.sync() == 0
    (entry,) = replica.quarantine()
    assert entry.row_data["v"] == 9
    replica.sync()
    with no_writes(db):
        assert transaction_ids(replica) == ordinary

    # The second statement comes too soon after the first to be reported to the statistics.
    other = db.another()
    other.execute("SELECT FROM allowed")
    other.execute(take_down)
    assert replica.sync() == 1
    assert replica.count("t", "v = 9 AND id > 0") == 1 and not keys(replica)


def test_a_neighbours_change_does_not_try_a_rejected_row_again(mirror, sqlite, db):
    fill(mirror, sqlite)
    db.execute("CREATE UNIQUE INDEX ON copy.t (v)")
    sqlite.execute("INSERT INTO t VALUES (4, 1, 'twin')")
    mirror.sync()
    for number in range(5, 9):
        sqlite.execute("INSERT INTO t VALUES (?, ?, 'fine')", number, number)
        assert mirror.sync() == 1
    sqlite.execute("UPDATE t SET note = 'still a twin' WHERE id = 4")
    assert mirror.sync() == 0
    assert [entry.row_data["note"] for entry in mirror.quarantine()] == ["still a twin"]
    db.execute("SELECT pg_stat_force_next_flush()")
    assert db.value("SELECT pg_stat_get_tuples_inserted('copy.t'::regclass)") <= 3 + 4 + 2


def test_the_entry_names_the_constraint_that_is_in_the_way_now(mirror, sqlite, db):
    fill(mirror, sqlite)
    db.execute("ALTER TABLE copy.t ADD CONSTRAINT first CHECK (v < 9),"
               " ADD CONSTRAINT second FOREIGN KEY (v) REFERENCES allowed")
    sqlite.execute("UPDATE t SET v = 9 WHERE id = 1")
    for name in ("first", "second"):
        mirror.sync()
        own_words = db.error("UPDATE copy.t SET v = 9 WHERE id = 1").message
        assert [entry.error_message for entry in mirror.quarantine()] == [own_words]
        db.execute(f"ALTER TABLE copy.t DROP CONSTRAINT {name}")
    assert mirror.converge() == 1


def test_a_rejected_delete_waits_for_free(either, sqlite, db):
    fill(either, sqlite)
    db.execute("ALTER TABLE copy.t ADD UNIQUE (v);"
               " DELETE FROM allowed WHERE v <> 2;"
               " ALTER TABLE allowed ADD FOREIGN KEY (v) REFERENCES copy.t (v)")
    sqlite.execute("DELETE FROM t WHERE id >= 2")
    assert either.sync() == 1
    assert keys(either) == ["2"]
    with no_writes(db):
        transaction_ids(either)
    db.execute("DELETE FROM allowed")
    assert either.converge() == 1


def test_the_source_can_remove_the_obstacle_from_another_table(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE child (id INTEGER PRIMARY KEY, parent INT);"
                   " CREATE TABLE parent (id INTEGER PRIMARY KEY)")
    mirror.sync()
    db.execute("ALTER TABLE copy.child ADD FOREIGN KEY (parent) REFERENCES copy.parent")
    sqlite.execute(f"{NUMBERS.format(1500)} INSERT INTO child SELECT i, i % 2 FROM n")
    assert mirror.sync() == 0
    with no_writes(db):
        transaction_ids(mirror)
    sqlite.execute("INSERT INTO parent VALUES (0)")
    assert mirror.sync() == 1 + 750
    sqlite.execute("DELETE FROM child WHERE id < 1000 AND parent = 1")
    mirror.sync()
    assert len(keys(mirror)) == 250


@pytest.mark.server_store("the test's own session makes a single call doubt the statistics")
def test_many_rejected_rows_are_not_read_until_something_changes(mirror, sqlite, db):
    fill(mirror, sqlite)
    db.execute("CREATE SEQUENCE looks; CREATE FUNCTION counted(v bigint) RETURNS boolean"
               " LANGUAGE sql AS $$ SELECT nextval('public.looks') > 0 AND v < 9 $$;"
               " ALTER TABLE copy.t ADD CONSTRAINT rule CHECK (counted(v))")
    rows = 20_000  # Their keys do not fit the memory that is set aside for them.
    sqlite.execute(f"{NUMBERS.format(rows)} INSERT INTO t SELECT i + 3, 9, '' FROM n")
    assert mirror.sync() == 0
    assert len(keys(mirror)) == rows
    db.execute("SELECT pg_stat_force_next_flush()")
    assert db.value("SELECT idx_tup_fetch FROM pg_stat_user_tables"
                    " WHERE relname = 'pgsink_quarantine'") < 10 * rows
    looks = db.value("SELECT last_value FROM looks")
    assert mirror.sync() == 0
    assert db.value("SELECT last_value FROM looks") == looks
    db.execute("ALTER TABLE copy.t DROP CONSTRAINT rule")
    assert mirror.converge() == rows


def test_rows_of_a_table_that_refers_to_itself_arrive_together(mirror, sqlite, db):
    fill(mirror, sqlite)
    db.execute("ALTER TABLE copy.t ADD FOREIGN KEY (v) REFERENCES copy.t")
    sqlite.execute("INSERT INTO t (id, v) VALUES (4, 5), (5, 4), (6, 7), (7, 8), (8, 99)")
    assert mirror.sync() == 2
    with no_writes(db):
        transaction_ids(mirror)
    sqlite.execute("INSERT INTO t (id, v) VALUES (99, 99)")
    assert mirror.converge() == 4
    sqlite.execute("DELETE FROM t WHERE id > 5")
    assert mirror.converge() == 4


def test_a_trigger_may_mend_what_a_constraint_would_reject(mirror, sqlite, db):
    fill(mirror, sqlite)
    db.execute("ALTER TABLE copy.t ADD FOREIGN KEY (v) REFERENCES allowed")
    sqlite.execute("UPDATE t SET v = 9 WHERE id = 1")
    assert mirror.sync() == 0
    mirror.add_trigger("t", "INSERT INTO public.allowed VALUES (NEW.v)")
    assert mirror.converge() == 1


def test_a_follower_takes_a_row_once_a_user_clears_its_way(mirror, sqlite, db):
    fill(mirror, sqlite)
    db.execute("ALTER TABLE copy.t ADD FOREIGN KEY (v) REFERENCES allowed")
    mirror.alter(interval="100ms")
    sqlite.execute("UPDATE t SET v = 9 WHERE id = 1")
    mirror.call("follow")
    try:
        wait_until(lambda: keys(mirror) == ["1"])
        db.execute("INSERT INTO allowed VALUES (9)")
        wait_until(lambda: mirror.count("t", "v = 9") == 1)
    finally:
        mirror.call("pause")


SWAP = "UPDATE t SET v = 3 - v WHERE id < 3"


@pytest.mark.parametrize("definition", [
    "ADD UNIQUE (v)",
    "ADD UNIQUE (v) DEFERRABLE",
    "ADD UNIQUE (v) DEFERRABLE INITIALLY DEFERRED, ALTER v SET NOT NULL",
    "ADD UNIQUE NULLS NOT DISTINCT (v), ADD mine text DEFAULT 'mine'",
    "ADD UNIQUE (v), ALTER v SET NOT NULL, ADD CHECK (v BETWEEN 1 AND 3)",
    "ADD EXCLUDE (v WITH =)",
    "ADD g bigint GENERATED ALWAYS AS (v * 2) STORED UNIQUE",
    "ADD tenant int NOT NULL DEFAULT 1, ADD UNIQUE (tenant, v)"])
def test_two_rows_swap_a_unique_value(mirror, sqlite, db, definition):
    fill(mirror, sqlite)
    db.execute(f"ALTER TABLE copy.t {definition}")
    mirror.sync()
    sqlite.execute(SWAP)
    assert mirror.converge() == 2
    assert not keys(mirror)


@pytest.mark.parametrize("declared", ["INT", "TEXT", "REAL"])
@pytest.mark.parametrize("change", [
    "v % 700 + 1", "701 - v", "v + 1"], ids=["rotate", "reverse", "shift"])
def test_long_cycles_and_chains_land_in_one_pass(db, sqlite, change, declared):
    replica = Replica(db, sqlite.path, "copy", kind="sqlite", instance="one", batch_size=100)
    fill(replica, sqlite, 700, declared)
    db.execute("ALTER TABLE copy.t ALTER v SET NOT NULL, ADD UNIQUE (pgsink_instance, v)")
    sqlite.execute(f"UPDATE t SET v = {change}")
    assert replica.converge() == 700
    assert not keys(replica)


def test_a_pass_reads_on_after_a_way_to_swap_has_failed_in_mid_read(mirror, sqlite, db):
    """NOT NULL rules out the first way while a thread is still reading the rows."""
    fill(mirror, sqlite, 20_000)
    db.execute("ALTER TABLE copy.t ALTER v SET NOT NULL, ADD UNIQUE (v)")
    sqlite.execute("UPDATE t SET v = 20001 - v")
    assert mirror.sync() == 20_000
    assert mirror.verify() == {}


def test_a_swap_whose_halves_come_in_two_passes(either, sqlite, db):
    fill(either, sqlite)
    db.execute("CREATE UNIQUE INDEX ON copy.t (v)")
    either.add_trigger("t", "NULL")
    sqlite.execute("UPDATE t SET v = 2 WHERE id = 1")
    assert either.sync() == 0
    sqlite.execute("UPDATE t SET v = 1 WHERE id = 2")
    assert either.converge() == 2


@pytest.mark.both_stores
def test_a_swap_keeps_the_rows_that_refer_to_it(mirror, sqlite, db):
    fill(mirror, sqlite)
    db.execute("""
        ALTER TABLE copy.t ADD UNIQUE (v);
        CREATE TABLE notes (id bigint REFERENCES copy.t ON DELETE CASCADE,
                            v bigint REFERENCES copy.t (v) ON UPDATE CASCADE);
        INSERT INTO notes SELECT id, v FROM copy.t""")
    sqlite.execute(SWAP)
    assert mirror.converge() == 2
    assert db.rows("TABLE notes ORDER BY id") == [(1, 2), (2, 1), (3, 3)]


@pytest.mark.server_store("the test's own session makes a single call doubt the statistics")
def test_rows_that_cannot_move_hold_up_no_swap_and_keep_their_values(mirror, sqlite, db):
    fill(mirror, sqlite, 8)
    db.execute("ALTER TABLE copy.t ADD UNIQUE (v), ADD CHECK (note <> 'bad')")
    mirror.add_trigger("t", "IF NEW.note = 'worse' THEN RAISE data_exception; END IF",
                       "AFTER UPDATE")
    sqlite.execute(f"""{SWAP}; UPDATE t SET v = 1 WHERE id = 3;
        UPDATE t SET v = 9 - v, note = iif(id = 4, 'bad', note) WHERE id IN (4, 5);
        UPDATE t SET v = 13 - v, note = iif(id = 6, 'worse', note) WHERE id IN (6, 7)""")
    assert mirror.sync() == 2
    assert db.column("SELECT v FROM copy.t ORDER BY id") == [2, 1, 3, 4, 5, 6, 7, 8]
    assert keys(mirror) == ["3", "4", "5", "6", "7"]
    mirror.sync()
    with no_writes(db):
        transaction_ids(mirror)


@pytest.mark.parametrize("deletes", ["keep", "mark"])
@pytest.mark.parametrize("key", ["INTEGER", "TEXT"])
@pytest.mark.parametrize("first", ["source", "target"])
def test_a_repaired_row_that_is_deleted_on_both_sides_loses_its_entry(
        db, sqlite, deletes, key, first):
    replica = Replica(db, sqlite.path, "copy", kind="sqlite",
                      config={"tables": {"t": {"deletes": deletes}}})
    sqlite.execute(f"CREATE TABLE t (id {key} PRIMARY KEY, v TEXT)")
    sqlite.execute("INSERT INTO t VALUES (1, ?1), (2, ?1), (3, 'clean')", "secret\0")
    replica.sync()
    for side in (first, {"source": "target", "target": "source"}[first]):
        assert keys(replica) == ["1", "2"]
        if side == "source":
            sqlite.execute("DELETE FROM t WHERE v <> 'clean'")
        else:
            db.execute("DELETE FROM copy.t WHERE id = '1'")
        replica.sync()
    assert keys(replica) == ["2"]
