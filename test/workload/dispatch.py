"""Writes of the job queue and its workers."""

from dataclasses import dataclass

from .store import Store

WORKER = "embedded"


@dataclass(frozen=True)
class Claim:
    job: str
    attempt: str


class Dispatch(Store):
    def enqueue_job(self, run):
        now = self.clock.utc()
        return self.insert(
            "dispatch_jobs", id=self.new_id("job"), idempotency_key=self.new_id("key"),
            source_id="github", task_id=run.task, workflow_id=run.workflow, payload_version=1,
            payload=self.document(self.shape.document), available_at=now, created_at=now,
            updated_at=now)

    def claim_job(self, job):
        claim, token = Claim(job, self.new_id("attempt")), self.new_id("secret")
        now, expiry = self.clock.utc(), self.clock.utc(seconds=-30)
        number = self.value("SELECT attempt_count + 1 FROM dispatch_jobs WHERE id = ?", job)
        with self.transaction():
            self.update(
                "dispatch_jobs", job, state="leased", attempt_count=number, lease_token=token,
                lease_attempt_id=claim.attempt, lease_worker_id=WORKER, lease_expires_at=expiry,
                updated_at=now)
            self.insert(
                "dispatch_attempts", id=claim.attempt, job_id=job, attempt_number=number,
                worker_id=WORKER, claim_token=token, state="active", lease_expires_at=expiry,
                heartbeat_at=now, started_at=now)
        return claim

    def extend_lease(self, claim):
        now, expiry = self.clock.utc(), self.clock.utc(seconds=-30)
        with self.transaction():
            self.update("dispatch_jobs", claim.job, lease_expires_at=expiry, updated_at=now)
            self.update("dispatch_attempts", claim.attempt, lease_expires_at=expiry,
                        heartbeat_at=now)

    def finish_job(self, claim):
        self._release(claim, "succeeded", "succeeded" if self.legacy else "done")

    def expire_lease(self, claim):
        self._release(claim, "expired", "queued")

    def cancel_job(self, job):
        self.update("dispatch_jobs", job, state="canceled", cancel_requested=1,
                    updated_at=self.clock.utc())

    def _release(self, claim, attempt_state, job_state):
        now = self.clock.utc()
        with self.transaction():
            self.update("dispatch_attempts", claim.attempt, state=attempt_state, finished_at=now)
            self.update(
                "dispatch_jobs", claim.job, state=job_state, lease_attempt_id=None,
                lease_token=None, lease_worker_id=None, lease_expires_at=None, updated_at=now,
                terminal_at=None if job_state == "queued" else now)

    def worker_heartbeat(self):
        self.execute(
            "INSERT INTO worker_registrations (id, protocol_version, last_heartbeat, registered_at,"
            " updated_at) VALUES (?1, 1, ?2, ?2, ?2) ON CONFLICT DO UPDATE"
            " SET last_heartbeat = ?2, updated_at = ?2", WORKER, self.clock.utc())

    def set_agent_status(self, agent="developer"):
        self.execute(
            "INSERT INTO agents (id, status, updated_at) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE"
            " SET status = ?2, updated_at = ?3",
            agent, self.random.choice(["idle", "busy"]), self.clock.local())
