"""Writes about what people do: pull requests, approvals, questions and `apiary improve`."""

from .store import Store, to_json


class Reviews(Store):
    def refresh_pull_requests(self, run, state="open", count=1):
        """Deletes the task's rows and inserts them under new ids, even if nothing changed."""
        with self.transaction():
            self.execute("DELETE FROM task_pull_requests WHERE task_id = ?", run.task)
            for number in range(count):
                self.insert(
                    "task_pull_requests", id=self.new_id("pr"), task_id=run.task, seq=number,
                    source_id="github", pr_number=number, pr_state=state,
                    pr_url=f"https://example.com/pull/{number}",
                    created_at=self.clock.whole_second())

    def link_pull_request(self, run, state):
        """Moves no time, whatever the present state."""
        self.execute("UPDATE task_pull_requests SET pr_state = ?, pr_url = ? WHERE task_id = ?",
                     state, f"https://example.com/{self.new_id('pull')}", run.task)

    def poll_ci(self, run):
        status, detail = self.random.choice([
            ("passed", '{"checks":[{"name":"build","ok":true}]}'), ("pending", None),
            ("error", "GET /check-runs: 502 Bad Gateway")])
        return self.insert("ci_poll_checks", workflow_instance_id=run.instance, step_id="ci",
                           status=status, detail=detail, checked_at=self.clock.whole_second())

    def poll_pull_request_events(self):
        self.insert("pr_event_watermarks", "REPLACE", source_id="github",
                    watermark=self.clock.local())
        self.insert("pr_event_dispatches", source_id="github", event_id=self.new_id("event"),
                    workflow_id="triage", pr_number=7, dispatched_at=self.clock.whole_second())

    def request_approval(self, run, **ago):
        step = self.new_id("gate")
        return self.insert(
            "approval_requests", id=f"{run.instance}:{step}", workflow_instance_id=run.instance,
            task_id=run.task, workflow_id=run.workflow, step_id=step, message="Ship it?",
            approvers="null", created_at=self.clock.local(**ago),
            expires_at=self.clock.local(hours=-24))

    def escalate_approval(self, request):
        self.update("approval_requests", request, status="escalated",
                    reminded_at=self.clock.utc(), escalated_at=self.clock.utc())

    def time_out_approval(self, request):
        self.update("approval_requests", request, status="timed_out", responded_at=self.clock.utc())

    def resolve_approval(self, request, decision="approved"):
        now, key = self.clock.utc(), self.new_id("key")
        with self.transaction():
            self.insert(
                "approval_responses", request_id=request, decision=decision, actor="lead",
                approver="lead", channel="cli", idempotency_key=key, values_json="null",
                outcome=decision, created_at=now)
            self.update(
                "approval_requests", request, status=decision, response_values="null",
                responded_by="lead", idempotency_key=key, outcome=decision, responded_at=now)

    def ask_question(self, run):
        return self.insert(
            "agent_questions", id=self.new_id("question"), workflow_instance_id=run.instance,
            task_id=run.task, question=self.text(80), options='["yes","no"]', answer="",
            created_at=self.clock.utc())

    def answer_question(self, question):
        self.update("agent_questions", question, status="answered", answer="yes",
                    answered_by="lead", answered_at=self.clock.utc())

    def expire_question(self, question):
        self.update("agent_questions", question, status="timed_out")

    def propose_improvements(self):
        with self.transaction():
            run = self.insert(
                "improvement_runs", id=self.new_id("improve"), effort="normal", focus="",
                scope=to_json({"workflows": ["feature"]}), window_start=self.clock.utc(days=7),
                window_end=self.clock.local(), cost_usd=0.42, created_at=self.clock.local())
            for metrics in ("", '{"failure_rate":0.25}'):
                self.insert(
                    "improvement_findings", id=self.new_id("finding"), run_id=run, scope="step",
                    baseline_metrics=metrics, patch=self.text(300), state="proposed")
        return run

    def apply_improvements(self, run):
        with self.transaction():
            self.update("improvement_runs", run, applied=1, applied_at=self.clock.local())
            self.execute("UPDATE improvement_findings SET state = 'applied' WHERE run_id = ?", run)
