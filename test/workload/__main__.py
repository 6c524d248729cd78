"""Adds a history to an Apiary database, creating it if need be, and can go on writing to it."""

import argparse
import os
import pwd
import signal
import time

from . import SHAPES, VERSIONS, Apiary


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python3 -m workload", description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--shape", choices=SHAPES, default="small")
    parser.add_argument("--tasks", type=int, help="tasks of history; the shape's own by default")
    parser.add_argument("--version", choices=VERSIONS, default="newest")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rate", type=float, help="go on at so many commits a second")
    parser.add_argument("--seconds", type=float, default=3600, help="for at most this long")
    parser.add_argument("--mix", choices=["tasks", "everything", "restarts"], default="tasks",
                        help="whole tasks; any write at all; or a stop after every few writes")
    parser.add_argument("--user", help="write as this OS user (for root)")
    return parser.parse_args()


class Pace:
    """Called after each commit, it sleeps until the next is due."""

    def __init__(self, rate, seconds):
        self.commits = 0
        self._rate = rate
        self._start = time.monotonic()
        self._end = self._start + seconds

    def __call__(self):
        self.commits += 1
        if self.commits == 1:
            print("writing", flush=True)
        if not self.over():
            time.sleep(max(0, self._start + self.commits / self._rate - time.monotonic()))

    def end(self, *_):
        self._end = 0

    def over(self):
        return time.monotonic() > self._end


def keep_writing(apiary, arguments):
    pace = Pace(arguments.rate, arguments.seconds)
    signal.signal(signal.SIGTERM, pace.end)
    signal.signal(signal.SIGINT, pace.end)
    apiary.clock.real = True
    apiary.after_commit = pace
    while not pace.over():
        if arguments.mix == "tasks":
            apiary.run_task()
        else:
            apiary.random_writes(3)
        if arguments.mix == "restarts":
            apiary.stop()
            time.sleep(apiary.random.uniform(0, 0.03))
            apiary.start()
    print(pace.commits)


def main():
    arguments = parse_arguments()
    if arguments.user:
        user = pwd.getpwnam(arguments.user)
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
    shape = SHAPES[arguments.shape]
    with Apiary(arguments.path, arguments.version, arguments.seed, shape) as apiary:
        apiary.history(arguments.tasks)
        if arguments.rate:
            keep_writing(apiary, arguments)


main()
