"""A follower beside other people's transactions and DDL."""

import pytest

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


def test_a_steady_pass_takes_one_transaction_id_and_passes_by_old_state_rows(new_cluster, sqlite):
    db = new_cluster({"autovacuum": "off"}).connect()
    db.execute("CREATE EXTENSION pgsink")
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    mirror = Replica(db, sqlite.path, "copy", kind="sqlite", interval="1h")
    with sqlite.connect() as owner:
        owner.execute("SELECT * FROM t")
        follow(mirror)

        def use():
            return db.rows("SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint,"
                           " passes_total FROM copy.pgsink_sync_source")[0]

        before = use()
        for key in range(1, 31):
            owner.execute("INSERT INTO t VALUES (?)", [key])
            wait_until(lambda: mirror.count("t") == key)
        xids, passes = (now - then for now, then in zip(use(), before))
    assert passes >= 30 and xids < passes * 1.5

    db.execute("SELECT pg_terminate_backend(%s, 30000)", status(mirror).pid)
    by_version = db.value("SELECT n_tup_upd - idx_scan FROM pg_stat_user_tables"
                          " WHERE relname = 'pgsink_sync_source'")
    assert by_version > 0


def test_a_row_that_the_target_rejects_fails_no_pass(mirror, sqlite, db):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v INTEGER)")
    mirror.sync()
    db.execute("ALTER TABLE copy.t ADD CHECK (v > 0)")
    follow(mirror)
    sqlite.execute("INSERT INTO t VALUES (1, 1), (2, -1), (3, 3)")
    wait_until(lambda: mirror.count("t") == 2)
    assert [entry.row_key for entry in mirror.quarantine()] == ["2"]
    assert status(mirror).pass_errors_total == 0


@pytest.mark.parametrize("function, state", [("pause", "idle"), ("stop", "stopped")])
def test_a_stuck_follower_lags_and_can_be_halted(loaded, db, apiary, function, state):
    follow(loaded)
    loaded.add_trigger("service_logs", "PERFORM pg_sleep(600)")
    apiary.log_service()
    wait_until(lambda: workers(db)[0].wait_event == "PgSleep")
    stuck_for = db.value("SELECT clock_timestamp() - %s", workers(db)[0].xact_start)
    assert status(loaded).lag >= stuck_for

    loaded.call(function)
    wait_until(lambda: not workers(db))
    assert (status(loaded).state, status(loaded).pass_errors_total) == (state, 0)


def test_followers_resume_with_just_enough_worker_slots(new_cluster, sqlite):
    cluster = new_cluster({"shared_preload_libraries": "pgsink", "max_worker_processes": 3,
                           "max_logical_replication_workers": 0})
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    cluster.connect().execute("CREATE DATABASE second")
    cluster.connect().execute("CREATE ROLE heir LOGIN SUPERUSER")
    replicas = []
    for name in "postgres", "second":
        db = cluster.connect(name)
        db.execute("CREATE EXTENSION pgsink")
        replicas.append(Replica(db, sqlite.path, "copy", kind="sqlite"))
        follow(replicas[-1])
    cluster.restart()
    for replica in replicas:
        replica.use(cluster.connect(replica.db.dbname))
        wait_for_state(replica, "following")

    db = replicas[0].db
    db.execute("ALTER SERVER copy OWNER TO heir")
    wait_until(lambda: [worker.usename for worker in workers(db)] == ["heir"])
    sqlite.execute("INSERT INTO t VALUES (1)")
    wait_until(lambda: all(replica.count("t") == 1 for replica in replicas))


def test_transaction_timeout_does_not_end_it(loaded, db, apiary):
    if not db.rows("SELECT FROM pg_settings WHERE name = 'transaction_timeout'"):
        pytest.skip("this PostgreSQL has no transaction_timeout")
    db.execute(f"ALTER DATABASE {db.dbname} SET transaction_timeout = 100")
    loaded.add_trigger("service_logs", "PERFORM pg_sleep(0.3)")
    pid = follow(loaded).pid
    sees_new_log_line(loaded, apiary)
    assert status(loaded).pid == pid
