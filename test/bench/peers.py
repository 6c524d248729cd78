"""Other ways to get a SQLite file into PostgreSQL, each used as well as we know how."""

import shutil
import subprocess
from dataclasses import replace

from harness.installation import BUILD

# Apiary also writes plain text to these, though the Go tool's catalog calls them JSON.
NOT_ALWAYS_JSON = {"publish_payload", "detail", "baseline_metrics"}


def load_tables(db, layout, fill, key_first=False):
    """Creates and fills every table in one transaction, with lz4."""
    db.execute("BEGIN; SET LOCAL default_toast_compression = lz4; CREATE SCHEMA apiary")
    for table in layout:
        db.execute(table.create(with_key=key_first))
        db.execute(fill(table))
        if not key_first:
            db.execute(table.add_key())
        for index in table.indexes:
            db.execute(index)
    db.execute("COMMIT")


class CopyBinary:
    """The server reads rows that are already converted, from files in the page cache."""

    def __init__(self, loaded_db, layout):
        self._folder = loaded_db.cluster.folder
        self._layout = layout
        for table in layout:
            loaded_db.execute(self._statement(table, "TO"))

    def _statement(self, table, direction):
        return f"COPY apiary.{table.name} {direction} '{self._folder}/{table.name}' (FORMAT binary)"

    def load(self, db, key_first):
        load_tables(db, self._layout, lambda table: self._statement(table, "FROM"), key_first)


class SqliteFdw:
    @staticmethod
    def is_installed(cluster):
        with cluster.connect() as db:
            return bool(db.rows("SELECT 1 FROM pg_available_extensions WHERE name = 'sqlite_fdw'"))

    def __init__(self, db, path, layout):
        self._db = db
        self._layout = layout
        db.execute("CREATE EXTENSION sqlite_fdw; CREATE SCHEMA peer")
        db.execute("CREATE SERVER peer FOREIGN DATA WRAPPER sqlite_fdw"
                   " OPTIONS (database %s, force_readonly 'true')", str(path))
        for table in layout:
            columns = ", ".join(f'"{name}" {"text" if kind == "jsonb" else kind}'
                                for name, kind in table.source_types.items())
            db.execute(f"CREATE FOREIGN TABLE peer.{table.name} (rowid bigint, {columns})"
                       " SERVER peer")

    def load(self):
        load_tables(self._db, self._layout, self._insert)

    def add_rows_after(self, rowids):
        """It is told where each table's new rows start, and looks at no others."""
        self._db.execute("SET default_toast_compression = lz4;" + ";".join(
            f"{self._insert(table)} WHERE rowid > {rowids[table.name]} {table.on_conflict_update()}"
            for table in self._layout))

    @staticmethod
    def _insert(table):
        def converted(name, kind):
            if name in NOT_ALWAYS_JSON:
                return (f"CASE left({name}, 1) WHEN '{{' THEN {name}::jsonb WHEN '' THEN NULL"
                        f" ELSE to_jsonb({name}) END")
            return f'"{name}"::{kind}'

        values = ", ".join(converted(*column) for column in table.source_types.items())
        instance = "'apiary', " if "apiary_instance" in table.types else ""
        return f"INSERT INTO apiary.{table.name} SELECT {instance}{values} FROM peer.{table.name}"


class Pgloader:
    """With its own types, and like the others with primary keys but no further index."""

    installed = shutil.which("pgloader") is not None

    @staticmethod
    def run(db, path, folder, options, schema="public"):
        commands = folder / "pgloader.load"
        commands.write_text(
            f"LOAD DATABASE FROM sqlite://{path}"
            f" INTO postgresql://postgres@127.0.0.1:{db.cluster.port}/{db.dbname}"
            f" WITH create tables, {options}, prefetch rows = 10000 SET search_path TO '{schema}';")
        # Its default heap of 1 GB does not hold the rows that it reads ahead.
        subprocess.run(["pgloader", "--dynamic-space-size", "8000", "--quiet", "--root-dir", folder,
                        commands], check=True, stdout=subprocess.DEVNULL)

    @staticmethod
    def load(db, path, layout, folder):
        db.execute("CREATE SCHEMA apiary")
        Pgloader.run(db, path, folder, "create no indexes, no foreign keys, reset no sequences",
                     "apiary")
        for table in layout:
            db.execute(table.add_key().replace("apiary_instance, ", ""))


class GoMethod:
    """Runs go_method.cpp, with the Go tool's catalog."""

    # Table: class, cursor, and for open rows the test that they are settled.
    CATALOG = {
        **dict.fromkeys(["execution_events", "task_logs", "service_logs", "ci_poll_checks",
                         "task_checkpoints", "approval_responses"], ("append_only", "id", "")),
        **dict.fromkeys(["source_bindings", "improvement_runs"], ("append_only", "created_at", "")),
        **dict.fromkeys(["tasks", "internal_tasks", "workflow_instances", "dispatch_jobs", "agents",
                         "worker_registrations"], ("mutable", "updated_at", "")),
        "task_executions": ("open_row", "id", "status IN ('success', 'failed')"),
        "step_runs": ("open_row", "finished_at", "state IN ('done', 'failed', 'skipped')"),
        "dispatch_attempts": ("open_row", "finished_at", "state <> 'active'"),
        "approval_requests": ("open_row", "created_at", "status NOT IN ('pending', 'escalated')"),
        "task_pull_requests": ("open_row", "created_at", "pr_state IN ('merged', 'closed')"),
    }

    def __init__(self, db, path, layout):
        """Text columns spare it the row-by-row retries that it makes for text that is no JSON."""
        self._command = [BUILD / "test/bench/go_method", path, db.dsn]
        db.execute("CREATE SCHEMA apiary; CREATE TABLE apiary.apiary_sync_state (table_name text"
                   " PRIMARY KEY, cursor_value text, updated_at timestamptz DEFAULT now())")
        for table in layout:
            loose = dict.fromkeys(NOT_ALWAYS_JSON & table.types.keys(), "text")
            db.execute(replace(table, types={**table.types, **loose}).create(with_key=True))
            self._command += [
                table.name, ", ".join(f'"{name}"' for name in table.source_types),
                table.on_conflict_update(), *self.CATALOG.get(table.name, ("snapshot", "", ""))]

    def run_pass(self, timer=None):
        """The time leaves out starting and connecting, which a running tool does once."""
        seconds = float(subprocess.check_output(self._command))
        if timer:
            timer.seconds = seconds
