"""Whatever a table's owner does to it, also from inside a pass, the server does not crash."""

import pytest


@pytest.fixture(autouse=True)
def two_tables(sqlite):
    # As the wider one, a has its turn first.
    sqlite.execute("CREATE TABLE a (id INTEGER PRIMARY KEY, v TEXT, w TEXT, x TEXT);"
                   "CREATE TABLE b (id INTEGER PRIMARY KEY, n INT, v TEXT);"
                   "INSERT INTO a(id, v) VALUES (1, 'one'); INSERT INTO b VALUES (1, 1, 'one')")


def test_a_retyped_state_column_is_an_error(mirror, db):
    mirror.sync()
    db.execute("DROP VIEW copy.pgsink_fleet;"
               " ALTER TABLE copy.pgsink_sync_source ALTER last_error TYPE bigint USING 1")
    assert "type" in db.value("SELECT last_error FROM pgsink_status")
    assert mirror.error().sqlstate == "42804"


@pytest.mark.server_store("over libpq, PostgreSQL casts or refuses each value itself")
@pytest.mark.parametrize("change", ["v TYPE bigint USING 1", "n TYPE text"])
@pytest.mark.parametrize("loaded_before", [False, True])
def test_a_trigger_that_retypes_another_table_fails_the_pass(mirror, sqlite, change, loaded_before):
    mirror.sync() if loaded_before else mirror.migrate()
    mirror.add_trigger("a", f"ALTER TABLE copy.b ALTER {change}")
    sqlite.execute("UPDATE a SET v = 'two'; UPDATE b SET n = 2")
    assert mirror.error().sqlstate == "42804"


def test_a_domain_check_may_call_pgsink(mirror, db):
    db.execute("""
        CREATE SCHEMA copy; CREATE DOMAIN copy.d AS text CHECK (public.pgsink_metrics() <> VALUE);
        CREATE TABLE copy.a (id bigint PRIMARY KEY, v copy.d)""")
    assert mirror.sync() == 2
