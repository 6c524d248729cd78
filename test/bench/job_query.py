"""Queries on the live file: our foreign tables, sqlite_fdw's, and SQLite alone."""

import datetime
import sqlite3
import statistics
import time
from dataclasses import dataclass

import psycopg

from .frame import Contestant, job
from .peers import SqliteFdw

REPEATS = 7
SLOW_SECONDS = 0.005


@dataclass
class Query:
    name: str
    sql: str
    for_sqlite: str = None  # the same question, where SQLite needs it put differently


QUERIES = [
    Query("point lookup", "SELECT agent_id, status, cost_usd FROM task_executions WHERE id = 77"),
    Query("indexed filter", "SELECT id, level, message FROM task_logs WHERE task_id = '{task}'"),
    Query("latest 20", "SELECT id, status FROM task_executions ORDER BY id DESC LIMIT 20"),
    Query("cost by agent",
          "SELECT agent_id, count(*), sum(total_tokens), sum(cost_usd) FROM task_executions"
          " GROUP BY 1"),
    Query("cost by day",
          "SELECT created_at::date, sum(cost_usd) FROM task_executions GROUP BY 1",
          "SELECT date(created_at), sum(cost_usd) FROM task_executions GROUP BY 1"),
    Query("time window",
          "SELECT level, count(*) FROM task_logs"
          " WHERE timestamp >= '{day}' AND timestamp < '{next_day}' GROUP BY 1",
          "SELECT level, count(*) FROM task_logs WHERE date(timestamp) = '{day}'"
          " AND timestamp BETWEEN date('{day}', '-1 day') AND date('{day}', '+2 days') GROUP BY 1"),
    Query("join",
          "SELECT w.workflow_id, count(*), sum(e.cost_usd) FROM task_executions e"
          " JOIN workflow_instances w ON w.id = e.workflow_instance_id GROUP BY 1"),
    Query("LIKE search", "SELECT count(*) FROM task_logs WHERE message LIKE '%timeout%'"),
    # Neither wrapper can push octet_length down, so every transcript reaches PostgreSQL.
    Query("full scan",
          "SELECT sum(octet_length(input_prompt)), sum(octet_length(output_text))"
          " FROM task_executions",
          "SELECT sum(length(CAST(input_prompt AS BLOB))), sum(length(CAST(output_text AS BLOB)))"
          " FROM task_executions"),
]

# The name, the table, the columns that it reads, and the query.
EXPRESSIONS = [
    ("ILIKE", "task_logs", "message", "SELECT count(*) FROM {} WHERE message ILIKE '%Timeout%'"),
    ("->> of a rare value", "execution_events", "id, metadata",
     "SELECT id FROM {} WHERE metadata ->> 'elapsed_ms' = '12345'"),
    ("->> that every row passes", "execution_events", "metadata",
     "SELECT count(*) FROM {} WHERE metadata ->> 'source' = 'github'"),
    ("logs by hour", "task_logs", "timestamp",
     "SELECT date_trunc('hour', timestamp), count(*) FROM {} GROUP BY 1"),
    ("events by day", "execution_events", "timestamp, type",
     "SELECT timestamp::date, type, count(*) FROM {} GROUP BY 1, 2"),
]


def constants(connection):
    """A task and a day from the middle of the history."""
    task, day = connection.execute(
        "SELECT task_id, date(timestamp) FROM task_logs"
        " WHERE id >= (SELECT max(id) / 2 FROM task_logs) LIMIT 1").fetchone()
    next_day = datetime.date.fromisoformat(day) + datetime.timedelta(days=1)
    return {"task": task, "day": day, "next_day": next_day}


def comparable(rows):
    return sorted([f"{value:.6f}" if isinstance(value, float) else str(value) for value in row]
                  for row in rows)


class Engine:
    """Times a query as the median of several runs, after one that warms the caches."""

    def __init__(self, name, fetch):
        self.name = name
        self.fetch = fetch
        self.seconds = {}

    def flaw(self, sql, expected):
        try:
            return None if comparable(self.fetch(sql)) == expected else "wrong answer"
        except psycopg.Error:
            return "error"

    def contestant(self, query, sql, note=None):
        def run(timer):
            self.fetch(sql)
            timer.seconds = statistics.median(self._time(sql) for _ in range(REPEATS))
            self.seconds.setdefault(query.name, []).append(timer.seconds)

        return Contestant(f"{self.name} ({note})" if note else self.name, run)

    def _time(self, sql):
        start = time.perf_counter()
        self.fetch(sql)
        return time.perf_counter() - start


def foreign_tables(db, wrapper, options):
    """With timestamptz for every time, whatever the wrapper's import chooses."""
    db.execute(f"CREATE EXTENSION IF NOT EXISTS {wrapper};"
               f" CREATE SERVER file FOREIGN DATA WRAPPER {wrapper} OPTIONS ({options});"
               " IMPORT FOREIGN SCHEMA main FROM SERVER file INTO public; SET timezone = 'UTC'")
    for table, column in db.rows(
            "SELECT table_name, column_name FROM information_schema.columns"
            " WHERE table_schema = 'public' AND data_type = 'timestamp without time zone'"):
        db.execute(f'ALTER FOREIGN TABLE {table} ALTER "{column}" TYPE timestamptz')
    return Engine(wrapper, db.rows)


@job()
def pushed_expressions(bench):
    """The same query twice. Behind OFFSET 0, PostgreSQL cannot push anything down."""
    db = bench.enter_context(bench.cluster().database())
    engine = foreign_tables(db, "pgsink", f"database '{bench.apiary().path}'")
    for name, table, columns, sql in EXPRESSIONS:
        pushed = sql.format(table)
        unpushed = sql.format(f"(SELECT {columns} FROM {table} OFFSET 0) t")
        assert not engine.flaw(pushed, comparable(engine.fetch(unpushed))), name
        peer = engine.contestant(Query(name, unpushed), unpushed, "not pushed down")
        peer.target = None if "every row" in name else 2
        bench.race(f"Query: {name}", [engine.contestant(Query(name, pushed), pushed)], [peer])


def summarize(bench, ours, theirs):
    pairs = [(statistics.median(ours[name]), statistics.median(theirs[name]))
             for name in theirs if name in ours]
    shares = [own / peer for own, peer in pairs if peer > SLOW_SECONDS]
    behind = [own - peer for own, peer in pairs if peer <= SLOW_SECONDS]
    if shares:
        bench.figures(
            "Foreign tables against sqlite_fdw",
            ("Over 5 ms: our share of its time, geom. mean", statistics.geometric_mean(shares),
             "", 0.5),
            ("Over 5 ms: our share of its time, at worst", max(shares), "", 1),
            ("The other queries: behind by at most", 1000 * max([0, *behind]), "ms", 1))


@job()
def queries(bench):
    path = bench.apiary().path
    cluster = bench.cluster()
    ours = foreign_tables(bench.enter_context(cluster.database()), "pgsink", f"database '{path}'")
    theirs = SqliteFdw.is_installed(cluster) and foreign_tables(
        bench.enter_context(cluster.database(extension=False)), "sqlite_fdw",
        f"database '{path}', force_readonly 'true'")
    connection = sqlite3.connect(f"file:{path}?mode=ro", uri=True)
    bench.callback(connection.close)
    connection.execute("PRAGMA case_sensitive_like = ON")
    alone = Engine("SQLite alone", lambda sql: connection.execute(sql).fetchall())

    values = constants(connection)
    for query in QUERIES:
        title = f"Query: {query.name}"
        sql = query.sql.format(**values)
        for_sqlite = (query.for_sqlite or query.sql).format(**values)
        expected = comparable(alone.fetch(for_sqlite))
        assert not ours.flaw(sql, expected), query.name
        peers = [alone.contestant(query, for_sqlite)]
        if not theirs:
            peers.append(Contestant("sqlite_fdw", None, installed=False))
        elif (flaw := theirs.flaw(sql, expected)) == "error":
            title += ", on which sqlite_fdw fails"
        else:
            peers.append(theirs.contestant(query, sql, flaw))
        bench.race(title, [ours.contestant(query, sql)], peers)
    if theirs:
        summarize(bench, ours.seconds, theirs.seconds)
