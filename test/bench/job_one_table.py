"""One table of 3 million rows in a file of kind sqlite, which says nothing of how it changes."""

import contextlib
import random
import sqlite3

import psutil

from .checks import DIFFERENCES
from .frame import job
from .job_follow import report_latencies
from .job_load import generate_table, race_with_copy
from .job_pass import loaded, race_new_rows, race_ten_changes
from .loads import Loads, follow_until_current

VALUES = "n % 1000, 'order ' || hex(n * 2654435761), n / 7.0"


@job(workloads=())
def one_table(bench):
    rows = bench.scaled(3_000_000)
    path = generate_table(bench.folder / "one.db", rows, "customer INT, note TEXT, total REAL",
                          VALUES)
    loads = Loads(bench, path, kind="sqlite")
    race_with_copy(bench, f"First load of one table of {rows:,} rows", loads)
    source = bench.enter_context(contextlib.closing(sqlite3.connect(path, isolation_level=None)))
    source.execute("PRAGMA synchronous = OFF")
    old_ids = iter(random.Random(1).sample(range(1, rows), min(rows - 1, 20_000)))

    def insert(count=1):
        return source.execute(
            "WITH RECURSIVE series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series LIMIT ?)"
            f" INSERT INTO t SELECT NULL, {VALUES} FROM series", [count]).lastrowid

    def update():
        source.execute("UPDATE t SET total = -1 WHERE id = ?", [key := next(old_ids)])
        return key

    def delete():
        source.execute("DELETE FROM t WHERE id = ?", [key := next(old_ids)])
        return key

    def ten_changes():
        for change in [insert] * 4 + [update, delete] * 3:
            change()

    def watched_changes(watch):
        for kind, change, test in [("New rows", insert, "count(*) = 1"),
                                   ("Old rows", update, "min(total) = -1"),
                                   ("Deletes", delete, "count(*) = 0")]:
            watch.wait_for_turn()
            watch.expect(kind, f"SELECT 1 FROM apiary.t WHERE id = {change()} HAVING {test}")

    race_new_rows(bench, loads, source, bench.scaled(100_000), insert)
    db = loaded(bench, loads)
    race_ten_changes(bench, source, db, ten_changes, None)
    report_latencies(bench, db, psutil.Process(follow_until_current(db)), watched_changes)
    assert db.value(DIFFERENCES) == 0
