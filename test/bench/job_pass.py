"""Passes over a target that is already loaded."""

from .checks import Totals
from .frame import Contestant, job
from .loads import SYNC, Loads
from .peers import GoMethod, SqliteFdw

QUICK_SYNC = "SELECT pgsink_sync('apiary', quick => true)"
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
    loads = Loads(bench, apiary.path)
    tasks = bench.scaled(100_000 / ROWS_A_TASK)
    full, quick = loaded(bench, loads), loaded(bench, loads)
    targets = [full, quick]
    installed = SqliteFdw.is_installed(loads.cluster)
    if installed:
        targets.append(bench.enter_context(loads.database()))
        peer = SqliteFdw(targets[-1], apiary.path, loads.layout)
        peer.load()
    last_rowids = {}

    def add_rows():
        for table in loads.layout:
            last_rowids[table.name] = apiary.value(
                f"SELECT coalesce(max(rowid), 0) FROM {table.name}")
        with apiary.transaction():
            for _ in range(tasks):
                apiary.run_task()
        apiary.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        for db in targets:
            settled(db)

    def upsert(timer):
        with timer:
            peer.add_rows_after(last_rowids)

    rows = tasks * ROWS_A_TASK
    bench.race(
        f"{rows:,} new rows into a loaded target", before_round=add_rows,
        ours=[passing("pgsink, quick pass", quick, QUICK_SYNC, rows),
              passing("pgsink, full pass", full, SYNC, rows)],
        peers=[Contestant("sqlite_fdw, INSERT ON CONFLICT", upsert, 2, installed)])
    if not bench.options.only:
        totals = Totals(apiary.path)
        for db in targets:
            totals.check(db)


@job()
def nothing_changed(bench):
    loads = Loads(bench, bench.apiary().path)
    db = loaded(bench, loads)
    differences = "SELECT sum(missing + different + extra) FROM pgsink_verify('apiary')"
    bench.race(
        "Nothing changed",
        ours=[passing("pgsink_backfill", db, "SELECT pgsink_backfill('apiary')", 0),
              passing("pgsink_verify", db, differences, 0)],
        peers=[Contestant("pgsink's first load", loads.through_sql, 1)])


@job()
def ten_rows(bench):
    apiary = bench.apiary(writable=True)
    loads = Loads(bench, apiary.path)
    step = apiary.start_step(apiary.start_task())
    db = loaded(bench, loads)
    go_db = bench.enter_context(loads.database())
    go = GoMethod(go_db, apiary.path, loads.layout)
    go.run_pass()
    settled(go_db)

    def routine_writes():
        apiary.heartbeat(step)
        apiary.refresh_task(step.run)
        apiary.worker_heartbeat()
        apiary.log_service()
        apiary.emit_event(step.run)

    def change_what_cursors_see():
        routine_writes()
        for _ in range(5):
            apiary.log(step.run)

    def change_old_rows_too():
        routine_writes()
        for _ in range(5):
            execution = apiary.pick("task_executions", "cost_usd = 0 AND status <> 'running'")
            apiary.update("task_executions", execution, cost_usd=1.5)

    for kind, statement, change, target in [("Quick", QUICK_SYNC, change_what_cursors_see, 40),
                                            ("Full", SYNC, change_old_rows_too, 2)]:
        bench.race(f"{kind} pass with 10 changed rows", [passing("pgsink", db, statement, 10)],
                   [Contestant("the Go tool's method", go.run_pass, target)],
                   before_round=change, headline=kind == "Quick" and bench.shape_name == "wide")
    if not bench.options.only:
        totals = Totals(apiary.path)
        totals.check(db)
        totals.check(go_db, rows_only=True)
