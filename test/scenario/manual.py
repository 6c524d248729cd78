"""The examples that the manual prints."""

import re

from harness import REPOSITORY


def examples(page, apiary=None, language="sql"):
    """A page's code blocks. With `apiary`, they name its file."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", (REPOSITORY / page).read_text(), re.S | re.M)
    found = [block.replace("/srv/app/.apiary/apiary.db", str(apiary.path)) if apiary else block
             for marked, block in blocks if marked == language]
    assert found
    return found


def example(page, containing):
    (block,) = [block for block in examples(page) if containing in block]
    return block
