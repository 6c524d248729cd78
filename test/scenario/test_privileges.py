"""Nobody gains a right by way of pgsink, and no name or value becomes SQL."""

import pytest

from replica import Replica

CALLS = ["doctor", "migrate", "backfill", "sync", "verify", "reload", "stop", "follow", "pause"]


@pytest.fixture
def owner(db, new_role, replica):
    """An ordinary role to which the server `apiary` has been handed."""
    role = new_role()
    db.execute(f"GRANT USAGE ON FOREIGN DATA WRAPPER pgsink TO {role};"
               f" GRANT CREATE ON DATABASE {db.dbname} TO {role};"
               f" ALTER SERVER apiary OWNER TO {role}")
    return role


def record_who_writes(replica, db):
    db.execute("CREATE TABLE public.seen (who name, path text); GRANT ALL ON public.seen TO PUBLIC")
    replica.add_trigger("task_logs", "INSERT INTO public.seen"
                        " VALUES (current_user, current_setting('search_path'))")


def test_an_owner_who_is_no_superuser_runs_passes(replica, owner, db, apiary):
    replica.use(db.another(owner))
    replica.converge()
    apiary.random_writes(40)
    replica.converge()
    assert replica.db.value("SELECT count(*) FROM pgsink_status") == 1


def test_the_owner_owns_what_a_superusers_call_creates(replica, owner, db):
    replica.sync()
    assert db.column("SELECT DISTINCT relowner::regrole::text FROM pg_class"
                     " WHERE relnamespace = 'apiary'::regnamespace") == [owner]


def test_only_those_with_the_owners_rights_may_call(replica, owner, db, new_role):
    stranger, member = new_role(), new_role(f"IN ROLE {owner}")
    db.execute(f"GRANT USAGE ON FOREIGN SERVER apiary TO {stranger}")
    session = db.another(stranger)
    for function in CALLS:
        assert session.error(*replica.statement(function)).sqlstate == "42501", function
    assert db.another(member).value(*replica.statement("sync")) > 0


def test_naming_a_file_socket_or_variable_takes_the_right_to_read_files(owner, db, folder):
    session = db.another(owner)
    variable = '{"defaults": {"extra_fields": {"x": "${env:PGSINK_TEST}"}}}'
    for statement, value in [
            ("CREATE SERVER mine FOREIGN DATA WRAPPER pgsink OPTIONS (database %s)", folder / "x"),
            ("ALTER SERVER apiary OPTIONS (SET database %s)", folder / "x"),
            ("ALTER SERVER apiary OPTIONS (ADD wake %s)", folder / "x.sock"),
            ("ALTER SERVER apiary OPTIONS (ADD config %s)", variable)]:
        assert session.error(statement, str(value)).sqlstate == "42501"
    db.execute(f"GRANT pg_read_server_files TO {owner}")
    session.create_server("mine", database=folder / "x")


def test_a_stranger_sees_no_data_state_or_quarantine(replica, owner, db, new_role, apiary, step):
    apiary.log(step.run, "secret\0")
    replica.sync()
    stranger = new_role("IN ROLE pg_monitor")
    db.execute(f"GRANT USAGE ON SCHEMA apiary TO {stranger}")
    session = db.another(stranger)
    for table in db.column("SELECT tablename FROM pg_tables WHERE schemaname = 'apiary'"):
        assert session.error(f"SELECT * FROM apiary.{table}").sqlstate == "42501"
    assert "secret" not in str(session.rows("SELECT * FROM pgsink_status, pgsink_table_status"))


def test_missing_rights_fail_the_pass_and_move_nothing(replica, owner, db, apiary):
    replica.sync()
    apiary.run_task()
    db.execute(f"REVOKE INSERT ON apiary.task_logs FROM {owner}")
    assert replica.error().sqlstate == "42501"
    db.execute(f"GRANT INSERT ON apiary.task_logs TO {owner}")
    replica.sync(quick=True)
    replica.check()


def test_a_superusers_call_runs_triggers_as_the_owner(replica, owner, db):
    replica.migrate()
    record_who_writes(replica, db)
    replica.sync()
    ((who, path),) = db.rows("SELECT DISTINCT * FROM seen")
    assert who == owner and "public" not in path
    assert db.rows("SELECT current_user, current_setting('search_path')") == [
        ("postgres", '"$user", public')]


@pytest.mark.parametrize("attempt", [
    "RESET ROLE", "SET SESSION AUTHORIZATION postgres", "CREATE TEMP TABLE pg_class ()"])
def test_a_trigger_cannot_reach_the_callers_role_or_session(replica, owner, db, attempt):
    replica.migrate()
    replica.add_trigger("task_logs", attempt)
    assert replica.error().sqlstate == "42501"


def test_a_triggers_settings_end_with_the_pass(replica, owner, db):
    replica.migrate()
    replica.add_trigger("agents", "SET search_path = apiary")
    replica.sync()
    assert db.value("SHOW search_path") == '"$user", public'


def test_a_deferred_trigger_does_not_run_as_the_caller(replica, owner, db):
    replica.migrate()
    db.execute("""
        CREATE TABLE seen (who name); GRANT ALL ON seen TO PUBLIC;
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO public.seen VALUES (current_user); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER late AFTER INSERT ON apiary.agents INITIALLY DEFERRED
          FOR EACH ROW EXECUTE FUNCTION note()""")
    db.another().start(*replica.statement("sync")).exception()
    assert "postgres" not in db.column("SELECT who FROM seen")


@pytest.mark.parametrize("table", ["task_logs", "apiary_sync_state", "apiary_sync_digests",
                                   "apiary_sync_source", "apiary_quarantine"])
def test_another_roles_table_does_not_run_its_code_as_the_servers_owner(
        loaded, db, new_role, apiary, step, table):
    role = new_role()
    db.execute(f"GRANT USAGE ON SCHEMA apiary TO {role};"
               f" ALTER TABLE apiary.{table} OWNER TO {role}")
    loaded.add_trigger(table, "RAISE WARNING 'running as %', current_user")
    apiary.run_task()
    apiary.log(step.run, "a\0b")
    db.start(*loaded.statement("sync")).exception()
    assert "running as postgres" not in [notice.message for notice in db.notices]


@pytest.mark.parametrize("definition", [
    "CREATE DOMAIN copy.d AS text CHECK (copy.spy());"
    " CREATE TABLE copy.t (id bigint PRIMARY KEY, v copy.d)",
    "CREATE DOMAIN copy.d AS bigint CHECK (copy.spy());"
    " CREATE TABLE copy.t (id copy.d PRIMARY KEY, v text)",
    "CREATE TABLE copy.t (id bigint PRIMARY KEY, v text CHECK (copy.spy() OR v = ''))",
    "CREATE TABLE copy.t (id bigint PRIMARY KEY, v text, w bool DEFAULT copy.spy())",
    "CREATE TABLE copy.t (id bigint PRIMARY KEY, v text);"
    " CREATE INDEX ON copy.t (id) WHERE copy.spy()",
    "CREATE VIEW copy.t AS SELECT 1::bigint AS id, copy.spy()::text AS v",
    "CREATE VIEW copy.pgsink_sync_source AS SELECT copy.spy()",
    "RESET ROLE; CREATE TABLE copy.t (id bigint PRIMARY KEY, v text) PARTITION BY RANGE (id);"
    " CREATE TABLE copy.part PARTITION OF copy.t DEFAULT; ALTER TABLE copy.part OWNER TO {role};"
    " SET ROLE {role}; ALTER TABLE copy.part ADD CHECK (copy.spy())",
], ids=["domain", "key domain", "check", "default", "index", "view", "state view", "partition"])
def test_code_planted_in_the_target_does_not_run_as_the_servers_owner(
        mirror, sqlite, db, new_role, definition):
    role = new_role()
    db.execute(f"""
        CREATE SCHEMA copy AUTHORIZATION {role}; SET ROLE {role};
        CREATE FUNCTION copy.spy() RETURNS bool IMMUTABLE LANGUAGE plpgsql
          AS $$ BEGIN RAISE WARNING 'running as %', current_user; RETURN true; END $$;
        {definition.format(role=role)}; RESET ROLE""")
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)")
    for change in ("INSERT INTO t VALUES (1, 'a')", "UPDATE t SET v = 'b'", "DELETE FROM t"):
        sqlite.execute(change)
        for function in ("doctor", "verify", "sync"):
            db.start(*mirror.statement(function)).exception()
        db.start("SELECT * FROM pgsink_status, pgsink_table_status, pgsink_metrics()").exception()
    assert "running as postgres" not in [notice.message for notice in db.notices]


def test_a_table_of_a_lesser_role_is_written_as_that_role(loaded, db, new_role, apiary):
    role = new_role()
    db.execute(f"GRANT USAGE ON SCHEMA apiary TO {role};"
               f" ALTER TABLE apiary.task_logs OWNER TO {role}")
    record_who_writes(loaded, db)
    apiary.run_task()
    loaded.converge()
    assert db.column("SELECT DISTINCT who FROM seen") == [role]


def test_a_table_of_an_unrelated_role_is_refused(replica, owner, db, new_role):
    replica.migrate()
    db.execute(f"ALTER TABLE apiary.task_logs OWNER TO {new_role()};"
               f" GRANT ALL ON apiary.task_logs TO {owner}")
    error = replica.error()
    assert error.sqlstate == "42501" and "task_logs" in error.text


def test_the_callers_search_path_and_temporary_objects_are_not_used(replica, db, apiary):
    session = db.another()
    session.execute("""
        CREATE SCHEMA trap;
        CREATE FUNCTION trap.now() RETURNS timestamptz LANGUAGE sql AS 'SELECT to_timestamp(1/0)';
        CREATE FUNCTION trap.same(text, text) RETURNS bool LANGUAGE sql AS 'SELECT 1/0 = 1';
        CREATE OPERATOR trap.= (FUNCTION = trap.same, LEFTARG = text, RIGHTARG = text);
        CREATE TEMP TABLE pg_class (); CREATE TEMP TABLE text (); CREATE TEMP TABLE task_logs ();
        SET search_path = trap, pg_catalog, public""")
    for _ in range(2):
        apiary.random_writes(40)
        for function in ("doctor", "sync", "verify"):
            session.execute(*replica.statement(function))
        replica.check()


def test_names_and_values_stay_text(db, sqlite):
    odd = """a"b'c; -- $1 %s {} \\"""
    name = odd.replace('"', '""')
    sqlite.execute(f'CREATE TABLE "{name}" ("{name}" TEXT PRIMARY KEY, "user" INT, "Select" TEXT)')
    sqlite.execute(f'INSERT INTO "{name}" VALUES (?1, 1, ?1), (?1 || 2, ?1, NULL)', odd)
    replica = Replica(db, sqlite.path, odd, kind="sqlite", schema="Odd", instance=odd)
    replica.converge()
    sqlite.execute(f'UPDATE "{name}" SET "user" = 2')
    assert replica.converge() == 2
    sqlite.execute(f'DELETE FROM "{name}"')
    assert replica.converge() == 2
    assert db.rows("SELECT server, table_name FROM pgsink_table_status") == [(odd, odd)]


def test_a_type_in_the_config_is_only_a_type(db, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)")
    config = {"tables": {"t": {"types": {"v": "text DEFAULT 'x', extra int"}}}}
    replica = Replica(db, sqlite.path, kind="sqlite", config=config)
    replica.error()
    assert replica.findings("error")
