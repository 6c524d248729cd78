"""Each folder of src/ includes only the folders before it, as docs/architecture.md lists them."""

import re

from harness import REPOSITORY

LAYERS = ["base", "values", "plan", "rows", "sink", "source", "run", "store", "fdw", "api", "cli"]
# Neither of a pair may include the other.
SIBLINGS = [{"source/sqlite", "source/postgres"}, {"store/server", "store/remote"}]
SOURCES = REPOSITORY / "src"


def includes():
    for file in SOURCES.rglob("*.[ch]*"):
        for header in re.findall(r'^#include "(.*)"', file.read_text(), re.M):
            if (SOURCES / header).exists():
                yield file.relative_to(SOURCES).parts, tuple(header.split("/"))


def test_every_folder_is_a_layer():
    assert sorted(path.name for path in SOURCES.iterdir()) == sorted(LAYERS)


def test_dependencies_run_one_way():
    assert [(file, header) for file, header in includes()
            if LAYERS.index(header[0]) > LAYERS.index(file[0])
            or {"/".join(file[:2]), "/".join(header[:2])} in SIBLINGS] == []
