"""Adds up JUnit reports. A report that is missing, because its runner died, is a failure."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcomes(report):
    if not report.exists():
        print(f"{report} was not written")
        yield "failed"
        return
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            yield "failed"
        else:
            yield "skipped" if "skipped" in tags else "passed"


if __name__ == "__main__":
    count = Counter(outcome for name in sys.argv[1:] for outcome in outcomes(Path(name)))
    skipped = f", {count['skipped']} skipped" if count["skipped"] else ""
    print(f"{count['passed']} passed, {count['failed']} failed{skipped}")
    sys.exit(1 if count["failed"] else 0)
