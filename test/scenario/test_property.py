"""Random writes, passes, config changes and faults in any order: a full pass is still exact.

PGSINK_SEEDS sets how many histories are tried.
"""

import contextlib
import os
import random
import time

import psycopg
import pytest

from harness import wait_until
from replica import Replica
from workload import VERSIONS, Apiary

SEEDS = range(int(os.environ.get("PGSINK_SEEDS", 12)))
ACTIONS = 40
TABLES = ["task_logs", "task_executions", "step_runs", "internal_tasks", "workflow_instances",
          "workflow_instance_snapshots", "task_pull_requests", "execution_events"]
AWKWARD_VALUES = [
    ("step_runs", "num_turns", "'n/a'"), ("step_runs", "num_turns", "1"),
    ("task_executions", "pid", "4.75"), ("task_executions", "completed_at", "'soon'"),
    ("task_executions", "output_text", "CAST(x'6100ff' AS TEXT)"),
    ("internal_tasks", "metadata", "'\"\\u0000\"'"), ("internal_tasks", "metadata", "'{}'")]


class History:
    """Each public method is something that can happen next."""

    def __init__(self, seed, apiary, replica):
        self._random = random.Random(seed)
        self._apiary = apiary
        self._replica = replica

    def play(self):
        weights = {self.write: 10, self.quick_pass: 6, self.full_pass: 4, self.partial_pass: 2,
                   self.awkward_value: 3, self.change_config: 2, self.rolled_back_pass: 1,
                   self.timed_out_pass: 1, self.crash: 0.4, self.upgrade: 0.5, self.backfill: 0.5,
                   self.damage_target: 1, self.stopped_pass: 1}
        for action in self._random.choices(list(weights), list(weights.values()), k=ACTIONS):
            print(action.__name__)
            action()
        self.full_pass()

    def write(self):
        print(*self._apiary.random_writes(self._random.choice([1, 3, 15])))

    def awkward_value(self):
        table, column, value = self._random.choice(AWKWARD_VALUES)
        row = self._apiary.pick(table)
        print(table, row, column, value)
        self._apiary.execute(f"UPDATE {table} SET {column} = {value} WHERE id = ?", row)

    def upgrade(self):
        if self._apiary.legacy:
            self._apiary.upgrade()
        self._apiary.migrate_states()

    def quick_pass(self):
        self._replica.sync(quick=True)

    def full_pass(self):
        self._replica.converge()

    def stopped_pass(self):
        self._apiary.stop()
        self.full_pass()
        self._apiary.start()

    def partial_pass(self):
        self._replica.sync(tables=self._random.sample(TABLES, 3), quick=self._random.random() < 0.5)

    def backfill(self):
        self._replica.call("backfill")
        self._replica.check()

    def change_config(self):
        choose = self._random.choice
        tables = {table: {"deletes": choose(["keep", "mirror", "mark"])}
                  for table in self._random.sample(TABLES, 2)}
        tables["service_logs"] = choose([
            {}, {"enabled": False}, {"filters": [{"column": "id", "op": "gt", "value": 9}]}])
        excluded = self._random.sample(["summary", "cost_usd", "level", "num_turns"], 2)
        config = {"defaults": {"exclude_columns": excluded}, "tables": tables}
        print(config)
        self._replica.alter(config=config, batch_size=choose([1, 5, 2000]))
        self._replica.oracle.forget("task_pull_requests", *(
            table for table in tables if tables[table].get("deletes") == "mirror"))

    def damage_target(self):
        self._replica.sync(quick=True)
        table = self._random.choice(TABLES)
        harm = self._random.choice(["TRUNCATE", "DROP TABLE", "VACUUM FULL"])
        print(harm, table)
        self._replica.db.execute(f"{harm} apiary.{table}")
        if harm != "VACUUM FULL":
            self._replica.oracle.forget(table)

    def rolled_back_pass(self):
        with self._replica.db.connection.transaction(force_rollback=True):
            self._replica.sync()

    def timed_out_pass(self):
        with self._replica.db.another() as hurried:
            try:
                hurried.execute(f"SET statement_timeout = {self._random.randint(1, 30)}")
                hurried.execute(*self._replica.statement("sync"))
            except psycopg.errors.QueryCanceled:
                print("cancelled")

    def crash(self):
        db = self._replica.db
        result = db.start(*self._replica.statement("sync"))
        time.sleep(self._random.uniform(0, 0.02))
        db.cluster.kill_backend(db.pid)
        result.exception()
        db.close()
        self._replica.use(db.cluster.connect(db.dbname))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.both_stores
def test_any_history_converges(expendable_cluster, folder, seed):
    start = expendable_cluster.log_size()
    version = VERSIONS[seed % len(VERSIONS)]
    with expendable_cluster.database() as db, Apiary(folder / "a.db", version, seed) as apiary:
        replica = Replica(db, apiary.history(3).path)
        History(seed, apiary, replica).play()
        replica.db.close()
    assert not [line for line in expendable_cluster.crashes(start)
                if "signal 9" not in line and "any other" not in line]


@pytest.mark.parametrize("seed", SEEDS[::6])
def test_a_follower_converges_on_any_history(db, folder, seed):
    with Apiary(folder / "a.db", VERSIONS[seed % len(VERSIONS)], seed) as apiary:
        replica = Replica(db, apiary.history(3).path, interval="100ms")
        history = History(seed, apiary, replica)
        replica.sync()
        replica.call("follow")
        for _ in range(3):
            for action in apiary.random.choices(
                    [history.write, history.awkward_value, history.quick_pass, history.upgrade],
                    [20, 4, 2, 1], k=25):
                action()
                time.sleep(apiary.random.uniform(0, 0.01))
            with contextlib.suppress(TimeoutError):
                wait_until(lambda: not replica.oracle.problems())
            replica.check()
        replica.call("pause")
        assert replica.converge() == 0
