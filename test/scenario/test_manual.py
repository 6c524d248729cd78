"""The SQL in the manual runs as printed, but for paths and addresses."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import wait_until
from replica import Replica

ROOT = Path(__file__).parents[2]


def examples(page, apiary=None):
    blocks = re.findall(r"```sql\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    return [block.replace("/srv/app/.apiary/apiary.db", str(apiary.path)) if apiary else block
            for block in blocks]


def example(page, containing):
    (block,) = [block for block in examples(page) if containing in block]
    return block


def psql(db, script):
    """Each statement in a transaction of its own, as a reader would type them."""
    done = subprocess.run([db.cluster.program("psql"), "-X", "-v", "ON_ERROR_STOP=1", db.dsn],
                          input=script, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_readme(cluster, apiary):
    with cluster.database(extension=False) as db:
        psql(db, *examples("README.md", apiary))
        cost = "SELECT sum(cost_usd::numeric) FROM {}.task_executions"
        assert db.value(cost.format("apiary")) == db.value(cost.format("live")) > 0


def test_setup(new_cluster, apiary):
    db = new_cluster().connect()
    objects = "SELECT count(*) FROM pg_depend"
    before = db.value(objects)
    owner, analyst, removal = examples("docs/setup.md", apiary)
    psql(db, owner + analyst)
    db.execute("SET ROLE analyst")
    assert db.value("SELECT sum(cost_usd) FROM apiary.task_executions") > 0
    for hidden in ("input_prompt FROM apiary.task_executions", "* FROM apiary.step_runs",
                   "row_data FROM apiary.apiary_quarantine"):
        assert db.error(f"SELECT {hidden}").sqlstate == "42501"
    db.execute("RESET ROLE; SELECT pgsink_follow('apiary')")
    psql(db, removal)
    assert db.value(objects) == before
    wait_until(lambda: not db.rows("SELECT FROM pg_stat_activity WHERE backend_type ~ 'pgsink'"))


def test_sql_reference(replica):
    psql(replica.db, "".join(examples("docs/sql.md")))
    replica.check()


def test_configuration(db, apiary):
    psql(db, "".join(examples("docs/configuration.md", apiary)))
    assert db.value("SELECT pgsink_sync('apiary')") > 0
    assert db.error("SELECT input_prompt FROM apiary.task_executions").sqlstate == "42703"


def test_following_and_reloading(loaded):
    for words in "pgsink_follow", "archive_as", "overwrite":
        psql(loaded.db, example("docs/operating.md", words))
    assert loaded.count("step_runs", "apiary_instance = 'apiary-2026'") > 0
    loaded.check()


def test_scheduling(new_cluster):
    cluster = new_cluster()
    if not cluster.connect().rows("SELECT FROM pg_available_extensions WHERE name = 'pg_cron'"):
        pytest.skip("this PostgreSQL has no pg_cron")
    cluster.restart({"shared_preload_libraries": "pg_cron", "cron.use_background_workers": "on"})
    db = cluster.connect()
    psql(db, "CREATE EXTENSION pg_cron;" + example("docs/operating.md", "cron.schedule"))
    assert db.column("SELECT command FROM cron.job") == ["SELECT pgsink_sync('apiary')"]


def test_remote_warehouse(new_cluster, apiary):
    host, warehouse = new_cluster({"wal_level": "logical"}).connect(), new_cluster().connect()
    host.execute("CREATE EXTENSION pgsink")
    replica = Replica(host, apiary.path)
    replica.sync()
    psql(host, example("docs/operating.md", "CREATE PUBLICATION"))
    tables = subprocess.check_output(
        [host.cluster.program("pg_dump"), "--schema-only", "--schema=apiary", host.dsn], text=True)
    subscription = example("docs/operating.md", "CREATE SUBSCRIPTION")
    psql(warehouse, tables + subscription.replace("host=build-1.internal dbname=apiary", host.dsn))
    apiary.run_task()
    replica.sync()
    rows = "SELECT * FROM apiary.step_runs ORDER BY id"
    assert wait_until(lambda: warehouse.rows(rows) == host.rows(rows))


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "test/README.md"]:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
                assert anchor in anchors, f"{page.name} links to {path}#{anchor}"
