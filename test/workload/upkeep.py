"""Deletions, migrations and what the daemon repairs when it starts."""

import re

from . import schema
from .store import Store

GO_STRING = re.compile(r"(\S+ \S+) ([-+]\d\d)(\d\d) .*")
NORMALIZED_TABLES = ["task_executions", "tasks", "task_checkpoints", "workflow_instances",
                     "step_runs", "internal_tasks", "source_bindings", "task_logs", "service_logs"]


class Upkeep(Store):
    def delete_task(self, run):
        """Seven commits. Rows in other tables are left dangling."""
        instances = "(SELECT id FROM workflow_instances WHERE task_id = ?)"
        self.execute(f"DELETE FROM step_runs WHERE workflow_instance_id IN {instances}", run.task)
        self.execute(f"DELETE FROM workflow_instance_snapshots WHERE instance_id IN {instances}",
                     run.task)
        self.execute("DELETE FROM workflow_instances WHERE task_id = ?", run.task)
        self.clear_logs(run)
        self.execute("DELETE FROM source_bindings WHERE task_id = ?", run.task)
        self.execute("DELETE FROM internal_tasks WHERE id = ?", run.task)

    def clear_logs(self, run):
        """The cost history goes too."""
        self.execute("DELETE FROM task_logs WHERE task_id = ?", run.cell)
        self.execute("DELETE FROM task_executions WHERE task_id = ?", run.cell)

    def prune(self, share=0.3):
        """Retention compares times as text, so what goes need not be a prefix of the ids."""
        for table in ("task_logs", "service_logs", "execution_events"):
            count = int(self.value(f"SELECT count(*) FROM {table}") * share)
            self.execute(f"DELETE FROM {table} WHERE id IN"
                         f" (SELECT id FROM {table} ORDER BY timestamp LIMIT ?)", count)

    def scrub_prompts(self):
        self.execute("UPDATE task_executions SET input_prompt = NULL, output_text = NULL"
                     " WHERE status <> 'running'")
        self.execute("UPDATE step_runs SET input_prompt = NULL WHERE finished_at IS NOT NULL")

    def vacuum(self):
        self.execute("VACUUM")

    def restart(self):
        """Whatever was running is closed off."""
        self.stop()
        self.start()
        now = self.clock.local()
        state = "'interrupted'" if self.legacy else "'blocked', blocked_reason = 'interrupted'"
        self.execute("UPDATE task_executions SET status = 'failed', completed_at = ?,"
                     " error_message = 'daemon restarted' WHERE status = 'running'", now)
        self.execute(f"UPDATE workflow_instances SET state = {state}, updated_at = ?"
                     " WHERE state = 'running'", now)
        self.execute(f"UPDATE step_runs SET state = {state}, finished_at = ?"
                     " WHERE state = 'running'", now)

    def upgrade(self, version="upgraded"):
        """Only the DDL: `normalize_times` and `migrate_states` are the data steps."""
        self.script(schema.upgrade_script(self.version, version))
        self.version = version

    def normalize_times(self):
        """Go's String() form becomes the present one, and no cursor moves."""
        self.clock.legacy = False
        self.connection.create_function("respell", 1, lambda time: GO_STRING.sub(r"\1\2:\3", time))
        for table in NORMALIZED_TABLES:
            for column in self.column(
                    "SELECT name FROM pragma_table_info(?) WHERE type = 'TIMESTAMP'", table):
                self.execute(f"UPDATE {table} SET {column} = respell({column})"
                             f" WHERE {column} LIKE '% % %'")

    def migrate_states(self):
        self.execute("UPDATE step_runs SET state = 'done' WHERE state = 'passed'")
        self.execute("UPDATE step_runs SET state = 'skipped', skipped_reason = 'cached'"
                     " WHERE state = 'skipped_cached'")
        self.execute("UPDATE dispatch_jobs SET state = 'done' WHERE state = 'succeeded'")
