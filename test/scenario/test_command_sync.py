"""`pgsink sync` as a service: following, stopping, and its HTTP endpoints."""

import contextlib
import http.client
import re
import signal
import socket

import pytest

from command import Command
from harness import wait_until
from oracle import Oracle

METRICS = ["up", "uptime_seconds", "passes_total", "pass_errors_total", "rows_written_total",
           "rows_quarantined_total", "last_pass_duration_seconds", "seconds_since_last_pass",
           "table_rows_written_total", "table_rows_quarantined_total", "table_lag_seconds"]


@pytest.fixture
def ready(either):
    either.configure(sync={"interval": "50ms"})
    either.run("migrate")
    return either


def serve(cli):
    """Starts a sync, and returns it with a function that asks its HTTP server."""
    sync = cli.start("sync", "--metrics", "127.0.0.1:0")
    sync.wait_for("/metrics")
    port = int(re.search(r":(\d+)/metrics", sync.output())[1])

    def request(path, method="GET"):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as link:
            link.request(method, path)
            reply = link.getresponse()
            return reply.status, reply.read().decode(), reply.headers["Content-Type"]

    return sync, request


def other_sessions(db):
    return db.value("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
                    " AND pid <> pg_backend_pid() AND backend_type <> 'autovacuum worker'")


@pytest.mark.parametrize("how, status", [
    (signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_it_follows_until_stopped_and_leaves_nothing_running(either, db, apiary, how, status):
    either.configure(sync={"interval": "1h"})
    either.run("migrate")
    sync = either.start("sync")
    sync.wait_for("rows across")
    apiary.log(apiary.finished[0].run, "later")
    wait_until(lambda: db.value("SELECT count(*) FROM apiary.task_logs WHERE message = 'later'"))
    assert sync.stop(how) == status
    wait_until(lambda: other_sessions(db) == 0)
    assert "state       idle" in either.run("status")


def test_only_verbose_reports_empty_passes(ready, db):
    quiet = ready.start("sync")
    wait_until(lambda: db.rows("SELECT FROM apiary.apiary_sync_source WHERE passes_total > 3"))
    quiet.stop()
    assert "no changes" not in quiet.output()
    verbose = ready.start("sync", "-v")
    verbose.wait_for("no changes", times=3)
    assert re.search(r"^\d\d:\d\d:\d\d  no changes \(.+\)$", verbose.output(), re.M)


def test_two_syncs_of_one_instance_take_turns(ready, db, apiary):
    both = [ready.start("sync", "-v") for _ in range(2)]
    for sync in both:
        sync.wait_for("no changes")
    apiary.random_writes(30)
    oracle = Oracle(db, "apiary", database=apiary.path, instance="prod")
    wait_until(lambda: not oracle.problems())
    assert not any("pass failed" in sync.output() for sync in both)


def test_metrics_and_health(ready, db):
    sync, request = serve(ready)
    wait_until(lambda: request("/readyz")[0] == 200)
    assert request("/healthz", "POST") == (200, "ok\n", "text/plain; charset=utf-8")
    assert request("/readyz")[:2] == (200, "ok\n")
    assert request("/other")[0] == 404
    status, text, content_type = request("/metrics")
    assert (status, content_type) == (200, "text/plain; version=0.0.4; charset=utf-8")
    names = re.findall(r"^# TYPE pgsink_(\w+)", text, re.M)
    assert [name for name in names if name in METRICS] == METRICS
    steps = db.value("SELECT count(*) FROM apiary.step_runs")
    assert 'pgsink_up{instance="prod"} 1\n' in text
    assert f'pgsink_table_rows_written_total{{instance="prod",table="step_runs"}} {steps}\n' in text
    assert sync.stop() == 0


def test_it_is_not_ready_before_the_whole_first_load_is_in(ready, db):
    """The pause makes the load take several transactions."""
    db.add_trigger("apiary.agents", "PERFORM pg_sleep(0.1)")
    db.add_trigger("apiary.internal_tasks", "PERFORM pg_sleep(0.1)")
    _, request = serve(ready)
    wait_until(lambda: request("/readyz")[0] == 200)
    assert db.value("SELECT count(*) FROM apiary.task_logs") > 0


def test_readiness_follows_the_passes(ready, db, apiary):
    fail = db.add_trigger("apiary.service_logs", "RAISE disk_full")
    sync, request = serve(ready)
    sync.wait_for("pass failed")
    assert request("/readyz")[:2] == (503, "no pass has completed yet\n")
    assert 'pgsink_up{instance="prod"} 0\n' in request("/metrics")[1]

    db.execute(f"ALTER TABLE apiary.service_logs DISABLE TRIGGER {fail}")
    wait_until(lambda: request("/readyz")[0] == 200)
    db.execute(f"ALTER TABLE apiary.service_logs ENABLE TRIGGER {fail}")
    apiary.log_service()
    wait_until(lambda: request("/readyz")[1].startswith("last pass failed: disk_full"))
    assert request("/healthz")[0] == 200


def test_it_outlasts_a_restart_of_the_server(new_cluster, apiary, folder):
    cluster = new_cluster()
    with cluster.connect() as db, contextlib.closing(Command(db, folder)) as cli:
        cli.run("migrate")
        sync, request = serve(cli)
        sync.wait_for("rows across")
        cluster.stop()
        sync.wait_for("pass failed")
        assert request("/readyz")[0] == 503
        assert 'pgsink_up{instance="prod"} 0\n' in request("/metrics")[1]
        apiary.log_service()
        cluster.start()
        sync.wait_for("across 1 table")
        assert 'pgsink_up{instance="prod"} 1\n' in request("/metrics")[1]
        assert sync.stop() == 0


def test_a_port_in_use_does_not_stop_replication(ready):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        sync = ready.start("sync", "--metrics", f"127.0.0.1:{taken.getsockname()[1]}")
        sync.wait_for("rows across")
    assert "cannot serve metrics" in sync.output()
    assert sync.stop() == 0
    assert "host:port" in ready.run("sync", "--metrics", "9847", status=1)
