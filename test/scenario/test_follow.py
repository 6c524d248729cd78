"""The background follower: what it copies, and how it starts, stops and survives."""

import shutil

import pytest

from following import catches_up, follow, sees_new_log_line, status, wait_for_state, workers
from harness import wait_until
from replica import Replica
from workload import Apiary, LiveWriter

PRELOADED = {"shared_preload_libraries": "pgsink"}


@pytest.fixture
def followed(db, apiary):
    """Its interval never comes, so only a wake-up can start a pass."""
    replica = Replica(db, apiary.path, interval="1h")
    follow(replica)
    return replica


def test_loads_and_then_copies_new_rows_and_completions(followed, apiary):
    followed.check()
    step = apiary.start_step(apiary.start_task())
    wait_until(lambda: followed.count("task_executions", "status = 'running'") == 1)
    apiary.finish_step(step)
    catches_up(followed)


def test_a_full_comparison_finds_what_no_cursor_sees(db, apiary, step):
    replica = Replica(db, apiary.path, interval="100ms")
    follow(replica)
    apiary.scrub_prompts()
    apiary.reject_at_gate(step)
    catches_up(replica)
    assert replica.count("task_executions", "input_prompt IS NULL") > 0


def test_keeps_up_with_a_live_writer_beside_manual_passes(db, folder):
    path = folder / "live.db"
    with LiveWriter(path, rate=400, tasks=5) as writer:
        replica = Replica(db, path, interval="50ms")
        follow(replica)
        for quick in (True, False) * 10:
            passes = status(replica).passes_total
            replica.sync(quick=quick)
            wait_until(lambda: status(replica).passes_total > passes + 5)
    assert writer.commits > 0
    wait_until(lambda: not replica.verify())
    assert status(replica).pass_errors_total == 0


def test_follows_a_source_that_stops_and_starts(followed, apiary):
    apiary.log_service()
    apiary.stop()
    catches_up(followed)
    with Apiary(apiary.path) as again:
        sees_new_log_line(followed, again)


def test_follows_any_sqlite_file(mirror, sqlite):
    sqlite.execute("CREATE TABLE t(k TEXT PRIMARY KEY, v) WITHOUT ROWID; CREATE TABLE u(v);"
                   "INSERT INTO t VALUES ('a', 1), ('b', 2); INSERT INTO u VALUES (1), (2)")
    mirror.alter(interval="1h")
    follow(mirror)
    sqlite.execute("UPDATE t SET v = 3 WHERE k = 'a'; DELETE FROM u WHERE v = 1;"
                   "ALTER TABLE u ADD w DEFAULT 'new'; CREATE TABLE later(id INTEGER PRIMARY KEY)")
    wait_until(lambda: "later" in mirror.tables())
    catches_up(mirror)


def test_a_quiet_source_gets_no_row_written(db, apiary):
    replica = Replica(db, apiary.path, interval="20ms")
    passes = follow(replica).passes_total
    with replica.rewrites(0):
        wait_until(lambda: status(replica).passes_total > passes + 5)


def test_a_truncated_table_is_loaded_again_though_the_source_is_quiet(db, apiary):
    replica = Replica(db, apiary.path, interval="50ms")
    follow(replica)
    db.execute("TRUNCATE apiary.task_logs")
    catches_up(replica)


def test_starts_and_halts_only_at_commit(loaded, db, apiary):
    db.execute("BEGIN")
    loaded.call("follow")
    db.execute("ROLLBACK")
    wait_until(lambda: not workers(db))
    assert status(loaded).state == "idle"

    follow(loaded)
    db.execute("BEGIN")
    loaded.call("pause")
    db.execute("ROLLBACK")
    sees_new_log_line(loaded, apiary)

    loaded.call("pause")
    assert (status(loaded).state, status(loaded).pid) == ("idle", None)
    apiary.log_service()
    wait_until(lambda: not workers(db))
    assert loaded.verify() == {"service_logs": (1, 0, 0)}


def test_there_is_one_worker_however_often_it_is_ordered(followed, db, apiary):
    for _ in range(5):
        followed.call("follow")
        followed.call("pause")
        followed.call("follow")
    sees_new_log_line(followed, apiary)
    wait_until(lambda: len(workers(db)) == 1)


def test_stop_ends_it_and_refuses_passes_until_a_reload(followed, db):
    followed.call("stop")
    wait_until(lambda: not workers(db))
    assert status(followed).state == "stopped"
    assert "pgsink_reload" in followed.error("follow").hint
    followed.call("reload")
    assert follow(followed).state == "following"


@pytest.mark.parametrize("statement", [
    "DROP SERVER apiary", "DROP EXTENSION pgsink CASCADE", "DROP SCHEMA apiary CASCADE"])
def test_leaves_when_its_server_is_gone(followed, db, statement):
    db.execute(statement)
    wait_until(lambda: not workers(db))


def test_picks_up_new_options(followed, db, apiary):
    pid = status(followed).pid
    followed.alter(schema="elsewhere")
    wait_until(lambda: "task_logs" in followed.tables())
    sees_new_log_line(followed, apiary)
    assert (status(followed).state, status(followed).pid) == ("following", pid)


def test_runs_as_the_owner_and_changes_with_it(db, apiary, new_role):
    first, second = new_role(), new_role()
    db.execute(f"GRANT CREATE ON DATABASE {db.dbname} TO {first}; GRANT {first} TO {second}")
    replica = Replica(db, apiary.path)
    db.execute(f"ALTER SERVER apiary OWNER TO {first}")
    follow(replica)
    assert [worker.usename for worker in workers(db)] == [first]
    db.execute(f"ALTER SERVER apiary OWNER TO {second}")
    wait_until(lambda: [worker.usename for worker in workers(db)] == [second])
    sees_new_log_line(replica, apiary)


def test_refuses_an_owner_that_cannot_log_in(replica, db, new_role):
    owner = new_role()
    db.execute(f"GRANT CREATE ON DATABASE {db.dbname} TO {owner}; ALTER ROLE {owner} NOLOGIN;"
               f"ALTER SERVER apiary OWNER TO {owner}")
    assert f"ALTER ROLE {owner} LOGIN" in replica.error("follow").hint


def test_says_when_no_worker_slot_is_free(new_cluster, apiary):
    with new_cluster({"max_worker_processes": 0}).database() as db:
        replica = Replica(db, apiary.path)
        assert "max_worker_processes" in replica.error("follow").hint
        assert status(replica).state == "idle"


def test_a_failed_pass_costs_a_pass_and_not_the_worker(followed, db, apiary):
    pid = status(followed).pid
    hook = followed.add_trigger("service_logs", "RAISE 'not now'")
    apiary.log_service()
    assert "not now" in wait_for_state(followed, "retrying").last_error
    wait_until(lambda: status(followed).pass_errors_total >= 2)
    db.execute(f"DROP FUNCTION {hook} CASCADE")
    recovered = wait_for_state(followed, "following")
    assert (recovered.pid, recovered.last_error) == (pid, None)
    followed.check()


def test_a_cancel_does_not_end_it(followed, db, apiary):
    pid = status(followed).pid
    db.execute("SELECT pg_cancel_backend(%s)", pid)
    sees_new_log_line(followed, apiary)
    assert status(followed).pid == pid


def test_waits_for_a_reload_when_the_source_is_replaced(followed, apiary):
    apiary.stop()
    for file in apiary.path.parent.glob("apiary.db*"):
        file.unlink()
    with Apiary(apiary.path, seed=2) as new:
        new.history(1)
        wait_for_state(followed, "needs_reload")
        followed.call("reload", archive_as="before")
        wait_for_state(followed, "following")
        sees_new_log_line(followed, new)


@pytest.mark.server_store("the command needs no preloading")
def test_without_preloading_it_is_missing_after_a_restart(new_cluster, apiary):
    cluster = new_cluster()
    db = cluster.connect()
    db.execute("CREATE EXTENSION pgsink")
    replica = Replica(db, apiary.path)
    follow(replica)
    assert any("shared_preload_libraries" in row.message for row in replica.findings("warning"))
    cluster.restart()
    replica.use(cluster.connect())
    assert status(replica).state == "follower_missing"
    assert follow(replica).state == "following"


def test_resumes_after_a_restart_or_a_crash_in_any_database(new_cluster, apiary):
    cluster = new_cluster(PRELOADED)
    cluster.connect().execute("CREATE DATABASE other")
    db = cluster.connect("other")
    db.execute("CREATE EXTENSION pgsink")
    replica = Replica(db, apiary.path)
    written = follow(replica).rows_written_total
    assert not any("shared_preload_libraries" in row.message for row in replica.records("doctor"))

    def kill_everything():
        cluster.kill()
        cluster.start()

    def kill_follower():
        cluster.kill_backend(status(replica).pid)

    for mishap in cluster.restart, kill_follower, kill_everything:
        mishap()
        apiary.log_service()
        replica.use(cluster.connect("other"))
        wait_for_state(replica, "following")
        catches_up(replica)
    assert status(replica).rows_written_total == written + 3


def test_resumes_on_a_promoted_standby(new_cluster, apiary):
    primary, standby = new_cluster(PRELOADED), new_cluster()
    db = primary.connect()
    db.execute("CREATE EXTENSION pgsink")
    replica = Replica(db, apiary.path)
    follow(replica)
    primary.stop()
    standby.stop()
    owner = standby.data.stat()
    shutil.rmtree(standby.data)
    shutil.copytree(primary.data, standby.data)
    (standby.data / "standby.signal").touch()
    for path in standby.data, *standby.data.rglob("*"):
        shutil.chown(path, owner.st_uid, owner.st_gid)
    standby.configure({"unix_socket_directories": standby.host})
    standby.start()

    replica.use(standby.connect())
    assert status(replica).state == "follower_missing"
    replica.db.execute("SELECT pg_promote()")
    wait_for_state(replica, "following")
    sees_new_log_line(replica, apiary)


def test_a_copy_of_the_database_stays_paused(new_cluster, apiary):
    cluster = new_cluster(PRELOADED)
    cluster.connect().execute("CREATE DATABASE original")
    with cluster.connect("original") as db:
        db.execute("CREATE EXTENSION pgsink")
        replica = Replica(db, apiary.path)
        db.execute("SELECT pg_terminate_backend(%s, 10000)", follow(replica).pid)
    cluster.connect().execute("CREATE DATABASE copy TEMPLATE original")
    cluster.restart()
    replica.use(cluster.connect("original"))
    wait_for_state(replica, "following")
    replica.use(cluster.connect("copy"))
    assert status(replica).state == "idle"


@pytest.mark.parametrize("kind", ["apiary", "sqlite"])
def test_a_first_load_commits_in_pieces_and_resumes_after_a_crash(new_cluster, apiary, kind):
    cluster = new_cluster({**PRELOADED, "wal_writer_delay": "1ms"})
    db = cluster.connect()
    db.execute("CREATE EXTENSION pgsink")
    apiary.execute("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)"
                   " INSERT INTO service_logs(message) SELECT 'line ' || i FROM n")
    replica = Replica(db, apiary.path, kind=kind, batch_size=100)
    replica.migrate()
    hook = replica.add_trigger("service_logs", "PERFORM pg_sleep(0.001)", "BEFORE INSERT")
    replica.call("follow")
    wait_until(lambda: replica.count("service_logs") > 0)
    db.execute("CHECKPOINT")
    first = "SELECT xmin::text FROM apiary.service_logs ORDER BY id LIMIT 1"
    version = db.value(first)
    assert replica.count("service_logs") < 3000
    assert status(replica).last_pass_at is None
    apiary.execute("UPDATE step_runs SET summary = 'changed between pieces'")

    cluster.kill_backend(status(replica).pid)
    replica.use(cluster.connect())
    replica.db.execute(f"CREATE OR REPLACE FUNCTION {hook}() RETURNS trigger LANGUAGE plpgsql"
                       " AS 'BEGIN RETURN NEW; END'")
    wait_until(lambda: status(replica).last_pass_at)
    catches_up(replica)
    assert replica.db.value(first) == version


def test_pg_cron_passes_are_safe_beside_it(new_cluster, folder):
    cluster = new_cluster()
    db = cluster.connect()
    if not db.rows("SELECT FROM pg_available_extensions WHERE name = 'pg_cron'"):
        pytest.skip("this PostgreSQL has no pg_cron")
    cluster.restart({"shared_preload_libraries": "pg_cron", "cron.database_name": "postgres",
                     "cron.use_background_workers": "on"})
    db = cluster.connect()
    db.execute("CREATE EXTENSION pgsink; CREATE EXTENSION pg_cron")
    path = folder / "live.db"
    with LiveWriter(path, tasks=3):
        replica = Replica(db, path, interval="100ms")
        # Older pg_cron counts in minutes, but runs such a job as soon as the server has started.
        for _ in range(3):
            db.execute("SELECT cron.schedule('@reboot', $$SELECT pgsink_sync('apiary')$$)")
        follow(replica)
        cluster.restart({"shared_preload_libraries": "pg_cron, pgsink"})
        replica.use(cluster.connect())
        runs = "SELECT status FROM cron.job_run_details WHERE end_time IS NOT NULL"
        wait_until(lambda: len(replica.db.column(runs)) >= 3)
        assert set(replica.db.column(runs)) == {"succeeded"}
        wait_for_state(replica, "following")
    wait_until(lambda: not replica.verify())
    assert status(replica).pass_errors_total == 0
