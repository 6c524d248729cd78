"""Measures one run of one contestant."""

import re
import threading
import time
from pathlib import Path


def private_megabytes(pid):
    """Resident memory that is neither shared buffers nor a mapped file. 0 once it has exited."""
    try:
        found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0
    return int(found[1]) / 1024 if found else 0


class Timer:
    """`with timer:` goes around the work that counts; `timer.watch(pid)` adds peak memory."""

    def __init__(self):
        self.seconds = None
        self.megabytes = 0
        self._pid = None
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._sample)

    def watch(self, pid):
        self._pid = pid
        return self

    def __enter__(self):
        self._sampler.start()
        self._start = time.perf_counter()
        return self

    def __exit__(self, *_):
        self.seconds = time.perf_counter() - self._start
        self._done.set()
        self._sampler.join()

    def _sample(self):
        while not self._done.wait(0.02):
            if self._pid:
                self.megabytes = max(self.megabytes, private_megabytes(self._pid))
