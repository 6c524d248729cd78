"""Only a fault of the row itself sends it to the quarantine, and the rest of the pass lands."""

import pytest

from replica import Replica


def entries(replica):
    return [(row.table_name, row.row_key, row.repaired) for row in replica.quarantine()]


@pytest.mark.parametrize("first_load", [True, False])
@pytest.mark.both_stores
def test_awkward_values_arrive_as_the_manual_says(mirror, sqlite, first_load):
    values = {
        "INTEGER": ["7", "''", "4.0", "4.75", "'n/a'", "x'01'", "-9223372036854775808", "1e19"],
        "REAL": ["0.1 + 0.2", "1e999", "'-inf'", "''", "'much'", "3"],
        "TEXT": ["''", "'né🐝'", "x'6ec3a9'", "x'00ff'", "CAST(x'610062' AS TEXT)",
                 "CAST(x'636166e9' AS TEXT)", "'a\\tb\r\n'"],
        "BLOB": ["x''", "x'00ff'", "'né'", "''"],
        "BOOLEAN": ["0", "1", "'t'", "'False'", "'Yes'", "''", "'maybe'"],
        "DATETIME": ["'2026-03-01 12:00:00'", "'2026-03-01T12:00:00.123456789Z'", "1709294400",
                     "'2026-06-06 18:14:37.630756 -0400 -04 m=+301.17'", "1709294400123",
                     "'2026-11-16 16:01:00.08254-04:00'", "2460000.5", "'now'", "''",
                     "'0000-00-00 00:00:00'"],
        "DATE": ["'2026-03-01'", "''"],
        "DECIMAL(4,2)": ["123456.789", "1", "''", "'lots'"],
        "JSON": ["'{\"b\": [1.50, null], \"a\": 1, \"a\": 2}'", "'null'", "''", "'plain text'",
                 "'\"\\u0000\"'", "'\"\\\\u0000\"'", "'\"\\ud800\"'", "'NaN'"],
        "": ["1", "'1'", "0.5"]}
    mirror.alter(config={"tables": {"t0": {"types": {"v": "bigint"}}}})
    for number, declared in enumerate(values):
        sqlite.execute(f"CREATE TABLE t{number} (id INTEGER PRIMARY KEY, v {declared});"
                       f" INSERT INTO t{number} VALUES (0, NULL)")
    if not first_load:
        mirror.sync()
    for number, literals in enumerate(values.values()):
        sqlite.execute(f"INSERT INTO t{number} (v) VALUES ({'), ('.join(literals)})")
    mirror.converge()


def test_a_refused_row_has_one_entry_until_it_arrives(loaded, apiary, step):
    running = apiary.start_step(step.run)
    apiary.update("task_executions", running.execution, num_turns="n/a")
    for quick in (True, False, True, False):
        loaded.sync(quick=quick)
    loaded.check()
    (entry,) = loaded.quarantine()
    assert (entry.row_key, entry.repaired) == (str(running.execution), False)
    assert entry.row_data["num_turns"] == "n/a" and "num_turns" in entry.error_message
    apiary.update("task_executions", running.execution, num_turns=3)
    assert loaded.converge() == 1
    assert not loaded.quarantine()


def test_an_entry_is_not_written_again_by_every_pass(loaded, apiary, db, step):
    apiary.update("step_runs", step.id, num_turns="n/a")
    apiary.log(step.run, "a\0b")
    loaded.sync()
    versions = "SELECT ctid::text, xmin::text FROM apiary.apiary_quarantine ORDER BY id"
    before = db.rows(versions)
    loaded.sync()
    loaded.call("backfill")
    assert db.rows(versions) == before


def test_a_row_that_turns_bad_and_back_loses_its_entry(loaded, apiary, step):
    turns = apiary.row("step_runs", step.id)["num_turns"]
    apiary.update("step_runs", step.id, num_turns=4.75)
    loaded.converge()
    assert loaded.count("step_runs", "apiary_deleted_at IS NOT NULL") == 0
    apiary.update("step_runs", step.id, num_turns=turns)
    loaded.converge()
    assert not loaded.quarantine()


def test_a_repaired_row_arrives_and_its_bytes_are_kept(loaded, apiary, db, step):
    apiary.execute("UPDATE step_runs SET summary = CAST(x'6100ff62' AS TEXT) WHERE id = ?", step.id)
    assert loaded.converge() == 1
    (entry,) = loaded.quarantine()
    assert entry.repaired and entry.row_data["summary"] == "\\x6100ff62"
    assert db.rows("SELECT rows_refused, rows_repaired FROM pgsink_table_status"
                   " WHERE table_name = 'step_runs'") == [(0, 1)]
    apiary.update("step_runs", step.id, summary="a\ufffd\ufffdb")
    assert loaded.converge() == 0
    assert not loaded.quarantine()


def test_free_text_in_apiarys_json_columns_is_no_fault(loaded, db):
    assert db.column("SELECT DISTINCT publish_payload FROM apiary.step_runs"
                     " WHERE step_id = 'review'") == ["Looks good to me."]
    assert not loaded.quarantine()


@pytest.mark.parametrize("first_load", [True, False])
def test_rows_are_never_merged(mirror, sqlite, first_load):
    sqlite.execute("CREATE TABLE t (k PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'integer')")
    mirror.alter(config={"tables": {"t": {"key": ["k"]}}})
    if not first_load:
        mirror.sync()
    sqlite.execute("INSERT INTO t VALUES ('1', 'text'), (NULL, 'a'), (NULL, 'b'), (2, 'fine'),"
                   " (CAST(x'6100' AS TEXT), 'nul'), (CAST(x'61ff' AS TEXT), 'bad byte')")
    for _ in range(2):
        mirror.sync()
        arrived = mirror.db.column("SELECT v FROM copy.t")
        refused = [row.row_data["v"] for row in mirror.quarantine() if not row.repaired]
        assert {*arrived, *refused} == {"integer", "text", "a", "b", "fine", "nul", "bad byte"}
        assert {"a", "b", "nul", "bad byte"} <= set(refused) and len(refused) == len(set(refused))
    with mirror.rewrites(0):
        assert mirror.sync() == 0
    sqlite.execute("DELETE FROM t WHERE v = 'integer'")
    mirror.sync()
    assert mirror.db.rows("SELECT * FROM copy.t ORDER BY k") == [("1", "text"), ("2", "fine")]


@pytest.mark.parametrize("first_load", [True, False])
@pytest.mark.parametrize("definition, twin, config", [
    ("k TEXT PRIMARY KEY", "CAST('17' AS BLOB)", {}),
    ("k NUMERIC PRIMARY KEY", "17.25", {"types": {"k": "numeric(9, 0)"}}),
    ("k TEXT PRIMARY KEY", "'17 '", {"types": {"k": "character(9)"}}),
    ("k TEXT PRIMARY KEY", "'017'", {"types": {"k": "bigint"}}),
    ("k INTEGER", "17", {"key": ["k"]}),
])
def test_a_colliding_key_in_a_large_table_is_refused(
        db, sqlite, definition, twin, config, first_load):
    sqlite.execute(f"CREATE TABLE t ({definition}, v TEXT); WITH RECURSIVE n(i) AS (SELECT 1"
                   " UNION ALL SELECT i + 1 FROM n LIMIT 6000) INSERT INTO t SELECT i, i FROM n")
    replica = Replica(db, sqlite.path, kind="sqlite", config={"tables": {"t": config}})
    if not first_load:
        replica.sync()
    sqlite.execute(f"INSERT INTO t VALUES ({twin}, 'twin')")
    for quick in (True, False, False):
        replica.sync(quick=quick)
        (entry,) = replica.quarantine()
        assert replica.count("t") == 6000
        assert {entry.row_data["v"], db.value("SELECT v FROM apiary.t WHERE k = '17'")} == {
            "17", "twin"}
    assert replica.sync() == 0


@pytest.mark.parametrize("declared, key", [("TEXT", "a"), ("DATETIME", "2026-01-01"), ("", 1)])
def test_a_mirrored_delete_takes_the_rows_entry_with_it(mirror, sqlite, declared, key):
    sqlite.execute(f"CREATE TABLE t (k {declared} PRIMARY KEY, v TEXT)")
    sqlite.execute("INSERT INTO t VALUES (?, ?)", key, "a\0b")
    mirror.converge()
    sqlite.execute("DELETE FROM t")
    assert mirror.converge() == 1


def test_an_entry_names_every_part_of_its_key(mirror, sqlite):
    sqlite.execute("CREATE TABLE t (a TEXT, b TEXT, n INT, PRIMARY KEY (a, b));"
                   " INSERT INTO t VALUES ('x,y', 'z', 'bad'), ('x', 'y,z', 'bad')")
    mirror.converge()
    assert len({row.row_key for row in mirror.quarantine()}) == 2


@pytest.mark.parametrize("first_load", [True, False])
@pytest.mark.parametrize("constraint, lift", [
    ("ADD CONSTRAINT rule CHECK (message <> 'bad')", "DROP CONSTRAINT rule"),
    ("ALTER level SET NOT NULL", "ALTER level DROP NOT NULL"),
    ("ADD CONSTRAINT rule UNIQUE (timestamp)", "DROP CONSTRAINT rule"),
    ("ADD CONSTRAINT rule FOREIGN KEY (task_id) REFERENCES cells", "DROP CONSTRAINT rule"),
    ("ALTER task_id TYPE varchar(30)", "ALTER task_id TYPE text"),
])
def test_a_row_that_the_target_rejects_is_tried_again(
        replica, apiary, db, step, constraint, lift, first_load):
    replica.migrate() if first_load else replica.sync()
    db.execute("CREATE TABLE cells AS SELECT unnest(%s::text[]) AS id;"
               " ALTER TABLE cells ADD PRIMARY KEY (id)",
               apiary.column("SELECT DISTINCT task_id FROM task_logs"))
    db.execute(f"ALTER TABLE apiary.task_logs {constraint}")
    apiary.log(step.run)
    bad = apiary.insert("task_logs", task_id="x" * 40, message="bad",
                        timestamp=apiary.row("task_logs", 1)["timestamp"])
    apiary.log(step.run)
    replica.sync()
    assert entries(replica) == [("task_logs", str(bad), False)]
    assert replica.count("task_logs") == apiary.value("SELECT count(*) - 1 FROM task_logs")
    assert replica.sync() == 0
    db.execute(f"ALTER TABLE apiary.task_logs {lift}")
    assert replica.converge() == 1


@pytest.mark.both_stores
def test_a_rejected_update_is_tried_again_when_only_other_data_has_changed(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)")
    mirror.sync()
    db.execute("CREATE TABLE allowed (v bigint PRIMARY KEY); INSERT INTO allowed VALUES (1);"
               " ALTER TABLE copy.t ADD FOREIGN KEY (v) REFERENCES allowed")
    sqlite.execute("UPDATE t SET v = 2")
    assert mirror.sync() == 0
    assert entries(mirror) == [("t", "1", False)]
    db.execute("INSERT INTO allowed VALUES (2)")
    assert mirror.converge() == 1


@pytest.mark.parametrize("sqlstate", ["53100", "40P01", "55P03", "P0001"])
def test_any_other_error_fails_the_pass_and_moves_nothing(loaded, apiary, db, sqlstate):
    trigger = loaded.add_trigger("task_logs", f"RAISE SQLSTATE '{sqlstate}'")
    apiary.run_task()
    with loaded.rewrites(0):
        assert loaded.error().sqlstate == sqlstate
    assert not loaded.quarantine()
    db.execute(f"DROP TRIGGER {trigger} ON apiary.task_logs")
    loaded.sync(quick=True)
    loaded.check()


@pytest.mark.both_stores
def test_a_lock_timeout_fails_the_pass(loaded, apiary, db):
    apiary.run_task()
    with db.another() as holder:
        holder.execute("BEGIN; LOCK apiary.task_logs")
        db.execute("SET lock_timeout = '50ms'")
        assert loaded.error().sqlstate == "55P03"
        db.execute("RESET lock_timeout")
    loaded.sync(quick=True)
    loaded.check()


@pytest.mark.both_stores
def test_a_value_too_long_for_an_index_is_the_rows_fault(db, sqlite):
    sqlite.execute("CREATE TABLE t (k TEXT PRIMARY KEY, v TEXT); INSERT INTO t VALUES ('a', 'a'),"
                   " (hex(randomblob(3000)), 'long key'), ('b', hex(randomblob(3000)))")
    replica = Replica(db, sqlite.path, kind="sqlite")
    replica.migrate()
    db.execute("CREATE INDEX ON apiary.t (v)")
    assert replica.sync() == 1
    assert [row.repaired for row in replica.quarantine()] == [False, False]


def test_a_row_with_repaired_json_is_written_once(mirror, sqlite):
    sqlite.execute("""CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, doc JSON);
                      INSERT INTO t VALUES (1, 'X', '"\\u0000"')""")
    mirror.migrate()
    mirror.add_trigger("t", "NEW.name = lower(NEW.name)")
    assert mirror.sync() == 1
    assert [entry.repaired for entry in mirror.quarantine()] == [True]
