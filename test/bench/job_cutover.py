"""Leaving SQLite: the rows, then NOT NULL, defaults, sequences, indexes and foreign keys."""

import contextlib
import sqlite3

from .frame import Contestant, job
from .peers import Pgloader

CUTOVER = "SELECT count(*) FROM pgsink_cutover('app')"
PLAIN_INDEXES = """SELECT count(*) FROM sqlite_schema t, pragma_index_list(t.name) i
                   WHERE t.type = 'table' AND origin <> 'pk' AND NOT partial"""


@job()
def cutover(bench):
    path = bench.apiary().path
    cluster = bench.cluster(tcp=Pgloader.installed)
    with contextlib.closing(sqlite3.connect(path)) as file:
        (indexes,) = file.execute(PLAIN_INDEXES).fetchone()
        rows = {name: file.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name, in
                file.execute("SELECT name FROM sqlite_schema WHERE type = 'table'"
                             " AND name NOT LIKE 'sqlite_%'").fetchall()}

    @contextlib.contextmanager
    def checked_database():
        with cluster.database() as db:
            db.create_server("app", kind="sqlite", database=path, schema="public")
            db.execute("CHECKPOINT")
            yield db
            assert {name: db.value(f"SELECT count(*) FROM {name}") for name in rows} == rows
            assert db.value("SELECT count(*) FROM pg_index WHERE NOT indisprimary AND indrelid IN"
                            " (SELECT relid FROM pg_stat_user_tables)") >= indexes

    def load_and_cut_over(timer):
        with checked_database() as db, timer.watch(db.pid):
            db.execute(CUTOVER)

    def downtime(timer):
        with checked_database() as db:
            db.execute("SELECT pgsink_sync('app'); CHECKPOINT")
            with timer.watch(db.pid):
                db.execute(CUTOVER)

    def pgloader(timer):
        with checked_database() as db, timer:
            Pgloader.run(db, path, bench.folder, "create indexes, foreign keys, reset sequences")

    bench.race("Load and cutover",
               [Contestant("pgsink", load_and_cut_over),
                Contestant("the cutover alone, after following", downtime)],
               [Contestant("pgloader", pgloader, 5, Pgloader.installed)])
