"""Apiary's event stream as a wake-up, played by a server on a Unix socket."""

import http.server
import queue
import socketserver
import threading

import pytest

from following import follow, sees_new_log_line, status
from harness import wait_until
from replica import Replica


class Stream(socketserver.ThreadingUnixStreamServer):
    """Like Apiary's, it sends nothing until it has an event. None ends the response."""

    daemon_threads = True

    def __init__(self, path):
        super().__init__(str(path), Handler)
        path.chmod(0o666)
        self.requests = []
        self.events = queue.Queue()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.events.put(None)
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Accept"]))
        preamble = b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
        for event in iter(self.server.events.get, None):
            self.wfile.write(preamble + event)
            preamble = b""


EVENT = b'id: 1\nevent: execution\ndata: {"id": 1, "type": "step.started"}\n\n'


@pytest.fixture
def woken(db, apiary, folder):
    return Replica(db, apiary.path, interval="1h", wake=folder / "apiary.sock")


def nudges_a_pass(replica, stream, event=EVENT):
    passes = status(replica).passes_total
    stream.events.put(event)
    wait_until(lambda: status(replica).passes_total > passes)
    return passes


def test_an_event_is_a_nudge_and_never_data(woken, folder):
    with Stream(folder / "apiary.sock") as stream:
        follow(woken)
        with woken.rewrites(0):
            nudges_a_pass(woken, stream)
            nudges_a_pass(woken, stream, b"data: not JSON \xff" + b"x" * 2_000_000 + b"\n\n")
        assert stream.requests == [("/events/stream", "text/event-stream")]


def test_a_burst_coalesces(woken, folder, apiary):
    with Stream(folder / "apiary.sock") as stream:
        follow(woken)
        before = nudges_a_pass(woken, stream, EVENT * 5000)
        sees_new_log_line(woken, apiary)
        assert status(woken).passes_total - before < 100


def test_says_once_that_it_is_unavailable_then_carries_on_and_reconnects(woken, folder, apiary, db):
    start = db.cluster.log_size()
    follow(woken)
    sees_new_log_line(woken, apiary)
    with Stream(folder / "apiary.sock") as stream:
        for connections in 1, 2:
            wait_until(lambda: len(stream.requests) == connections)
            nudges_a_pass(woken, stream)
            stream.events.put(None)
    assert db.cluster.log(start).count("is unavailable") == 1
    assert status(woken).pass_errors_total == 0
