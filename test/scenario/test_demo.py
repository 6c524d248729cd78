"""What `make demo` runs."""

import subprocess
import sys

import pytest

from harness import REPOSITORY
from harness.installation import IS_ROOT


def demo(*arguments):
    return subprocess.run([sys.executable, REPOSITORY / "test/demo.py", *arguments], text=True,
                          capture_output=True)


def test_it_reports_costs_of_a_generated_database():
    run = demo()
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("rows changed") == 2 and "opus" in run.stdout


def test_it_only_reads_the_users_own_file(apiary, folder):
    apiary.stop()
    folder.chmod(0o777)
    before = apiary.path.read_bytes()
    assert "opus" in demo(apiary.path).stdout
    assert list(folder.iterdir()) == [apiary.path] and apiary.path.read_bytes() == before


@pytest.mark.skipif(not IS_ROOT, reason="otherwise the server runs as the file's owner")
def test_it_says_how_to_open_a_closed_folder(apiary, folder):
    folder.chmod(0o700)
    run = demo(apiary.path)
    assert run.returncode == 1 and "setfacl" in run.stderr


def test_it_names_a_file_that_is_not_there(folder):
    run = demo(folder / "absent.db")
    assert run.returncode == 1 and "absent.db" in run.stderr and "Traceback" not in run.stderr
