"""A follower beside other people's transactions and DDL."""

from following import catches_up, follow, sees_new_log_line, status, wait_for_state, workers
from harness import wait_until
from replica import Replica


def wait_until_it_gives_way(db):
    wait_until(lambda: "waiting for a lock" in workers(db)[0].query)


def test_it_gives_way_to_ddl_on_several_tables(replica, db, apiary):
    follow(replica)
    with db.another() as user:
        user.execute("BEGIN; CREATE INDEX ON apiary.task_executions (status)")
        apiary.log_service()
        wait_until_it_gives_way(db)
        user.execute("CREATE INDEX ON apiary.step_runs (state); COMMIT")
    catches_up(replica)
    assert status(replica).pass_errors_total == 0


def test_its_own_ddl_does_not_lock_readers_out(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    follow(mirror)
    with db.another() as report:
        report.execute("BEGIN; SELECT FROM copy.t")
        sqlite.execute("ALTER TABLE t ADD COLUMN v TEXT")
        wait_until_it_gives_way(db)
        assert mirror.count("t") == 0
    wait_until(lambda: "v" in mirror.columns("t"))


def test_a_column_that_is_excluded_and_dropped_together_stays_gone(loaded, db):
    with db.another() as user:
        user.execute("BEGIN")
        user.alter_server("apiary", config={"defaults": {"exclude_columns": ["input_prompt"]}})
        user.execute("ALTER TABLE apiary.task_executions DROP COLUMN input_prompt")
        caller = db.another()
        waiting = caller.start(*loaded.statement("sync"))
        db.wait_until_blocked(caller)
        user.execute("COMMIT")
    assert waiting.exception().sqlstate == "40001"
    loaded.sync()
    assert "input_prompt" not in loaded.columns("task_executions")


def test_following_in_the_transaction_that_creates_the_owner(replica, db, apiary):
    role = db.cluster.unique_name("role")
    db.execute(f"BEGIN; CREATE ROLE {role} LOGIN; CREATE SCHEMA apiary AUTHORIZATION {role};"
               f" ALTER SERVER apiary OWNER TO {role}")
    replica.call("follow")
    db.execute("SELECT pg_sleep(0.1); COMMIT")
    wait_until(lambda: status(replica).last_pass_at)
    sees_new_log_line(replica, apiary)


def test_every_piece_of_a_first_load_loads_something(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE a (id INTEGER PRIMARY KEY); INSERT INTO a VALUES (1)")
    mirror.migrate()
    db.execute("CREATE FUNCTION slow() RETURNS bool LANGUAGE sql"
               " AS 'SELECT pg_sleep(0.25); SELECT false'; ALTER TABLE copy.a ADD CHECK (slow())")
    mirror.sync()
    sqlite.execute("CREATE TABLE b (id INTEGER PRIMARY KEY); INSERT INTO b VALUES (1)")
    assert follow(mirror).passes_total == 2
    assert mirror.count("b") == 1


def test_a_scheduler_may_call_pgsink_run(cron_db, apiary):
    replica = Replica(cron_db, apiary.path)
    cron_db.execute("SELECT cron.schedule('@reboot', $$CALL pgsink_run('apiary')$$)")
    cron_db.cluster.restart()
    replica.use(cron_db.cluster.connect())
    wait_for_state(replica, "following")
    wait_until(lambda: status(replica).last_pass_at)
    sees_new_log_line(replica, apiary)
