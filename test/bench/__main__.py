"""Runs pgsink and its peers side by side, on throwaway clusters with the same settings."""

import argparse
import importlib
import json
import os
import platform
import signal
import sys
import traceback
from pathlib import Path

from harness.installation import BUILD, pg_config

from .frame import JOBS, SETTINGS, Bench
from .report import as_chart, as_text


def parse_arguments():
    parser = argparse.ArgumentParser(prog="make bench BENCH='...'", description=__doc__)
    usual = [name for name, job in JOBS.items() if job.by_default]
    parser.add_argument("jobs", nargs="*", default=usual, help=f"of: {', '.join(JOBS)}")
    parser.add_argument("--workload", choices=["wide", "narrow"])
    parser.add_argument("--scale", type=float, default=1, help="multiplies sizes and durations")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", action="append", metavar="WORD",
                        help="only contestants whose name has this word; repeatable")
    parser.add_argument("--json", type=Path, default=BUILD / "bench.json")
    parser.add_argument("--chart", type=Path, default=BUILD / "bench.svg")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(unknown)}")
    return options


def main():
    for module in sorted(Path(__file__).parent.glob("job_*.py")):
        importlib.import_module(f".{module.stem}", __package__)
    options = parse_arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    results, failed = [], []

    def report(result):
        results.append(result)
        print(as_text(result), flush=True)
        options.json.write_text(json.dumps({
            "postgres": pg_config("version"), "cores": os.cpu_count(), "settings": SETTINGS,
            "machine": platform.machine(), "scale": options.scale, "results": results}, indent=1))
        options.chart.write_text(as_chart(results))

    for name in options.jobs:
        for shape in JOBS[name].workloads or [None]:
            if shape and options.workload not in (None, shape):
                continue
            try:
                with Bench(options, shape, report) as bench:
                    JOBS[name].run(bench)
            except Exception:  # the other jobs' figures are still worth having
                traceback.print_exc()
                failed.append(name)
    print(f"\nResults are in {options.json} and {options.chart}.")
    return f"Failed: {', '.join(failed)}" if failed else 0


sys.exit(main())
