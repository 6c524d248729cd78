"""Replicates an Apiary database into a throwaway cluster and reports what its agents cost."""

import contextlib
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psycopg

from harness import Cluster, shared_folder
from harness.installation import IS_ROOT
from workload import WIDE, Apiary

REPORT = """\
SELECT agent_id AS agent, model, count(*) AS runs, sum(total_tokens) AS tokens,
       round(sum(cost_usd)::numeric, 2) AS cost_usd
FROM apiary.task_executions
GROUP BY agent_id, model ORDER BY cost_usd DESC NULLS LAST LIMIT 12"""


def show(statement):
    print("\n=> " + statement.replace("\n", "\n   ") + ";", flush=True)


def sync(db):
    statement = "SELECT pgsink_sync('apiary')"
    show(statement)
    start = time.monotonic()
    changed = db.value(statement)
    print(f"{changed:,} rows changed in {time.monotonic() - start:.2f} s")


def report(db):
    show(REPORT)
    subprocess.run([db.cluster.program("psql"), "-X", "-P", "pager=off", "-P", "footer=off",
                    "-c", REPORT, db.dsn], check=True)


@contextlib.contextmanager
def server_on(path):
    print("Starting a throwaway PostgreSQL cluster, which is removed at the end.")
    with Cluster() as cluster, cluster.connect() as db:
        for statement in (
                "CREATE EXTENSION pgsink",
                "CREATE SERVER apiary FOREIGN DATA WRAPPER pgsink\n"
                f"OPTIONS (database {psycopg.sql.quote(str(path), db.connection)})"):
            show(statement)
            db.execute(statement)
        yield db


def demo_generated():
    folder = shared_folder()
    try:
        with Apiary(folder / "apiary.db", shape=replace(WIDE, tasks=500)) as apiary:
            print(f"Generating an Apiary database with {apiary.shape.tasks} tasks.")
            apiary.history()
            with server_on(apiary.path) as db:
                sync(db)
                change(apiary)
                sync(db)
                report(db)
    finally:
        shutil.rmtree(folder)


def change(apiary):
    late = [step for step in apiary.finished if step.model == "auto"]
    print(f"\nApiary runs one more task, and fills in the cost of {len(late)} finished runs.")
    apiary.run_task()
    for step in late:
        apiary.backfill_cost(step)


def demo_own(path):
    """Only the server opens the user's file, and it only reads."""
    if not path.is_file():
        sys.exit(f"{path} is not a file. Apiary's database is .apiary/apiary.db in your project.")
    with server_on(path) as db:
        try:
            sync(db)
            sync(db)
        except psycopg.Error as error:
            denied = IS_ROOT and error.sqlstate == "42501"
            note = "\nRun as root, the demo's server is the OS user postgres." if denied else ""
            sys.exit(f"ERROR:  {error}{note}")
        if not db.value("SELECT to_regclass('apiary.task_executions')"):
            sys.exit(f"{path} has no table task_executions, so there is no cost to report.")
        report(db)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        demo_own(Path(sys.argv[1]).expanduser().resolve())
    else:
        demo_generated()
