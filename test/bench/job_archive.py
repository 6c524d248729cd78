"""The replica as an archive: a load with indexes, queries on it, and expiry."""

import functools
import sqlite3

from .frame import Contestant, job
from .job_query import QUERIES, Engine, Query, comparable, constants, foreign_tables
from .loads import SYNC, Loads
from .peers import SqliteFdw

DRILL_DOWNS = [
    Query("a task's runs", "SELECT id, cost_usd FROM task_executions WHERE task_id = '{task}'"),
    Query("a task's steps",
          "SELECT s.step_id, s.state FROM workflow_instances w JOIN step_runs s"
          " ON s.workflow_instance_id = w.id WHERE w.cell_id = '{task}'"),
    Query("a task's events",
          "SELECT e.id, e.type FROM source_bindings b JOIN execution_events e USING (task_id)"
          " WHERE b.source_id = 'github' AND b.source_item_id = '{task}'")]


@job()
def indexed_load(bench):
    """The peers build the very indexes that pgsink has built, but take no statistics."""
    loads = Loads(bench, bench.apiary().path, indexes="source")
    bench.race("First load with the source's indexes", [Contestant("pgsink", loads.through_sql)], [
        loads.copy_binary_contestants(target=None)[0],
        Contestant("sqlite_fdw, lz4", loads.sqlite_fdw, 2, SqliteFdw.is_installed(loads.cluster))])


def reports_on_the_file(db):
    """The reports' own SQL, with each table of the replica replaced by its foreign table."""
    db.execute("CREATE SCHEMA file; CREATE VIEW file.apiary_sync_state AS"
               " SELECT 'apiary' AS apiary_instance")
    for table in db.column("SELECT foreign_table_name FROM information_schema.foreign_tables"):
        db.execute(f"CREATE VIEW file.{table} AS SELECT *, 'apiary' AS apiary_instance,"
                   f" NULL::timestamptz AS apiary_deleted_at FROM public.{table}")
    return {view: db.value("SELECT pg_get_viewdef(%s::regclass)", f"apiary_reports.{view}")
            .replace("FROM apiary.", "FROM file.")
            for view in db.column("SELECT pgsink_reports('apiary')")}


@job()
def replica_queries(bench):
    """Straight after the load, so without a VACUUM and with only the load's statistics."""
    path = bench.apiary().path
    db = bench.enter_context(bench.cluster({"autovacuum": "off"}).database())
    on_file = foreign_tables(db, "pgsink", f"database '{path}'")
    on_file.name = "foreign tables"
    db.create_server("apiary", database=path)
    db.execute(SYNC)
    reader = db.another()
    reader.execute("SET search_path = apiary, apiary_reports; SET timezone = 'UTC'")
    replica = Engine("replica", reader.rows)
    connection = sqlite3.connect(f"file:{path}?mode=ro", uri=True)
    bench.callback(connection.close)
    values = constants(connection)

    pairs = [(f"Report: {view}", f"TABLE {view}", sql)
             for view, sql in reports_on_the_file(db).items()]
    for query in QUERIES[:3] + DRILL_DOWNS + QUERIES[3:7]:
        pairs.append((f"Query: {query.name}", *[query.sql.format(**values)] * 2))
    for title, ours, theirs in pairs:
        assert not replica.flaw(ours, comparable(on_file.fetch(theirs))), title
        peer = on_file.contestant(Query(title, theirs), theirs)
        peer.target = 1
        bench.race(title, [replica.contestant(Query(title, ours), ours)], [peer])


@job(workloads=["narrow"])
def expiry(bench):
    """Every log line is years old. The pass also compares the table, whose config has changed."""
    loads = Loads(bench, bench.apiary().path, indexes="source")

    def run(timer, is_first):
        with loads.database() as db:
            db.execute(SYNC)
            db.alter_server("apiary", config={"tables": {"task_logs": {"retain": "1d"}}})
            if not is_first:
                db.execute(SYNC)
                db.execute("VACUUM apiary.task_logs")
                db.execute(SYNC)
            with timer.watch(db.pid):
                db.execute(SYNC)
            assert db.value("SELECT count(*) FROM apiary.task_logs") == 0

    bench.race("A pass with retain on task_logs", [
        Contestant("all rows expire", functools.partial(run, is_first=True)),
        Contestant("none is left to expire", functools.partial(run, is_first=False))], [])
