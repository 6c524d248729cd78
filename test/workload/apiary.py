"""Whole tasks, histories and a random mix, made of the single writes."""

from collections import deque

from .dispatch import Dispatch
from .reviews import Reviews
from .runs import STEPS, Runs
from .upkeep import Upkeep

EVENTS = ["step.started", "runner.started", "runner.stopped", "step.completed", "task.refreshed",
          "route.selected", "route.rejected"]


class Apiary(Runs, Dispatch, Reviews, Upkeep):
    """`finished` holds the steps that this object finished most recently, oldest first."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.finished = deque(maxlen=300)
        self._open = []

    def history(self, tasks=None):
        """Finished tasks, in one commit. In an old version the first third has legacy times."""
        tasks = self.shape.tasks if tasks is None else tasks
        with self.transaction():
            for number in range(tasks):
                self.clock.legacy = self.legacy and number < tasks / 3
                if number % max(2, tasks // 10) == 1:
                    self.clock.travel()
                run = self.run_task()
                if number % 500 == 0:
                    self._rare_writes(run)
                self.clock.advance(minutes=5)
        self.clock.legacy = False
        return self

    def run_task(self):
        run = self.start_task()
        claim = self.claim_job(self.enqueue_job(run))
        for name in STEPS:
            step = self.start_step(run, name)
            self.chatter(step)
            self.finish_step(step, succeeded=self.random.random() < 0.9)
            self.finished.append(step)
        self.refresh_pull_requests(run, "merged")
        self.poll_ci(run)
        self.finish_task(run)
        self.finish_job(claim)
        return run

    def chatter(self, step):
        for _ in range(self.shape.log_lines):
            self.log(step.run)
        for kind in EVENTS[:self.shape.events]:
            self.emit_event(step.run, kind, step.name)
        for _ in range(self.shape.service_lines):
            self.log_service()

    def _rare_writes(self, run):
        self.worker_heartbeat()
        self.set_agent_status()
        self.poll_pull_request_events()
        self.resolve_approval(self.request_approval(run))
        if "agent_questions" in self.columns:
            self.answer_question(self.ask_question(run))
        if "improvement_runs" in self.columns:
            self.propose_improvements()

    def random_writes(self, count=1):
        """Any of Apiary's writes but `clear` and upgrades. Returns their names."""
        names = []
        while len(names) < count:
            write, *arguments = self.random.choice(self._possible_writes())
            if None not in arguments:
                write(*arguments)
                names.append(write.__name__)
        return names

    def _possible_writes(self):
        choose = self.random.choice
        writes = [(self._open_step,), (self._open_step,), (self.log_service,),
                  (self.worker_heartbeat,), (self.set_agent_status,), (self.clock.travel,),
                  (self.poll_pull_request_events,), (self._let_time_pass,)]
        if self._open:
            step = choose(self._open)
            writes += [(self.heartbeat, step), (self.chatter, step), (self.reap, step),
                       (self.abandon, step), *[(self._close_step, step)] * 3]
        if self.finished:
            writes += self._writes_after(choose(self.finished)) + self._follow_ups()
        if self.random.random() < 0.2:
            writes += [(self.prune,), (self.scrub_prompts,), (self.vacuum,), (self.restart,),
                       (self.normalize_times,)]
        return writes

    def _writes_after(self, step):
        run = step.run
        state = self.random.choice(["open", "closed", "merged", None])
        writes = [(write, step) for write in (
            self.backfill_cost, self.refresh_step_cost, self.reject_at_gate)]
        writes += [(write, run) for write in (
            self.resume, self.refresh_task, self.reopen_task, self.finish_task, self.poll_ci,
            self.snapshot_workflow, self.refresh_pull_requests, self.request_approval,
            self.enqueue_job, self.random.choice([self.delete_task, self.clear_logs]))]
        if "agent_questions" in self.columns:
            writes.append((self.ask_question, run))
        return writes + [(self.link_pull_request, run, state)]

    def _follow_ups(self):
        """Writes that move on whatever is waiting."""
        choose = self.random.choice
        writes = [
            (choose([self._try_job, self.cancel_job]),
             self.pick("dispatch_jobs", "state = 'queued'")),
            (choose([self.resolve_approval, self.escalate_approval, self.time_out_approval]),
             self.pick("approval_requests", "status IN ('pending', 'escalated')"))]
        if "agent_questions" in self.columns:
            writes.append((choose([self.answer_question, self.expire_question]),
                           self.pick("agent_questions", "status = 'pending'")))
        if "improvement_runs" in self.columns:
            writes += [(self.propose_improvements,),
                       (self.apply_improvements, self.pick("improvement_runs", "NOT applied"))]
        return writes

    def _open_step(self):
        self._open.append(self.start_step(self.start_task(), self.random.choice(list(STEPS))))

    def _close_step(self, step):
        self._open.remove(step)
        self.finish_step(step, self.random.random() < 0.8, minutes=self.random.choice([0, 0, 90]))
        self.finished.append(step)

    def _try_job(self, job):
        self.random.choice([self.extend_lease, self.finish_job, self.expire_lease])(
            self.claim_job(job))

    def _let_time_pass(self):
        self.clock.advance(hours=1)
