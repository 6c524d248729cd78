"""Runs a server's SQL functions in the command's own engine, over libpq, and not in the server."""

import collections
import json
import subprocess
from types import SimpleNamespace

import psycopg

from harness.installation import BUILD
from harness.session import Message

FUNCTIONS = {"sync", "backfill", "verify", "migrate", "reload", "doctor", "cutover", "reports"}


def can_call(db, server, function):
    """The command has no part in a session's transaction, and runs only its own role's server."""
    is_idle = db.connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
    return function in FUNCTIONS and is_idle and db.rows(
        "SELECT FROM pg_foreign_server WHERE srvname = %s AND srvversion IS NULL"
        " AND pg_get_userbyid(srvowner) = session_user AND session_user = current_user", server)


def call(db, server, function, arguments):
    """Returns the records and the error, if any. Notices go to the session's list."""
    parameters = db.rows(
        "SELECT name, coalesce(mode, 'i') = 'i', type = 'bigint'::regtype FROM pg_proc,"
        " unnest(proargnames, proargmodes, coalesce(proallargtypes, proargtypes)) p (name, mode,"
        " type) WHERE proname = %s", f"pgsink_{function}")
    words = [_word(arguments.get(name)) for name, is_input, _ in parameters[1:] if is_input]
    columns = {name: int if is_number else str
               for name, is_input, is_number in parameters if not is_input}
    columns = columns or {"value": str if function == "reports" else int}
    record = collections.namedtuple("Record", columns)
    settings = db.value("SELECT string_agg(format('-c %s=%s', name, replace(setting, ' ', '\\ ')),"
                        " ' ') FROM pg_settings WHERE source = 'session'")
    dsn = psycopg.conninfo.make_conninfo(db.dsn, options=settings)
    output = subprocess.check_output(
        [BUILD / "direct_call", dsn, server, function, *words], encoding="utf-8", timeout=60)
    records = []
    for kind, *fields in map(json.loads, output.split("\n")[:-1]):
        if kind == "row":
            records.append(record(*(read(cell) if cell else None
                                    for read, cell in zip(columns.values(), fields))))
            continue
        sqlstate, message, detail, hint = fields
        said = Message(SimpleNamespace(
            severity_nonlocalized=kind, sqlstate=sqlstate, message_primary=message,
            message_detail=detail, message_hint=hint, context=""))
        if kind == "ERROR":
            return records, said
        db.notices.append(said)
    return records, None


def _word(value):
    if isinstance(value, list):
        return "".join("," + name for name in value)
    return "-" if value is None else "=" + {True: "t", False: "f"}.get(value, value)
