"""Apiary's schema in each version. `upgraded` is an old file that the newest build has opened."""

import contextlib
import re
import sqlite3
from pathlib import Path

STEPS = ["0.13", "0.17", "upgraded"]
VERSIONS = [*STEPS, "newest"]
SCRIPTS = {step: Path(__file__).with_name(f"schema-{step}.sql").read_text() for step in STEPS}


def creation_script(version):
    if version == "newest":
        return _as_created_afresh(creation_script("upgraded"))
    return "".join(SCRIPTS[step] for step in STEPS[:STEPS.index(version) + 1])


def upgrade_script(old, new):
    return "".join(SCRIPTS[step] for step in STEPS[STEPS.index(old) + 1:STEPS.index(new) + 1])


def _as_created_afresh(script):
    """In a new file the reason columns follow `state`, and a task starts as 'queued'."""
    with contextlib.closing(sqlite3.connect(":memory:")) as scratch:
        scratch.executescript(script)
        statements = scratch.execute(
            "SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'").fetchall()
    reason = re.compile(r", \w+ed_reason TEXT")
    return "".join(
        re.sub(r"\bstate TEXT[^,]*", r"\g<0>" + "".join(reason.findall(sql)), reason.sub("", sql))
        .replace("'registered'", "'queued'") + ";\n" for (sql,) in statements)
