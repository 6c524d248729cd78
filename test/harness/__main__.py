"""Runs a command, psql by default, against a throwaway cluster that has the extension."""

import argparse
import os
import signal
import subprocess
import sys

from . import Cluster


def main():
    parser = argparse.ArgumentParser(prog="python3 -m harness", description=__doc__)
    parser.add_argument("-c", dest="settings", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    settings = dict(setting.split("=", 1) for setting in arguments.settings)
    with Cluster(settings) as cluster:
        with cluster.connect() as session:
            session.execute("CREATE EXTENSION pgsink")
        address = {"PGHOST": cluster.host, "PGPORT": str(cluster.port), "PGUSER": "postgres",
                   "PGDATABASE": "postgres"}
        print(f"psql '{cluster.dsn()}'  # log: {cluster.folder}/server.log", file=sys.stderr)
        # Ctrl-C is for the command.
        signal.signal(signal.SIGINT, lambda *_: None)
        status = subprocess.call(arguments.command or [cluster.program("psql")],
                                 env={**os.environ, **address})
        if cluster.crashes():
            print(cluster.log(), file=sys.stderr)
        return status


sys.exit(main())
