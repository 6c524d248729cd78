"""Reads a SQLite file and works out each table's replica."""

import contextlib
import json
import sqlite3
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from .values import Refused, Text, column_type, convert

JSON_COLUMNS = {
    "agent_questions": "options",
    "approval_requests": "approvers delegates fields response_values outcomes",
    "approval_responses": "values_json",
    "ci_poll_checks": "detail",
    "dispatch_jobs": "payload required_labels required_capabilities",
    "execution_events": "metadata",
    "improvement_findings": "baseline_metrics",
    "improvement_runs": "scope",
    "internal_tasks": "input metadata",
    "step_runs": "structured_output publish_payload slow_tools",
    "task_checkpoints": "metadata",
    "task_executions": "slow_tools",
    "worker_registrations": "labels capabilities",
    "workflow_instance_snapshots": "workflow_json",
}
LEASE_TOKENS = {"dispatch_jobs": "lease_token", "dispatch_attempts": "claim_token"}
INSERT_ONLY = {"approval_responses", "ci_poll_checks", "execution_events", "service_logs",
               "task_checkpoints", "task_logs"}
FILTERS = {"eq": "{} = ?", "ne": "{} IS NOT ?", "lt": "{} < ?", "lte": "{} <= ?", "gt": "{} > ?",
           "gte": "{} >= ?", "like": "{} LIKE ?", "in": "{} IN (SELECT value FROM json_each(?))"}
ROWID = "pgsink_rowid"


@dataclass
class Table:
    name: str
    types: dict  # by replicated column
    key: list
    deletes: str
    filters: list
    rows: dict = field(default_factory=dict)  # by key: a dict of converted values
    repaired: int = 0
    refused: int = 0
    refused_keys: set = field(default_factory=set)  # the target may hold an older version

    def query(self, selection):
        """SQLite's statement and parameters for the rows that pass the filters."""
        tests = ["true", *(FILTERS[item["op"]].format(quoted(item["column"]))
                           for item in self.filters)]
        values = [json.dumps(item["value"]) if item["op"] == "in" else item["value"]
                  for item in self.filters]
        return f"SELECT {selection} FROM {quoted(self.name)} WHERE {' AND '.join(tests)}", values


def connect(path):
    """Read-only, and it neither creates nor removes a -wal file."""
    path = Path(path).resolve()
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    connection = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, isolation_level=None)
    return contextlib.closing(connection)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def describe_tables(connection, kind, config):
    """Yields each enabled table, without rows."""
    defaults = config.get("defaults", {})
    names = connection.execute(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'")
    for (name,) in names.fetchall():
        own = config.get("tables", {}).get(name, {})
        settings = {**defaults, **own}
        for merged in ("exclude_columns", "filters"):
            settings[merged] = defaults.get(merged, []) + own.get(merged, [])
        if settings.get("enabled", True):
            yield _describe(connection, name, kind == "apiary", settings)


def read_tables(path, kind, config):
    with connect(path) as connection:
        connection.execute("BEGIN")
        tables = list(describe_tables(connection, kind, config))
        connection.text_factory = Text
        for table in tables:
            _read_rows(connection, table)
    return tables


def _describe(connection, name, is_apiary, settings):
    columns = connection.execute(
        "SELECT name, type, pk FROM pragma_table_xinfo(?)", (name,)).fetchall()
    json_columns = settings.get("json_columns", [])
    excluded = settings["exclude_columns"]
    included = settings.get("include_columns")
    deletes = "mirror"
    if is_apiary:
        json_columns = json_columns + JSON_COLUMNS.get(name, "").split()
        excluded = excluded + ([] if included else [LEASE_TOKENS.get(name)])
        if name != "task_pull_requests":
            deletes = "keep" if name in INSERT_ONLY else "mark"
    types = {column: "jsonb" if column in json_columns else column_type(declared)
             for column, declared, _ in columns
             if column not in excluded and (not included or column in included)}
    key = [column for column, _, place in sorted(columns, key=lambda c: c[2]) if place]
    if not key:
        return Table(name, {ROWID: "bigint", **types}, [ROWID], "mirror", settings["filters"])
    return Table(name, types, key, settings.get("deletes", deletes), settings["filters"])


def _read_rows(connection, table):
    selected = ", ".join("_rowid_" if name == ROWID else quoted(name) for name in table.types)
    cursor = connection.execute(*table.query(selected))
    rows = [_convert_row(table, dict(zip(table.types, raw))) for raw in cursor]
    claims = Counter(key for key, _, _ in rows)
    for key, values, repaired in rows:
        if key is None or values is None or claims[key] > 1:
            table.refused += 1
            table.refused_keys.add(key)
        else:
            table.rows[key] = values
            table.repaired += repaired


def _convert_row(table, raw):
    """Key, values and whether any was repaired. An unusable key or set of values is None."""
    values, repaired = {}, set()
    for name, value in raw.items():
        with contextlib.suppress(Refused):
            values[name], was_repaired = convert(value, table.types[name])
            if was_repaired:
                repaired.add(name)
    key = tuple(values.get(name) for name in table.key)
    usable = None not in key and not repaired & set(table.key)
    return key if usable else None, values if len(values) == len(raw) else None, bool(repaired)
