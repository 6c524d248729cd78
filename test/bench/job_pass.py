"""Passes over a target that is already loaded."""

from .checks import DIFFERENCES, Totals
from .frame import Contestant, job
from .loads import SYNC, Loads
from .peers import GoMethod, SqliteFdw

ROWS_A_TASK = 89


def loaded(bench, loads):
    db = bench.enter_context(loads.database())
    db.execute(SYNC)
    return settled(db)


def settled(db):
    """As autovacuum would leave it, so that it does not start during somebody's run."""
    db.execute("VACUUM ANALYZE")
    db.execute("CHECKPOINT")
    return db


def passing(name, db, statement, expected):
    def run(timer):
        with timer.watch(db.pid):
            changed = db.value(statement)
        assert changed == expected, f"{name} changed {changed} rows, not {expected}"

    return Contestant(name, run)


@job()
def new_rows(bench):
    apiary = bench.apiary(writable=True)

    def add_rows(rows):
        with apiary.transaction():
            for _ in range(rows // ROWS_A_TASK):
                apiary.run_task()

    race_new_rows(bench, Loads(bench, apiary.path), apiary.connection,
                  bench.scaled(100_000 / ROWS_A_TASK) * ROWS_A_TASK, add_rows)


def race_new_rows(bench, loads, source, rows, add_rows):
    targets = [loaded(bench, loads)]
    installed = SqliteFdw.is_installed(loads.cluster)
    if installed:
        targets.append(bench.enter_context(loads.database()))
        peer = SqliteFdw(targets[-1], loads.path, loads.layout)
        peer.load()
    last_rowids = {}

    def before_round():
        for table in loads.layout:
            (last_rowids[table.name],) = source.execute(
                f"SELECT coalesce(max(rowid), 0) FROM {table.name}").fetchone()
        add_rows(rows)
        source.execute("PRAGMA wal_checkpoint")
        for db in targets:
            settled(db)

    def upsert(timer):
        with timer:
            peer.add_rows_after(last_rowids)

    bench.race(
        f"{rows:,} new rows into a loaded target", before_round=before_round,
        ours=[passing("pgsink", targets[0], SYNC, rows)],
        peers=[Contestant("sqlite_fdw, INSERT ON CONFLICT", upsert, 2, installed)])
    if not bench.options.only:
        totals = Totals(loads.path, loads.kind)
        for db in targets:
            totals.check(db)


@job()
def nothing_changed(bench):
    loads = Loads(bench, bench.apiary().path)
    db = loaded(bench, loads)
    bench.race(
        "Nothing changed",
        ours=[passing("pgsink_backfill", db, "SELECT pgsink_backfill('apiary')", 0),
              passing("pgsink_verify", db, DIFFERENCES, 0)],
        peers=[Contestant("pgsink's first load", loads.through_sql, 1)])


class TenChanges:
    """Each call changes ten rows: routine writes, late costs, an old log line, and a delete."""

    def __init__(self, apiary):
        self._apiary = apiary
        self._step = apiary.start_step(apiary.start_task())

    def __call__(self):
        apiary, step = self._apiary, self._step
        apiary.heartbeat(step)
        apiary.refresh_task(step.run)
        apiary.worker_heartbeat()
        apiary.log_service()
        apiary.emit_event(step.run)
        for _ in range(3):
            execution = apiary.pick("task_executions", "cost_usd = 0 AND status <> 'running'")
            apiary.update("task_executions", execution, cost_usd=1.5)
        apiary.update("task_logs", apiary.pick("task_logs", "message <> ''"), message="")
        apiary.execute("DELETE FROM source_bindings WHERE id = ?", apiary.pick("source_bindings"))


def race_ten_changes(bench, source, db, change, go):
    """`source` runs statements on the file. After the gap, the WAL holds none of the changes."""
    def change_and_leave_a_gap():
        change()
        source.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    for title, before, target in [("within the WAL", change, 60),
                                  ("after a gap in the WAL", change_and_leave_a_gap, 5)]:
        bench.race(f"Pass with 10 changed rows, {title}", [passing("pgsink", db, SYNC, 10)],
                   [Contestant("the Go tool's method", go.run_pass, target)] if go else [],
                   before_round=before, headline=before is change and bench.shape_name == "wide")


@job()
def ten_rows(bench):
    apiary = bench.apiary(writable=True)
    loads = Loads(bench, apiary.path)
    change = TenChanges(apiary)
    db = loaded(bench, loads)
    go_db = bench.enter_context(loads.database())
    go = GoMethod(go_db, apiary.path, loads.layout)
    go.run_pass()
    settled(go_db)
    race_ten_changes(bench, apiary, db, change, go)
    assert db.value(DIFFERENCES) == 0
