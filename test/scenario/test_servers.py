"""Several servers in one database: which of them a call means, and who may write where."""

import pytest

from following import follow
from replica import Replica
from workload import Apiary


@pytest.fixture
def second(folder):
    with Apiary(folder / "second.db", "0.17", seed=2) as running:
        yield running.history(3)


def test_two_instances_share_a_schema(loaded, apiary, second, db):
    other = Replica(db, second.path, "other", schema="apiary")
    with loaded.rewrites(0):
        loaded.sync()
    other.converge()
    loaded.check()
    apiary.random_writes(60)
    second.random_writes(60)
    second.delete_task(second.finished[0].run)
    for replica in (loaded, other):
        replica.converge()
    for replica in (loaded, other):
        replica.check()
        assert replica.verify(repair=True) == {}
    assert db.column("SELECT DISTINCT apiary_instance FROM apiary.task_logs ORDER BY 1") == [
        "apiary", "other"]


def test_two_instances_can_load_at_once(db, apiary, second):
    replicas = [Replica(db.another(), source.path, name, schema="fleet")
                for name, source in [("one", apiary), ("two", second)]]
    for result in [each.db.start(*each.statement("sync")) for each in replicas]:
        result.result()
    for replica in replicas:
        replica.check()


def test_a_second_claim_on_an_instance_is_an_error(loaded, second, db):
    rival = Replica(db, second.path, "rival", schema="apiary", instance="apiary")
    with loaded.rewrites(0):
        error = rival.error()
        rival.error("reload", overwrite=True)
    assert error.hint
    assert rival.findings("error")
    assert loaded.converge() == 0


def test_a_table_without_an_instance_column_has_one_source(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)")
    mirror.sync()
    assert Replica(db, sqlite.path, "rival", kind="sqlite", schema="copy").error().hint


@pytest.mark.server_store("the command has no foreign server to rename")
def test_renaming_a_server_does_not_start_a_second_copy(loaded, db):
    db.execute("ALTER SERVER apiary RENAME TO renamed")
    assert db.error("SELECT pgsink_sync('renamed')").hint
    assert db.value("SELECT to_regnamespace('renamed')") is None
    db.execute("ALTER SERVER renamed RENAME TO apiary")
    assert loaded.converge() == 0


@pytest.mark.parametrize("option", ["instance", "schema"])
def test_an_option_changed_and_changed_back_catches_up(loaded, apiary, option):
    for value in ("elsewhere", "apiary"):
        apiary.random_writes(40)
        loaded.alter(**{option: value})
        loaded.oracle.forget()
        loaded.converge()


def test_a_server_made_again_carries_on(loaded, db, apiary, step):
    db.execute("DROP SERVER apiary")
    apiary.log(step.run)
    again = Replica(db, apiary.path)
    with again.rewrites(1):
        again.converge()


def test_no_server_means_all_of_the_callers_own(replica, second, db, new_role):
    other = Replica(db, second.path, "other")
    Replica(db, second.path, "foreign_owned")
    db.execute(f"ALTER SERVER foreign_owned OWNER TO {new_role()}")
    assert db.value("SELECT pgsink_sync()") > 0
    replica.check()
    other.check()
    assert db.value("SELECT to_regnamespace('foreign_owned')") is None
    assert set(db.column("SELECT server FROM pgsink_doctor()")) == {"apiary", "other"}


def test_all_servers_land_or_none(replica, db, folder):
    db.create_server("broken", database=folder / "absent.db")
    assert "absent.db" in db.error("SELECT pgsink_sync()").text
    assert not replica.tables()


@pytest.mark.parametrize("call", [
    "pgsink_sync()", "pgsink_doctor()", "pgsink_sync('nobody')", "pgsink_backfill(NULL)",
    "pgsink_verify(NULL)", "pgsink_reload('alien')", "pgsink_migrate('alien')"])
def test_a_call_that_names_no_pgsink_server_is_an_error(db, call):
    db.execute("CREATE FOREIGN DATA WRAPPER other; CREATE SERVER alien FOREIGN DATA WRAPPER other")
    assert db.error(f"SELECT * FROM {call}").sqlstate != "XX000"


def test_null_arguments_do_no_harm(loaded, db):
    assert db.error("SELECT pgsink_sync('apiary', ARRAY[NULL])").sqlstate != "XX000"
    assert db.value("SELECT pgsink_sync('apiary', NULL, NULL, NULL)") == 0


def test_stop_refuses_passes_until_a_reload(loaded, db):
    loaded.call("stop")
    assert "pgsink_reload" in loaded.error().text
    loaded.check()
    with loaded.rewrites(0):
        assert loaded.call("reload") == 0
    loaded.converge()


def test_a_server_that_returns_to_a_table_which_another_took_over_starts_afresh(db, sqlite, folder):
    other = type(sqlite)(folder / "other.db")
    for file, value in (sqlite, "first"), (other, "second"):
        file.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, v)")
        file.execute("INSERT INTO t VALUES (1, ?)", value)
    first = Replica(db, sqlite.path, "one", kind="sqlite", schema="shared")
    first.sync()
    first.alter(schema="away")
    Replica(db, other.path, "two", kind="sqlite", schema="shared").converge()
    first.alter(schema="shared")
    assert first.error().sqlstate == "42710"
    db.execute("DROP SERVER two")
    assert first.converge() == 1


@pytest.mark.parametrize("first", ["SELECT pgsink_sync('many')", """
    DO $$ BEGIN FOR i IN 1..100000 LOOP PERFORM pg_advisory_xact_lock(i); END LOOP; END $$"""])
def test_running_out_of_locks_disables_no_server(new_cluster, apiary, sqlite, first):
    db = new_cluster({"max_locks_per_transaction": 10, "max_connections": 5}).connect()
    db.execute("CREATE EXTENSION pgsink")
    tables = "".join(f"CREATE TABLE t{n} (k TEXT PRIMARY KEY, v TEXT);" for n in range(1000))
    sqlite.execute(f"BEGIN; {tables} COMMIT")
    db.create_server("many", kind="sqlite", database=sqlite.path)
    assert "max_locks_per_transaction" in db.error(first).hint

    replica = Replica(db.another(), apiary.path)
    replica.converge()
    assert follow(replica).state == "following"
