"""A private view of the PostgreSQL named by PG_CONFIG, with the built extension added."""

import atexit
import functools
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = REPOSITORY / os.environ.get("BUILD", "build")
IS_ROOT = os.geteuid() == 0
# PostgreSQL refuses to run as root.
SERVER_USER = "postgres" if IS_ROOT else None


@functools.cache
def pg_config(option):
    program = os.environ.get("PG_CONFIG", "pg_config")
    return subprocess.check_output([program, f"--{option}"], text=True).strip()


def as_user(name):
    """Arguments that make `subprocess` run a program as this OS user; None is the current one."""
    if name is None:
        return {}
    return {"user": name, "group": pwd.getpwnam(name).pw_gid, "extra_groups": []}


def shared_folder(owner=None):
    """A new temporary folder that the server's OS user can read. The caller removes it."""
    folder = Path(tempfile.mkdtemp(prefix="pgsink-"))
    folder.chmod(0o755)
    if owner:
        shutil.chown(folder, owner)
    return folder


@functools.cache
def staged_bindir():
    """PostgreSQL finds its files relative to its executable, so a copy of that sees our tree."""
    os.umask(0o022)
    root = shared_folder()
    atexit.register(shutil.rmtree, root, ignore_errors=True)

    bindir = _link_tree(root, Path(pg_config("bindir")), copy=("postgres", "initdb"))
    libraries = _link_tree(root, Path(pg_config("pkglibdir")))
    _link_tree(root, Path(pg_config("sharedir")), skip=("extension",))
    extensions = _link_tree(root, Path(pg_config("sharedir")) / "extension")
    if (Path(pg_config("bindir")).parent / "conda-meta").is_dir():
        _rewrite_paths(bindir / "postgres", root)

    for library in REPOSITORY.glob("pgsink.so"):
        shutil.copyfile(library, libraries / library.name)
    for file in [REPOSITORY / "pgsink.control", *REPOSITORY.glob("sql/pgsink--*.sql")]:
        shutil.copyfile(file, extensions / file.name)
    return bindir


def _link_tree(root, original, copy=(), skip=()):
    staged = root / original.relative_to("/")
    staged.mkdir(parents=True, exist_ok=True)
    for entry in original.iterdir():
        # An installed pgsink would hide a file that the build fails to provide.
        if entry.name in skip or entry.name.startswith("pgsink"):
            continue
        if entry.name in copy:
            shutil.copy(entry, staged)
        else:
            (staged / entry.name).symlink_to(entry)
    return staged


def _rewrite_paths(program, root):
    """conda's build has absolute paths, and leaves room after each to write in another."""
    image = program.read_bytes()
    for option in ("sharedir", "pkglibdir"):
        original = os.fsencode(pg_config(option)) + b"\0"
        staged = os.fsencode(root) + original
        image = image.replace(original.ljust(len(staged), b"\0"), staged)
    program.write_bytes(image)
