"""Runs each sql/NAME.sql under pg_regress, in its own database, against expected/NAME.out.

A script keeps its files in the folder $PG_ABS_BUILDDIR. Its output is left in results/.
"""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness.installation import REPOSITORY, pg_config, staged_bindir

SCRIPTS = sorted(path.stem for path in REPOSITORY.glob("expected/*.out"))


@pytest.mark.parametrize("script", SCRIPTS)
def test_script(cluster, folder, script):
    pg_regress = Path(pg_config("pgxs")).parents[1] / "test/regress/pg_regress"
    with cluster.database(extension=False) as db:
        run = subprocess.run(
            [pg_regress, "--use-existing", f"--bindir={staged_bindir()}", f"--host={cluster.host}",
             f"--port={cluster.port}", "--user=postgres", f"--dbname={db.dbname}",
             f"--inputdir={REPOSITORY}", f"--outputdir={folder}", script], cwd=folder)
    shutil.copytree(folder / "results", REPOSITORY / "results", dirs_exist_ok=True)
    assert run.returncode == 0, (folder / "regression.diffs").read_text()
