"""The examples in the manual run as printed, but for paths and addresses."""

import contextlib
import re

from command import Command
from harness import REPOSITORY, wait_until
from manual import example, examples
from replica import Replica


def test_readme(cluster, apiary):
    with cluster.database(extension=False) as db:
        db.psql(*examples("README.md", apiary))
        cost = "SELECT sum(cost_usd::numeric) FROM {}.task_executions"
        assert db.value(cost.format("apiary")) == db.value(cost.format("live")) > 0


def test_setup(new_cluster, apiary):
    db = new_cluster().connect()
    objects = "SELECT count(*) FROM pg_depend"
    before = db.value(objects)
    owner, analyst, removal = examples("docs/setup.md", apiary)
    db.psql(owner + analyst)
    db.execute("SET ROLE analyst")
    assert db.value("SELECT sum(cost_usd) FROM apiary.task_executions") > 0
    for hidden in ("input_prompt FROM apiary.task_executions", "* FROM apiary.step_runs",
                   "row_data FROM apiary.apiary_quarantine"):
        assert db.error(f"SELECT {hidden}").sqlstate == "42501"
    db.execute("RESET ROLE; SELECT pgsink_follow('apiary')")
    db.psql(removal)
    assert db.value(objects) == before
    wait_until(lambda: not db.rows("SELECT FROM pg_stat_activity WHERE backend_type ~ 'pgsink'"))


def test_sql_reference(replica):
    replica.db.psql("".join(examples("docs/sql.md")))
    replica.check()


def test_the_sql_reference_names_every_function_argument_and_column(db):
    page = (REPOSITORY / "docs/sql.md").read_text()
    named = set(re.findall(r"\w+", " ".join(re.findall("`+([^`]+)`+", page))))
    offered = db.column(
        "SELECT unnest(regexp_replace(proname, '_rows$', '') || proargnames) FROM pg_proc"
        " WHERE proname ~ '^pgsink_' AND proargnames IS NOT NULL")
    assert "retained_wal_bytes" in offered and set(offered) <= named


def test_configuration(db, apiary):
    db.psql("".join(examples("docs/configuration.md", apiary)))
    assert db.value("SELECT pgsink_sync('apiary')") > 0
    assert db.error("SELECT input_prompt FROM apiary.task_executions").sqlstate == "42703"


def test_pgsink_yaml(db, apiary):
    whole, _ = examples("docs/configuration.md", apiary, "yaml")
    db.execute("SELECT pgsink_configure('apiary', %s)", whole)
    apiary.clock.real = True
    apiary.run_task()
    db.execute("SELECT pgsink_backfill('apiary', migrate => true)")
    assert db.rows("SELECT DISTINCT apiary_instance, team FROM apiary.task_executions") == [
        ("build-1", "platform")]


def test_catalog_keys(mirror, sqlite):
    sqlite.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT, created_at DATETIME);"
                   "CREATE TABLE order_lines (id INTEGER PRIMARY KEY, order_id INT)")
    mirror.alter(config=examples("docs/configuration.md", language="yaml")[1])
    mirror.sync()
    assert not mirror.findings("warning")
    assert dict(mirror.db.rows("SELECT table_name, class FROM pgsink_table_status")) == {
        "orders": "open_row", "order_lines": "follow_parent"}


def test_foreign_tables(db, apiary):
    db.psql(*examples("docs/foreign-tables.md", apiary))
    (session,) = examples("docs/foreign-tables.md", language="")
    statement, plan = session.split(";", 1)
    assert " ".join(db.column(statement)).split() == plan.split()


def test_command_line(new_cluster, apiary, folder):
    cluster = new_cluster()
    cluster.connect().psql("CREATE ROLE sink LOGIN; CREATE DATABASE warehouse;")
    db = cluster.connect("warehouse")
    db.psql("".join(examples("docs/command-line.md")))
    (session,) = examples("docs/command-line.md", language="sh")
    *steps, service = [line.split()[1:] for line in session.replace(":9847", ":0").splitlines()]
    with contextlib.closing(Command(db.another("sink"), folder)) as cli:
        for step in steps:
            cli.run(*step)
        cli.start(*service).wait_for("following")
    assert db.value("SELECT count(*) FROM apiary.step_runs") > 0


def test_fleet(new_cluster, apiary, folder):
    db = new_cluster().connect()
    *setup, watch = examples("docs/fleet.md")
    db.psql("".join(setup))
    for host in "sink", "build_1":
        with contextlib.closing(Command(db.another(host), folder)) as cli:
            cli.configure(source={"instance": host})
            cli.run("sync", "--migrate", "--once")
    assert db.value("SELECT count(DISTINCT apiary_instance) FROM apiary.step_runs") == 2
    assert db.rows(watch) == []


def test_following_and_reloading(loaded, apiary):
    apiary.delete_task(apiary.finished[0].run)
    for words in "pgsink_follow", "archive_as", "overwrite":
        loaded.db.psql(example("docs/operating.md", words))
    assert loaded.count("step_runs", "apiary_instance = 'apiary-2026'") > 0
    loaded.check()


def test_scheduling(cron_db):
    cron_db.psql(example("docs/operating.md", "cron.schedule"))
    assert cron_db.column("SELECT command FROM cron.job") == ["SELECT pgsink_sync('apiary')"]


def test_remote_warehouse(new_cluster, apiary):
    host, warehouse = new_cluster({"wal_level": "logical"}).connect(), new_cluster().connect()
    host.execute("CREATE EXTENSION pgsink")
    replica = Replica(host, apiary.path)
    replica.sync()
    host.psql(example("docs/operating.md", "CREATE PUBLICATION"))
    tables = host.dump("--schema-only", "--schema=apiary")
    subscription = example("docs/operating.md", "CREATE SUBSCRIPTION")
    warehouse.psql(tables + subscription.replace("host=build-1.internal dbname=apiary", host.dsn))
    apiary.run_task()
    replica.sync()
    rows = "SELECT * FROM apiary.step_runs ORDER BY id"
    assert wait_until(lambda: warehouse.rows(rows) == host.rows(rows))


def test_every_link_leads_somewhere():
    for page in [page for folder in (".", "docs", "test")
                 for page in (REPOSITORY / folder).glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
                assert anchor in anchors, f"{page.name} links to {path}#{anchor}"
