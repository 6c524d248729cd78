"""How large a workload's texts are."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Shape:
    """Sizes are mean characters. Counts are for each of a task's three steps."""

    tasks: int
    prompt: int
    output: int
    long_line: int  # one log line in seven
    line: int
    document: int  # descriptions, job payloads and workflow snapshots
    log_lines: int = 12
    events: int = 7
    service_lines: int = 6


WIDE = Shape(tasks=10_000, prompt=6000, output=2500, long_line=10_000, line=190, document=1500)
NARROW = Shape(tasks=30_000, prompt=150, output=60, long_line=120, line=50, document=100)
SMALL = Shape(tasks=6, prompt=6000, output=300, long_line=10_000, line=60, document=200,
              log_lines=3, events=2, service_lines=1)
SHAPES = {"wide": WIDE, "narrow": NARROW, "small": SMALL}


@functools.cache
def corpus():
    """Real source code, which compresses as the transcripts of coding agents do."""
    files = sorted(Path(os.__file__).parent.glob("*.py"))
    return "".join(file.read_text(encoding="utf-8", errors="replace") for file in files)
