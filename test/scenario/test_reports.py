"""The queries of docs/reports.md."""

from datetime import datetime, timedelta, timezone

import pytest

from foreign import Foreign
from manual import examples


def rounded(rows):
    return sorted(([round(value, 9) if isinstance(value, float) else value for value in row]
                   for row in rows), key=repr)


def test_reports_are_right_on_foreign_tables_and_on_the_replica(db, apiary):
    apiary.clock.now = datetime.now(timezone.utc) - timedelta(days=3)
    apiary.history(10)
    apiary.clock.real = True
    apiary.run_task()
    apiary.start_step(apiary.start_task())
    Foreign(db, apiary.path, kind="apiary").import_all()
    db.execute("SELECT pgsink_sync('file'); BEGIN")

    answers = []
    for report in examples("docs/reports.md"):
        db.execute("SET search_path = file")
        on_replica = db.rows(report)
        db.execute("SET search_path = live")
        answers.append(db.records(report))
        assert on_replica and rounded(answers[-1]) == rounded(on_replica), report

    by_day, by_agent, by_model, (today,), _, _, _, _, waiting, by_ticket = answers
    total = sum(db.column("SELECT cost_usd FROM task_executions"))
    assert total > 0
    for answer in (by_agent, by_model):
        assert sum(row.cost for row in answer) == pytest.approx(total)
    assert sum(row.runs for row in by_day) == sum(row.runs for row in by_ticket)
    assert today.runs == by_day[-1].runs
    assert {"execution", "workflow"} <= {row.what for row in waiting}
