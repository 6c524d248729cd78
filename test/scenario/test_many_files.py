"""The option `databases`: every matching file is an instance in one set of tables."""

import contextlib
import os
import shutil
import sqlite3

import psutil
import psycopg
import pytest

from command import Command
from following import follow, status, wait_for_state, workers
from harness import wait_until
from harness.installation import IS_ROOT
from manual import examples
from owner import Owner
from replica import Replica
from workload import Apiary

SCHEMA = "PRAGMA journal_mode = WAL; CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT);"


class Tenants(Replica):
    """The server `shop`, on the files that match a pattern in the folder."""

    def __init__(self, db, folder, pattern="*.db", kind="sqlite", **options):
        self.db, self.name, self.folder = db, "shop", folder
        db.create_server("shop", databases=f"{folder}/{pattern}", kind=kind, **options)

    def write(self, file, script):
        with contextlib.closing(sqlite3.connect(self.folder / file)) as connection:
            connection.executescript(f"PRAGMA synchronous = OFF; {script}")

    def add(self, *files):
        for file in files:
            (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
            self.write(file, f"{SCHEMA} INSERT INTO orders VALUES (1, 'first')")

    def orders(self):
        if not self.db.value("SELECT to_regclass('shop.orders')"):
            return {}
        return dict(self.db.rows("SELECT pgsink_instance, string_agg(item, ',' ORDER BY id)"
                                 " FROM shop.orders GROUP BY 1"))

    def states(self):
        return dict(self.db.rows("SELECT instance, state FROM pgsink_files"))

    def warnings(self, **arguments):
        self.db.notices.clear()
        self.sync(**arguments)
        return [notice.message for notice in self.db.notices]

    def settle(self):
        """Makes passes until none of them reads a file, whose times must first be old enough."""
        process = psutil.Process(self.db.pid)

        def reads_nothing():
            before = process.io_counters().read_chars
            self.sync()
            return process.io_counters().read_chars - before < 100

        wait_until(reads_nothing)


@pytest.fixture
def shop(db, folder):
    tenants = Tenants(db, folder)
    tenants.add("acme.db", "bolt.db")
    return tenants


@pytest.mark.both_stores
def test_each_file_is_an_instance(shop):
    assert shop.sync() == 2
    shop.write("bolt.db", "INSERT INTO orders VALUES (2, 'second')")
    shop.add("cog.db")
    assert shop.sync() == 2
    assert shop.orders() == {"acme": "first", "bolt": "first,second", "cog": "first"}
    assert shop.states() == dict.fromkeys(["acme", "bolt", "cog"], "current")
    assert shop.verify() == {}
    assert shop.db.rows("SELECT table_name, rows_total FROM pgsink_table_status") == [("orders", 4)]


@pytest.mark.parametrize("pattern, files, options, instances", [
    ("*/*/.app/data.db", ["ann/shop/.app/data.db"], {}, ["ann/shop"]),
    ("t[0-9][0-9]-*.db", ["t07-a-b.db", "tx7-a.db"], {"instance": "eu"}, ["eu/07/a-b"]),
    ("*-*", ["a-b-c", "a-b/c", "a.b-c"], {}, ["a/b-c", "a.b/c"]),
    ("app*.db", ["app.db", "appapp.db.db"], {}, ["/app.db", "app.db"]),
    ("*.db", ["it's; a {b}.db", "caf\udce9.db", "caf\udce8.db"], {},
     ["it's; a {b}", "caf\ufffd/\\x636166e9", "caf\ufffd/\\x636166e8"])])
def test_an_instance_is_named_by_what_the_wildcards_matched(db, folder, pattern, files, options,
                                                            instances):
    tenants = Tenants(db, folder, pattern, **options)
    tenants.add(*files)
    tenants.sync()
    assert sorted(tenants.orders()) == sorted(instances)


def test_side_files_other_files_and_links_are_passed_over(db, folder):
    tenants = Tenants(db, folder, "in/*")
    tenants.add("in/real", "out/secret")
    (folder / "in/notes").write_text("no database")
    (folder / "in/empty").touch()
    (folder / "in/folder").mkdir()
    os.mkfifo(folder / "in/pipe")
    (folder / "in/outside").symlink_to(folder / "out/secret")
    (folder / "in/twin").symlink_to(folder / "in/real")
    with Owner(folder / "in/real") as owner:
        owner.run("INSERT INTO orders VALUES (2, 'second')")
        assert tenants.warnings() == []
    assert (tenants.orders(), tenants.states()) == ({"real": "first,second"}, {"real": "current"})
    assert sum("symbolic link" in row.message for row in tenants.findings("warning")) == 2


def test_a_link_in_place_of_a_file_or_its_wal_is_not_followed(db, folder):
    tenants = Tenants(db, folder, "in/*/data.db")
    tenants.add("in/a/data.db", "in/b/data.db", "out/data.db")
    tenants.sync()
    with Owner(folder / "out/data.db") as owner:
        owner.run("UPDATE orders SET item = 'secret'")
        shutil.rmtree(folder / "in/a")
        (folder / "in/a").symlink_to(folder / "out")
        (folder / "in/b/data.db-wal").symlink_to(folder / "out/data.db-wal")
        tenants.sync()
    assert tenants.orders() == {"a": "first", "b": "first"}
    assert tenants.states() == {"a": "gone", "b": "failing"}


def test_a_pass_with_nothing_changed_reads_no_file_but_notices_the_target(shop, db):
    (shop.folder / "notes.db").write_text("no database" * 100)
    shop.settle()
    db.execute("TRUNCATE shop.orders")
    assert shop.sync() == 2
    shop.settle()
    db.execute("DELETE FROM shop.orders")
    assert shop.sync() == 2
    shop.settle()
    db.alter_server("shop", config={"defaults": {"extra_fields": {"region": "eu"}}})
    assert shop.sync() == 2


def corrupt(path):
    path.write_bytes(path.read_bytes()[:4096] + b"\xff" * 4096)


@pytest.mark.both_stores
@pytest.mark.parametrize("damage", [corrupt, lambda path: path.write_bytes(b"garbage" * 1000)],
                         ids=["corrupt", "overwritten"])
def test_a_files_trouble_is_its_own(shop, db, damage):
    shop.sync()
    sound = (shop.folder / "acme.db").read_bytes()
    damage(shop.folder / "acme.db")
    shop.write("bolt.db", "INSERT INTO orders VALUES (2, 'second')")
    assert shop.sync() == 1
    assert shop.states() == {"acme": "failing", "bolt": "current"}
    assert status(shop).state == "retrying" and "acme" in status(shop).last_error
    assert status(shop).last_error_at
    metrics = db.value("SELECT pgsink_metrics()")
    assert 'pgsink_up{instance="shop"} 0' in metrics
    assert 'pgsink_files{instance="shop",state="failing"} 1' in metrics
    assert db.column("SELECT instance FROM pgsink_history WHERE error IS NOT NULL") == ["acme"]

    (shop.folder / "acme.db").write_bytes(sound)
    assert shop.sync() == 0
    assert status(shop).state == "idle"


@pytest.mark.skipif(not IS_ROOT, reason="it takes root to act as two OS users")
@pytest.mark.server_store("the command runs as the owner of the file")
def test_an_unreadable_file_warns_and_names_the_remedy(shop):
    (shop.folder / "acme.db").chmod(0o600)
    (warning,) = shop.warnings()
    assert "acme" in warning and "permission denied" in warning
    assert shop.orders() == {"bolt": "first"}


def test_a_locked_file_holds_up_no_other(shop):
    follow(shop)
    with Owner(shop.folder / "acme.db", "PRAGMA journal_mode = DELETE") as owner:
        owner.run("BEGIN EXCLUSIVE; INSERT INTO orders VALUES (2, 'late')")
        shop.write("bolt.db", "INSERT INTO orders VALUES (2, 'second')")
        wait_until(lambda: shop.orders()["bolt"] == "first,second")
        assert shop.states()["acme"] == "current"
        wait_until(lambda: shop.states()["acme"] == "failing")
        owner.run("COMMIT")
        wait_until(lambda: shop.orders()["acme"] == "first,late")
    wait_for_state(shop, "following")


def test_a_file_that_is_gone_keeps_its_rows_and_resumes(shop):
    shop.sync()
    (shop.folder / "acme.db").rename(shop.folder / "away")
    assert shop.warnings() == []
    assert (shop.states()["acme"], status(shop).state) == ("gone", "idle")
    shop.write("away", "INSERT INTO orders VALUES (2, 'second')")
    (shop.folder / "away").rename(shop.folder / "acme.db")
    assert shop.sync() == 1
    assert (shop.states()["acme"], shop.orders()["acme"]) == ("current", "first,second")


def test_no_match_is_an_error_for_a_call_and_a_wait_for_a_follower(db, folder):
    tenants = Tenants(db, folder, "later/*/x.db")
    assert "matches no SQLite file" in tenants.error().message
    tenants.call("follow")
    wait_until(lambda: status(tenants).passes_total)
    assert "matches no" in status(tenants).last_error
    tenants.add("later/a/x.db")
    wait_for_state(tenants, "following")
    wait_until(lambda: tenants.orders() == {"a": "first"})


def test_files_at_different_versions_share_the_union_of_their_columns(shop, db):
    shop.write("acme.db", "ALTER TABLE orders ADD price REAL DEFAULT 2.5; CREATE TABLE notes (n)")
    shop.write("bolt.db", "ALTER TABLE orders ADD colour TEXT DEFAULT 'red'")
    shop.write("other.db", "CREATE TABLE orders (code TEXT PRIMARY KEY)")
    (warning,) = shop.warnings()
    assert "other" in warning
    assert db.rows("SELECT pgsink_instance, price, colour FROM shop.orders ORDER BY 1") == [
        ("acme", 2.5, None), ("bolt", None, "red")]
    shop.write("acme.db", "INSERT INTO notes VALUES ('n')")
    assert shop.call("backfill", tables=["notes"]) == 1
    assert shop.call("sync", tables=["notes"]) == 0
    with pytest.raises(psycopg.errors.UndefinedTable, match='"ntoes" is not in the source'):
        shop.call("sync", tables=["ntoes"])


@pytest.mark.parametrize("is_watched", [True, False])
def test_one_follower_serves_new_files_and_directories(db, folder, is_watched):
    tenants = Tenants(db, folder, "*/data.db")
    tenants.add("a/data.db")
    if not is_watched:
        (folder / "a").chmod(0o311)  # inotify refuses a directory that cannot be listed
    follow(tenants)
    (worker,) = workers(db)
    with Owner(folder / "a/data.db") as owner:
        for number in range(2, 5):
            tenants.add(f"new{number}/data.db")
            owner.run(f"UPDATE orders SET item = '{number}'")
            wait_until(lambda: len(orders := tenants.orders()) == number
                       and orders["a"] == str(number))
    (folder / "a").chmod(0o755)
    shutil.rmtree(folder / "new2")
    wait_until(lambda: tenants.states()["new2"] == "gone")
    wait_until(lambda: not [file for file in psutil.Process(worker.pid).open_files()
                            if "data.db" in file.path])
    assert status(tenants).pass_errors_total == 0


@pytest.mark.server_store("the hint names the command instead")
def test_a_replaced_apiary_waits_for_its_own_reload(db, folder):
    tenants = Tenants(db, folder, kind="apiary")
    for name in "one", "two":
        with Apiary(folder / f"{name}.db") as apiary:
            apiary.history()
    tenants.sync()
    assert len(tenants.records("reports")) == 10
    assert set(db.column("SELECT apiary_instance FROM shop_reports.cost_by_day")) == {"one", "two"}
    (folder / "one.db").unlink()
    with Apiary(folder / "one.db", seed=2) as apiary:
        apiary.run_task()
    tenants.sync()
    assert tenants.states() == {"one": "needs_reload", "two": "current"}
    assert "instance => 'one'" in status(tenants).last_error
    assert "instance" in tenants.error("reload", archive_as="old").hint
    assert "no file" in tenants.error("reload", instance="three").message
    tenants.call("reload", archive_as="old", instance="one")
    assert tenants.states() == {"one": "current", "two": "current"}
    assert db.column("SELECT DISTINCT apiary_instance FROM shop.task_logs ORDER BY 1") == [
        "old", "one", "two"]
    assert tenants.verify() == {}


def test_verify_names_the_instance_and_repairs(shop, db):
    shop.sync()
    db.execute("UPDATE shop.orders SET item = 'edited' WHERE pgsink_instance = 'bolt'")
    assert shop.verify() == {"orders": (0, 1, 0)}
    assert '"bolt"' in db.notices[-1].message
    shop.verify(repair=True)
    assert shop.verify() == {}


def test_rows_expire_in_files_that_have_not_changed(db, folder):
    config = {"tables": {"t": {"retain": "30d", "time_column": "at"}}}
    tenants = Tenants(db, folder, config=config)
    for name in "a.db", "b.db":
        tenants.write(name, "CREATE TABLE t (at DATETIME); INSERT INTO t VALUES (datetime())")
    for _ in range(3):
        tenants.sync()
    db.execute("UPDATE shop.t SET at = '2001-01-01'")
    assert tenants.sync() == 2
    assert db.value("SELECT count(*) FROM shop.t") == 0


def test_doctor_sums_up_and_migrate_covers_every_file(shop, db):
    shop.add(*(f"t{number}.db" for number in range(20)))
    shop.write("t7.db", "ALTER TABLE orders ADD later")
    findings = shop.records("doctor")
    assert len(findings) < 8 and any("22 files" in row.message for row in findings)
    assert [row.action for row in shop.migrate(dry_run=True)].count("create") <= 2
    assert [row.action for row in shop.migrate()][:2] == ["create", "add_column"]
    db.alter_server("shop", migrate="false")
    assert shop.sync() == 22


def test_foreign_tables_pick_one_instance(shop, db):
    shop.write("bolt.db", "UPDATE orders SET item = 'of bolt'")
    db.execute("CREATE SCHEMA live")
    statement = "IMPORT FOREIGN SCHEMA main FROM SERVER shop INTO live"
    assert "instance" in db.error(statement).hint
    db.execute(f"{statement} OPTIONS (instance 'bolt')")
    assert db.value("SELECT item FROM live.orders") == "of bolt"
    db.execute("ALTER FOREIGN TABLE live.orders OPTIONS (SET instance 'acme')")
    assert db.value("SELECT item FROM live.orders") == "first"
    assert shop.findings("error") == []
    db.execute("ALTER FOREIGN TABLE live.orders OPTIONS (SET instance '../x')")
    assert "no file" in db.error("TABLE live.orders").message


@pytest.mark.parametrize("options, problem", [
    ("databases 'relative/*.db'", "absolute"), ("databases '/a.db'", "no wildcard"),
    ("database '/a.db', databases '/*.db'", "both")])
def test_bad_options_are_refused(db, options, problem):
    statement = f"CREATE SERVER s FOREIGN DATA WRAPPER pgsink OPTIONS ({options})"
    assert problem in db.error(statement).message


def test_two_servers_cannot_write_one_instance(shop, db):
    shop.sync()
    db.create_server("single", database=shop.folder / "acme.db", kind="sqlite", schema="shop",
                     instance="acme")
    assert "already replicates" in db.error("SELECT pgsink_sync('single')").message


@pytest.mark.parametrize("flags", [[], ["--direct"]], ids=["server", "direct"])
def test_the_command_takes_a_pattern(db, folder, flags):
    tenants = Tenants(db, folder)
    db.execute("DROP SERVER shop")
    tenants.add("acme.db")
    with contextlib.closing(Command(db, folder)) as command:
        command.flags = flags
        (folder / "pgsink.yaml").write_text(
            "source: {kind: sqlite, files: '*.db', instance: eu}\n"
            "target: {dsn: '${env:TARGET}', schema: shop}\n")
        command.run("doctor", "-c", "pgsink.yaml")
        output = command.run("backfill", "--migrate")
        assert tenants.orders() == {"eu/acme": "first"}
        assert db.value("SELECT count(*) FROM pg_foreign_server") == (0 if flags else 1), output
        running = command.start("sync")
        tenants.add("bolt.db")
        wait_until(lambda: "eu/bolt" in tenants.orders())
        assert running.stop() == 0
        command.run("verify")
        command.run("reload", "--instance", "eu/acme")
        command.run("status")


def test_the_manuals_example(db, folder):
    tenants = Tenants(db, folder)
    db.execute("DROP SERVER shop")
    tenants.add("acme.db")
    for block in examples("docs/many-files.md"):
        db.execute(block.replace("/srv/tenants", str(folder)))
    assert db.value("SELECT pgsink_instance FROM tenants.orders") == "acme"


def test_too_many_matches_and_a_cutover_are_refused(shop):
    assert "many files" in shop.error("cutover").message
    for number in range(50_000):
        os.link(shop.folder / "acme.db", shop.folder / f"{number}.db")
    assert shop.error().sqlstate == "54000"
