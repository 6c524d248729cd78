"""A source that is silent, slow or busy."""

import contextlib
import select
import socket
import threading
from datetime import timedelta

import psutil
import pytest

from capture import PLAIN, SOURCE_SETTINGS, Capture
from harness import Cluster, wait_until

TIMEOUT = "2s"


class Relay:
    """Forwards connections to a port. It can drop the bytes of replication connections."""

    def __init__(self, port):
        self._upstream = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._peers = {}
        self._replicating = set()
        self._dropping = set()
        self._closing = False
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def drop_replication_bytes(self):
        self._dropping = set(self._replicating)

    def close(self):
        self._closing = True
        self._thread.join()
        for end in self._listener, *self._peers:
            end.close()

    def _run(self):
        while not self._closing:
            for end in select.select([self._listener, *self._peers], [], [], 0.05)[0]:
                if end is self._listener:
                    client, server = end.accept()[0], socket.create_connection(self._upstream)
                    self._peers.update({client: server, server: client})
                elif end in self._peers:
                    self._forward(end, self._peers[end])

    def _forward(self, end, peer):
        with contextlib.suppress(ConnectionError):
            if data := end.recv(65536):
                if b"replication\0database" in data:
                    self._replicating |= {end, peer}
                if end not in self._dropping:
                    peer.sendall(data)
                return
        for each in end, peer:
            del self._peers[each]
            each.close()


@pytest.fixture(scope="module")
def impatient_cluster():
    with Cluster({"wal_receiver_timeout": TIMEOUT}) as cluster:
        yield cluster


@pytest.fixture
def impatient(impatient_cluster):
    with impatient_cluster.database() as db:
        yield db


@contextlib.contextmanager
def frozen(cluster):
    postmaster = psutil.Process(int((cluster.data / "postmaster.pid").read_text().split()[0]))
    postmaster.suspend()
    children = postmaster.children()
    try:
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.suspend()
        yield
    finally:
        for process in *children, postmaster:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.resume()


def current_at(capture):
    return capture.db.value("SELECT clock_timestamp() - lag FROM pgsink_status")


def test_a_stream_that_falls_silent_shows_as_lag_and_is_opened_again(impatient, source):
    with contextlib.closing(Relay(source.cluster.port)) as relay:
        capture = Capture(impatient, source).start(port=relay.port, interval="100ms")
        with capture.following():
            source.execute("INSERT INTO t VALUES (1, 'a')")
            capture.converge()
            wait_until(lambda: source.rows("SELECT FROM pg_stat_replication"
                                           " WHERE state = 'streaming'"))
            relay.drop_replication_bytes()
            written_at = source.value("INSERT INTO t VALUES (2, 'b') RETURNING clock_timestamp()")

            def has_arrived():
                claimed = current_at(capture)
                assert capture.is_equal() or claimed < written_at + timedelta(seconds=0.5)
                return capture.is_equal()

            wait_until(has_arrived)
            wait_until(lambda: current_at(capture) > written_at)
            assert "has not answered for 2 s" in impatient.cluster.log()


def test_a_frozen_source_fails_the_follower_and_a_call(impatient, new_cluster):
    upstream = new_cluster(SOURCE_SETTINGS, tcp=True)
    capture = Capture(impatient, upstream.connect()).start(interval="100ms")
    with capture.following():
        wait_until(lambda: capture.slots()[0].active)
        with frozen(upstream):
            assert "answer" in capture.await_state("retrying").last_error
            assert "did not answer" in capture.error().detail
        capture.source.execute("INSERT INTO t VALUES (1, 'a')")
        capture.converge()


def test_a_lock_on_the_source_is_not_awaited_for_ever(impatient, source):
    capture = Capture(impatient, source).start()
    source.another().execute("BEGIN; LOCK t")
    assert capture.error("verify").sqlstate == "55P03"


def test_a_source_that_is_at_work_may_be_silent_for_longer(impatient, source):
    source.execute(PLAIN)
    capture = Capture(impatient, source).create()
    writer = source.another()
    writer.execute("BEGIN; INSERT INTO t VALUES (1, 'a')")
    load = impatient.start("SELECT pgsink_sync('up')")
    wait_until(capture.slots)
    writer.execute("SELECT pg_sleep(2.5); COMMIT")
    assert load.result() == [(1,)]
    assert f"of process {writer.pid}" in impatient.notices[-1].message


def test_a_silent_first_host_does_not_hide_the_second(capture):
    port = capture.source.cluster.port
    with socket.create_server(("127.0.0.2", port)):
        capture.start(PLAIN + "; INSERT INTO t VALUES (1, 'a')", host="127.0.0.2, 127.0.0.1")
    capture.check()
    capture.after("DELETE FROM t")
    capture.db.alter_server("up", host="127.0.0.2,127.0.0.3")
    assert capture.error().detail.count("refused") == 2


def test_a_follower_waits_for_a_transaction_on_the_source_outside_one_of_its_own(capture):
    capture.source.execute(PLAIN)
    writer = capture.create().source.another()
    writer.execute("BEGIN; INSERT INTO t VALUES (1, 'open')")
    capture.db.execute("SET lock_timeout = '10s'")

    def follow_until_it_waits():
        capture.call("follow")
        wait_until(lambda: f"of process {writer.pid}" in (capture.status().last_error or ""))
        wait_until(lambda: capture.db.rows("SELECT FROM pg_stat_activity WHERE xact_start IS NULL"
                                           " AND pid = %s", capture.status().pid))
        assert capture.status().pass_errors_total == 0

    follow_until_it_waits()
    capture.call("pause")
    wait_until(lambda: capture.made_on_source() == ([], []))
    follow_until_it_waits()
    writer.execute("COMMIT")
    capture.converge()
    capture.await_state("following")
    capture.call("stop")
