"""pgsink reads a source in any state, with read permission alone, and leaves no trace on it."""

import contextlib
import os
import shutil
import sqlite3
import subprocess

import psutil
import pytest

from harness.installation import IS_ROOT, SERVER_USER
from replica import Replica
from workload import LiveWriter

needs_root = pytest.mark.skipif(not IS_ROOT, reason="it takes root to act as two OS users")


def files_in(folder):
    return {path.name: (path.stat().st_size, path.stat().st_mtime_ns) for path in folder.iterdir()}


def leave(apiary, state):
    """Leaves the source as a running, stopped or killed Apiary does."""
    if state != "running":
        apiary.stop()
    if state.startswith("killed"):
        LiveWriter(apiary.path, rate=1000).kill()
        assert os.path.getsize(f"{apiary.path}-wal") > 0


@pytest.mark.parametrize("folder_mode", [0o555, 0o777], ids=["read-only", "writable"])
@pytest.mark.parametrize("state", ["running", "stopped", "killed"])
def test_no_file_is_created_or_changed(replica, apiary, folder, state, folder_mode):
    leave(apiary, state)
    for path in folder.iterdir():
        path.chmod(folder_mode & 0o666)
    folder.chmod(folder_mode)
    before = files_in(folder), folder.stat().st_mtime_ns
    replica.records("doctor")
    replica.sync()
    replica.sync(quick=True)
    assert replica.verify() == {}
    assert (files_in(folder), folder.stat().st_mtime_ns) == before
    folder.chmod(0o755)
    replica.check()


def test_a_wal_without_its_shm_is_read(replica, apiary, folder):
    leave(apiary, "killed")
    os.unlink(f"{apiary.path}-shm")
    folder.chmod(0o777)
    replica.sync()
    assert sorted(files_in(folder)) == ["apiary.db", "apiary.db-wal"]
    replica.check()


def test_doctor_warns_of_a_wal_without_a_writer(replica, apiary):
    leave(apiary, "killed")
    assert any("-wal" in row.message for row in replica.findings("warning"))


def test_uncommitted_rows_are_not_read(loaded, apiary, step):
    apiary.log(step.run)
    with apiary.transaction():
        apiary.log(step.run)
        assert loaded.sync() == 1


@pytest.mark.parametrize("ending", ["commit", "open transaction", "error"])
def test_nothing_is_held_between_statements(loaded, apiary, db, folder, step, ending):
    apiary.log(step.run)
    if ending == "open transaction":
        db.execute("BEGIN")
    if ending == "error":
        loaded.add_trigger("task_logs", "RAISE 'no'")
        loaded.error()
    else:
        loaded.sync()
    apiary.stop()
    assert list(files_in(folder)) == ["apiary.db"]
    backend = psutil.Process(db.pid)
    assert backend.num_threads() == 1
    with contextlib.suppress(psutil.AccessDenied):
        assert not [file for file in backend.open_files() if str(folder) in file.path]


def test_a_pass_that_waits_for_the_target_does_not_hold_back_a_checkpoint(loaded, apiary, db):
    apiary.run_task()
    waiting = db.another()
    db.execute("BEGIN; LOCK apiary.task_logs")
    result = waiting.start(*loaded.statement("sync"))
    db.wait_until_blocked(waiting)
    apiary.run_task()
    apiary.execute("PRAGMA busy_timeout = 0")
    assert apiary.rows("PRAGMA wal_checkpoint(TRUNCATE)") == [(0, 0, 0)]
    db.execute("COMMIT")
    result.result()


def test_a_writer_that_starts_during_a_pass_on_a_stopped_source(loaded, apiary, db):
    apiary.set_agent_status()
    apiary.history(30)
    apiary.stop()
    with loaded.pass_held_at("agents") as (_, result):
        apiary.start()
        apiary.scrub_prompts()
        apiary.vacuum()
        apiary.execute("PRAGMA wal_checkpoint(PASSIVE)")
        apiary.stop()
    result.result()
    scrubbed = [loaded.count(table, "input_prompt IS NULL")
                for table in ("step_runs", "task_executions")]
    assert scrubbed in ([0, 0], [loaded.count("step_runs")] * 2)
    loaded.converge()


@needs_root
def test_another_users_writer_that_starts_and_stops_is_never_disturbed(db, folder):
    shutil.chown(folder, "nobody")
    folder.chmod(0o777)
    path = folder / "apiary.db"
    replica = Replica(db, path)
    with LiveWriter(path, rate=2000, tasks=3, mix="restarts", user="nobody") as writer:
        for number in range(60):
            replica.sync(quick=number % 4 > 0)
    assert writer.commits > 10
    assert {file.owner() for file in folder.iterdir()} == {"nobody"}
    replica.converge()


@needs_root
@pytest.mark.parametrize("closed", ["folder", "files", "both"])
@pytest.mark.server_store("the command runs as the owner of the file")
def test_the_hint_is_the_command_that_grants_access(replica, apiary, folder, closed):
    if closed != "files":
        folder.chmod(0o700)
    if closed != "folder":
        for path in folder.iterdir():
            path.chmod(0o600)
    assert replica.error().sqlstate == "42501"
    (finding,) = replica.findings("error")
    assert SERVER_USER in finding.hint
    subprocess.run(finding.hint, shell=True, check=True)
    # What lies behind a closed folder shows only once that is open.
    if closed == "both":
        for finding in replica.findings("error"):
            subprocess.run(finding.hint, shell=True, check=True)
    replica.converge()
    apiary.restart()
    apiary.run_task()
    replica.converge()


def test_a_path_with_awkward_characters_and_a_link(db, apiary, folder):
    link = folder / "it's 100% a?b#c é.db"
    link.symlink_to(apiary.path)
    Replica(db, link).converge()
    apiary.stop()
    link.unlink()
    Replica(db, apiary.path.rename(link), "moved").converge()


@pytest.mark.server_store("it cancels the backend")
def test_a_locked_file_fails_the_pass_and_can_be_cancelled(loaded, apiary, db):
    apiary.stop()
    with contextlib.closing(sqlite3.connect(apiary.path)) as holder:
        holder.executescript("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE")
        db.execute("SET statement_timeout = '200ms'")
        assert loaded.error().sqlstate == "57014"
        db.execute("RESET statement_timeout")
        assert loaded.error().sqlstate == "55P03"
    assert loaded.converge() == 0


def cut_in_half(content):
    return content[:len(content) // 2]


def scramble_page_headers(content):
    pages = [content[start:start + 4096] for start in range(0, len(content), 4096)]
    return b"".join(pages[:30] + [b"\xff" * 16 + page[16:] for page in pages[30:]])


@pytest.mark.parametrize("damage", [
    cut_in_half, scramble_page_headers, lambda content: b"?" * 100 + content[100:],
    lambda content: b""], ids=["truncated", "corrupt", "no header", "empty"])
def test_a_damaged_file_fails_the_pass_and_harms_nothing(loaded, apiary, damage):
    apiary.stop()
    intact = apiary.path.read_bytes()
    apiary.path.write_bytes(damage(intact))
    with loaded.rewrites(0):
        error = loaded.error()
        assert error.hint and error.sqlstate != "XX000"
        loaded.records("doctor")
        apiary.path.write_bytes(intact)
        assert loaded.converge() == 0


def test_a_file_truncated_during_a_pass_does_not_crash_the_server(replica, apiary):
    apiary.history(60).stop()
    intact = apiary.path.read_bytes()
    replica.migrate()
    with replica.pass_held_at("agents") as (_, result):
        os.truncate(apiary.path, 8192)
    result.exception()
    apiary.path.write_bytes(intact)
    replica.converge()
