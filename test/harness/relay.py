"""A network between a client and a cluster, which can be slow, silent or cut."""

import collections
import contextlib
import select
import socket
import threading
import time


class Relay:
    """Forwards a free port of 127.0.0.1 to the cluster's socket, until the end of a `with` block.

    `delay` is added to each round trip, in seconds. `round_trips` counts the times that the server
    has finished an answer. `cluster` may be changed, for connections that are made afterwards.
    """

    def __init__(self, cluster, delay=0):
        self.cluster = cluster
        self.delay = delay
        self.round_trips = 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._port = self._listener.getsockname()[1]
        self._links = []
        self._trap = None
        self._closing = False
        self._thread = threading.Thread(target=self._accept)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing = True
        self._thread.join()
        for link in self._links:
            link.join()
        self._listener.close()

    def dsn(self, db):
        return (f"host=127.0.0.1 port={self._port} dbname={db.dbname} user={db.user}"
                " sslmode=disable gssencmode=disable")

    def at(self, pattern, fault):
        """Once, when a client next sends these bytes. Returns an event that is then set.

        The fault is "cut before" or "cut after" the server has them, or "silence": that
        connection then carries nothing more, though the server's end of it stays open.
        """
        self._trap = pattern, fault, threading.Event()
        return self._trap[2]

    def _accept(self):
        while not self._closing:
            if select.select([self._listener], [], [], 0.05)[0]:
                self._links.append(
                    threading.Thread(target=self._carry, args=[self._listener.accept()[0]]))
                self._links[-1].start()

    def _carry(self, client):
        with client, socket.socket(socket.AF_UNIX) as server, contextlib.suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server.connect(f"{self.cluster.host}/.s.PGSQL.{self.cluster.port}")
            if self._forward(client, server) == "silence":
                while not self._closing:
                    time.sleep(0.05)

    def _forward(self, client, server):
        answers = collections.deque()
        while not self._closing:
            wait = max(answers[0][0] - time.monotonic(), 0) if answers else 0.05
            for end in select.select([client, server], [], [], wait)[0]:
                if not (data := end.recv(1 << 20)):
                    client.sendall(b"".join(data for _, data in answers))
                    return None
                if end is server:
                    answers.append((time.monotonic() + self.delay, data))
                    self.round_trips += _ends_answer(data)
                elif self._trap and self._trap[0] in data:
                    return self._spring(server, data)
                else:
                    server.sendall(data)
            while answers and answers[0][0] <= time.monotonic():
                client.sendall(answers.popleft()[1])
        return None

    def _spring(self, server, data):
        (_, fault, event), self._trap = self._trap, None
        if fault == "cut after":
            server.sendall(data)
            while not _ends_answer(server.recv(1 << 20)):
                pass
        event.set()
        return fault


def _ends_answer(data):
    return data[-6:-1] == b"Z\0\0\0\5"  # ReadyForQuery
