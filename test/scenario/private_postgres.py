"""A view of PostgreSQL in which a test installs pgsink itself."""

from pathlib import Path

import harness.cluster
from harness import installation


def private_postgres(tmp_path, monkeypatch):
    """Clusters start from it until the test ends. Returns the folder that stands for /."""
    with monkeypatch.context() as patch:
        # The harness then adds only this empty control file.
        patch.setattr(installation, "REPOSITORY", tmp_path)
        (tmp_path / "pgsink.control").touch()
        bindir = installation.staged_bindir.__wrapped__()
    monkeypatch.setattr(harness.cluster, "staged_bindir", lambda: bindir)
    return Path(str(bindir).removesuffix(installation.pg_config("bindir")))
