"""The main job runs from what each kind of package installs, with no help from the checkout."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from harness import REPOSITORY, installation
from oracle import Oracle
from private_postgres import private_postgres

META = json.loads((REPOSITORY / "META.json").read_text())
IS_DEBIANS = installation.pg_config("bindir").startswith("/usr/lib/postgresql/")


def run(*command, cwd=REPOSITORY):
    return subprocess.check_output(command, cwd=cwd, text=True)


def from_checkout(root, work):
    run("make", "-s", "install", f"DESTDIR={root}")


def dpkg_install(root, *packages):
    """Runs the packages' scripts too. The libraries that they depend on are the machine's."""
    (root / "var/lib/dpkg").mkdir(parents=True, exist_ok=True)
    run("env", f"PATH={os.environ['PATH']}:/usr/sbin:/sbin", "dpkg", f"--root={root}",
        f"--log={root}.log", "--force-script-chrootless,depends,not-root", "--install", *packages)


def package_of_release_1_0(work, name):
    """It has that release's layout and scripts, with a stand-in for the command."""
    tree = work / "old"
    command = f"{installation.pg_config('bindir')}/pgsink"
    files = {
        "DEBIAN/control": f"Package: {name}\nVersion: 1.0.0\nArchitecture: all\n"
                          "Maintainer: nobody\nDescription: old\n",
        "DEBIAN/postinst":
            f"#!/bin/sh\nupdate-alternatives --install /usr/bin/pgsink pgsink {command} 15\n",
        command[1:]: "#!/bin/sh\n",
        "usr/bin/another": ""}
    for path, text in files.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_text(text)
        (tree / path).chmod(0o755)
    run("dpkg-deb", "--build", tree, work / "old.deb")
    return work / "old.deb"


def from_deb(root, work):
    run("make", "-s", "deb", f"PACKAGE_DIR={work}")
    (command,) = work.glob(f"pgsink_{META['version']}_*.deb")
    (extension,) = work.glob(f"postgresql-*-pgsink_{META['version']}_*.deb")
    depends = run("dpkg-deb", "--field", command, "Depends")
    assert "libsqlite3" in depends and "libpq5" in depends and "postgresql" not in depends
    depends = run("dpkg-deb", "--field", extension, "Depends")
    assert all(name in depends for name in ("postgresql-", "pgsink (>=", "libsqlite3", "libpq5"))

    dpkg_install(root, package_of_release_1_0(work, extension.name.split("_")[0]))
    assert (root / "usr/bin/pgsink").is_symlink()
    dpkg_install(root, command, extension)
    assert not (root / "usr/bin/pgsink").is_symlink()
    assert not list(root.glob("**/alternatives/pgsink"))
    assert "/usr/bin/pgsink sync" in (root / "lib/systemd/system/pgsink@.service").read_text()


def build_and_install(tree, root):
    run("make", "-s", f"-j{os.cpu_count()}", "install", f"DESTDIR={root}", cwd=tree)
    shutil.rmtree(tree)


def make_archive(work):
    run("make", "-s", "dist", f"PACKAGE_DIR={work}")
    return zipfile.ZipFile(work / f"pgsink-{META['version']}.zip")


def from_archive(root, work):
    make_archive(work).extractall(work)
    build_and_install(work / f"pgsink-{META['version']}", root)


def from_clone(root, work):
    run("git", "clone", "--quiet", REPOSITORY, work / "clone")
    build_and_install(work / "clone", root)


WAYS = [from_checkout]
if IS_DEBIANS:
    WAYS += [from_deb]
if os.environ.get("PGSINK_BUILD_AFRESH"):
    WAYS += [from_archive, from_clone]


@pytest.mark.parametrize("install", WAYS)
def test_the_main_job_runs_once_installed(install, apiary, new_cluster, tmp_path, monkeypatch):
    installed = tmp_path / "installed"
    install(installed, tmp_path)

    root = private_postgres(tmp_path, monkeypatch)
    shutil.copytree(installed, root, dirs_exist_ok=True)
    root.chmod(0o755)
    (command,) = root.glob("**/bin/pgsink")

    with new_cluster().database() as db:
        version = db.value("SELECT extversion FROM pg_extension WHERE extname = 'pgsink'")
        assert META["version"].startswith(f"{version}.")
        db.create_server("apiary", database=apiary.path)
        assert db.value("SELECT pgsink_sync('apiary')") > 0
        Oracle(db, "apiary", database=apiary.path).check()

        (tmp_path / "pgsink.yaml").write_text(json.dumps({
            "source": {"dsn": str(apiary.path), "instance": "b"}, "target": {"dsn": db.dsn}}))
        run(command, "sync", "--once", cwd=tmp_path)
        Oracle(db, "apiary", database=apiary.path, instance="b").check()


def test_meta_json_has_what_pgxn_requires():
    assert META.keys() >= {"name", "version", "abstract", "maintainer", "license", "provides"}
    assert META["meta-spec"]["version"] == "1.0.0"
    assert re.fullmatch(r"\d+\.\d+\.\d+", META["version"])
    extension = META["provides"]["pgsink"]
    version = re.search("default_version = '(.*)'", (REPOSITORY / "pgsink.control").read_text())[1]
    assert extension["version"] == META["version"] and META["version"].startswith(f"{version}.")
    assert list(REPOSITORY.glob(f"sql/pgsink--*--{version}.sql"))
    assert (REPOSITORY / extension["file"]).exists()


@pytest.mark.skipif(not (REPOSITORY / ".git").exists(), reason="the archive is made from git")
def test_the_archive_holds_the_sources_in_one_folder(tmp_path):
    names = [Path(name) for name in make_archive(tmp_path).namelist()]
    assert {name.parts[0] for name in names} == {f"pgsink-{META['version']}"}
    top = {name.parts[1] for name in names if len(name.parts) > 1}
    assert top >= {"META.json", "Makefile", "LICENSE", "pgsink.control", "sql", "src"}
    assert "build" not in top
