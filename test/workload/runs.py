"""Writes of the workflow engine: tasks, instances, steps, executions and their logs."""

from dataclasses import dataclass, replace

from .store import Store, to_json

STEPS = {"plan": "architect", "implement": "developer", "review": "reviewer"}
WORKFLOWS = ["feature", "bugfix", "triage"]
# Runner and dollars for a million tokens. Cursor reports its cost later.
MODELS = {"opus": ("claude-cli", 15), "sonnet": ("claude-cli", 3), "auto": ("cursor-cli", 0)}
TIME_BUCKETS = ["thinking", "writing", "model", "tool_wait", "other", "background"]


@dataclass(frozen=True)
class Run:
    """The ids of one task and its workflow instance."""

    task: str
    cell: str
    instance: str
    workflow: str


@dataclass(frozen=True)
class Step:
    run: Run
    name: str
    id: str
    execution: int
    model: str


class Runs(Store):
    def start_task(self):
        run = Run(self.new_id("task"), self.new_id("item"), self.new_id("wf"),
                  self.random.choice(WORKFLOWS))
        now = self.clock.local()
        with self.transaction():
            self.insert(
                "internal_tasks", id=run.task, title=f"Fix «{self.text(30)}» 🐝", state="running",
                description=self.text(self.shape.document), outstanding_workflows=1,
                metadata=to_json({"labels": [run.workflow]}), created_at=now, updated_at=now)
            self.bind(run.task, run.cell)
        self._start_instance(run)
        return run

    def bind(self, task, cell, **ago):
        """With `ago`, the clock was read that long before the write lock came."""
        return self.insert(
            "source_bindings", id=self.new_id("binding"), task_id=task, source_id="github",
            source_item_id=cell, source_item_url=f"https://example.com/issues/{cell}",
            created_at=self.clock.local(**ago))

    def _start_instance(self, run, resumed_from=None):
        now = self.clock.local()
        self.insert(
            "workflow_instances", id=run.instance, workflow_id=run.workflow, cell_id=run.cell,
            source_id="github", state="running", task_id=run.task, resumed_from=resumed_from,
            created_at=now, updated_at=now)
        self.snapshot_workflow(run)

    def snapshot_workflow(self, run):
        """Its own commit, which moves no time here or in the parent."""
        self.execute(
            "INSERT INTO workflow_instance_snapshots VALUES (?, ?, ?)"
            " ON CONFLICT DO UPDATE SET workflow_json = excluded.workflow_json",
            run.instance, self.document(self.shape.document), self.clock.whole_second())

    def set_instance_state(self, run, state, reason=None):
        self.update("workflow_instances", run.instance, updated_at=self.clock.local(),
                    **self._state(state, reason))

    def finish_task(self, run, state="done"):
        self.set_instance_state(run, state)
        self.update("internal_tasks", run.task, state=state, outstanding_workflows=0,
                    updated_at=self.clock.local())

    def refresh_task(self, run):
        self.update("internal_tasks", run.task, title=self.text(40), updated_at=self.clock.local())

    def reopen_task(self, run):
        self.execute(
            "UPDATE internal_tasks SET state = 'running', generation = generation + 1,"
            " outstanding_workflows = 1, updated_at = ? WHERE id = ?", self.clock.local(), run.task)

    def resume(self, run):
        """A new instance, with copies of the passed steps that are born finished and back-dated."""
        resumed = replace(run, instance=self.new_id("wf"))
        self._start_instance(resumed, resumed_from=run.instance)
        cached = {} if self.legacy else {"state": "skipped", "skipped_reason": "cached"}
        for step in self.column("SELECT id FROM step_runs WHERE workflow_instance_id = ?"
                                " AND state IN ('done', 'passed')", run.instance):
            self.insert("step_runs", **{
                **self.row("step_runs", step), **cached, "id": self.new_id("step"),
                "workflow_instance_id": resumed.instance, "skipped_cached": 1})
        return resumed

    def start_step(self, run, name="implement", model=None):
        model = model or self.random.choice(list(MODELS))
        now = self.clock.local()
        step = self.insert(
            "step_runs", id=self.new_id("step"), workflow_instance_id=run.instance, step_id=name,
            agent_id=STEPS[name], state="running", started_at=now)
        execution = self.insert(
            "task_executions", task_id=run.cell, agent_id=STEPS[name], title=self.text(30),
            task_number="", task_url="", model=model, runner=MODELS[model][0], status="running",
            started_at=now, created_at=now)
        self.update("task_executions", execution, workflow_instance_id=run.instance, step_id=name)
        self.update("task_executions", execution, pid=self.random.randrange(1000, 60000),
                    heartbeat_at=now, heartbeat_count=1)
        return Step(run, name, step, execution, model)

    def heartbeat(self, step):
        self.execute("UPDATE task_executions SET heartbeat_count = heartbeat_count + 1,"
                     " heartbeat_at = ? WHERE id = ?", self.clock.local(), step.execution)

    def finish_step(self, step, succeeded=True, **ago):
        """With `ago`, the commit trails `finished_at` by that long."""
        shared = self._usage(step.model)
        output = self.text(self.shape.output)
        now = self.clock.local(**ago)
        self.update(
            "task_executions", step.execution, status="success" if succeeded else "failed",
            completed_at=now, duration_ms=self.random.randrange(20_000, 5_000_000),
            error_message="" if succeeded else "exit status 1", can_retry=int(not succeeded),
            output_text=output, **shared)
        self.update(
            "step_runs", step.id, state=self._step_state(succeeded), output=output,
            structured_output=to_json({"approved": succeeded}), summary=self.text(self.shape.line),
            exit_code=int(not succeeded), finished_at=now, blocked_reason=None,
            publish_payload="Looks good to me." if step.name == "review" else None, **shared)

    def _usage(self, model):
        between = self.random.randrange
        read, written = between(2000, 400_000), between(200, 30_000)
        return {
            "input_prompt": self.text(self.shape.prompt),
            "input_tokens": read, "output_tokens": written, "total_tokens": read + written,
            "cache_read_tokens": between(read // 2), "cache_creation_tokens": between(read // 4),
            "num_turns": between(1, 60), "num_tool_calls": between(120),
            "cost_usd": (read + 5 * written) * MODELS[model][1] / 1e6,
            "slow_tools": to_json([{"tool": "Bash", "ms": between(90_000)}]),
            **{f"time_{bucket}_ms": between(600_000) for bucket in TIME_BUCKETS}}

    def _step_state(self, succeeded):
        return "failed" if not succeeded else "passed" if self.legacy else "done"

    def _state(self, state, reason):
        if self.legacy and state == "blocked":
            state = {"approval": "approval_waiting", "ci": "waiting"}.get(reason, "interrupted")
        return {"state": state, "blocked_reason": reason}

    def reject_at_gate(self, step):
        """Done turns to failed, and `finished_at` stays."""
        self.update("step_runs", step.id, state="failed", output="rejected by fail_when")

    def backfill_cost(self, step):
        """Up to 72 hours late, and nothing but the cost changes."""
        self.update("task_executions", step.execution, cost_usd=self.random.uniform(0.1, 9))

    def refresh_step_cost(self, step):
        self.execute(
            "UPDATE step_runs SET cost_usd = (SELECT total(cost_usd) FROM task_executions"
            " WHERE id = ?) WHERE workflow_instance_id = ? AND step_id = ?",
            step.execution, step.run.instance, step.name)

    def reap(self, step):
        """The step seems dead. If it is not, its real result overwrites this later."""
        now = self.clock.local()
        with self.transaction():
            self.update("task_executions", step.execution, status="failed", completed_at=now,
                        duration_ms=60_000, error_message="no heartbeat")
            self.update("step_runs", step.id, finished_at=now,
                        **self._state("blocked", "interrupted"))
            self.set_instance_state(step.run, "blocked", "interrupted")

    def abandon(self, step):
        self.update("step_runs", step.id, state="failed", blocked_reason="interrupted",
                    finished_at=self.clock.local())
        self.set_instance_state(step.run, "failed", "")

    def log(self, run, message=None):
        if message is None:
            long = self.random.random() < 1 / 7
            message = self.text(self.shape.long_line if long else self.shape.line)
        return self.insert("task_logs", task_id=run.cell, level="info", message=message,
                           timestamp=self.clock.local())

    def log_service(self):
        return self.insert("service_logs", level="info", message=self.text(self.shape.line),
                           component="dispatcher", timestamp=self.clock.local())

    def emit_event(self, run, kind="step.started", step=None):
        metadata = f'{{"attempt":1,"elapsed_ms":{self.random.getrandbits(16)},"source":"github"}}'
        return self.insert(
            "execution_events", schema_version=1, type=kind, timestamp=self.clock.utc(),
            task_id=run.task, workflow_id=run.workflow, workflow_instance_id=run.instance,
            step_id=step, metadata=metadata)
