"""A Django project moves from SQLite to PostgreSQL by the steps of the manual."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from harness import wait_until
from manual import examples


def test_django_reads_and_writes_after_the_cutover(cluster, folder):
    project = shutil.copytree(Path(__file__).with_name("django_shop"), folder / "project")
    file = folder / "db.sqlite3"

    def manage(database, *commands):
        return subprocess.check_output(
            [sys.executable, project / "manage.py", json.dumps(database), *commands], text=True)

    def contents(database):
        rows = json.loads(manage(database, "dumpdata"))
        return sorted(rows, key=lambda row: (row["model"], row["pk"]))

    old = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(file)}
    manage(old, "makemigrations shop", "migrate", "trade")
    start, rehearsal, cutover = (block.replace("/srv/shop/db.sqlite3", str(file))
                                 for block in examples("docs/cutover.md"))
    with cluster.database(extension=False) as db:
        db.psql(start)
        wait_until(lambda: db.value("SELECT last_pass_at FROM pgsink_status"))
        manage(old, "trade")
        wait_until(lambda: db.value("SELECT count(*) FROM shop_order") == 2)
        assert [(table, detail[:5]) for table, detail in db.rows(rehearsal)] == [
            ("shop_order", "CHECK"), ("shop_product", "CHECK")]
        manage(old, "trade")
        db.execute(cutover)
        db.execute("DROP EXTENSION pgsink CASCADE")

        new = {"ENGINE": "django.db.backends.postgresql", "NAME": db.dbname, "USER": db.user,
               "HOST": cluster.host, "PORT": cluster.port}
        assert contents(new) == contents(old)
        models = project / "shop/models.py"
        models.write_text(models.read_text().replace("newest_orders", "latest_orders").replace(
            "    paid =", "    coupon = models.ForeignKey('auth.Group', models.SET_NULL, null=True)"
            "\n    paid ="))
        manage(new, "makemigrations shop", "migrate", "trade", "break_rules")
        assert db.rows("SELECT count(*), count(coupon_id) FROM shop_order") == [(4, 0)]
