-- From Apiary 0.17 to the newest.

ALTER TABLE workflow_instances ADD COLUMN blocked_reason TEXT;

ALTER TABLE step_runs ADD COLUMN blocked_reason TEXT;
ALTER TABLE step_runs ADD COLUMN skipped_reason TEXT;

ALTER TABLE internal_tasks ADD COLUMN blocked_reason TEXT;
CREATE INDEX idx_internal_tasks_created_id ON internal_tasks (created_at DESC, id DESC);

-- Rebuilt for its new unique key, which renumbers the rowids.
CREATE TABLE rebuilt (
  id TEXT PRIMARY KEY, workflow_instance_id TEXT NOT NULL, task_id TEXT, workflow_id TEXT,
  step_id TEXT NOT NULL, message TEXT, approvers TEXT NOT NULL DEFAULT '[]',
  delegates TEXT NOT NULL DEFAULT '{}', required_approvals INTEGER NOT NULL DEFAULT 1,
  fields TEXT NOT NULL DEFAULT '[]', status TEXT NOT NULL DEFAULT 'pending',
  response_values TEXT NOT NULL DEFAULT '{}', feedback TEXT, responded_by TEXT,
  response_channel TEXT, idempotency_key TEXT, created_at DATETIME NOT NULL, expires_at DATETIME,
  reminded_at DATETIME, escalated_at DATETIME, responded_at DATETIME,
  attempt INTEGER NOT NULL DEFAULT 1, outcomes TEXT NOT NULL DEFAULT '[]', outcome TEXT,
  UNIQUE (idempotency_key), UNIQUE (workflow_instance_id, step_id, attempt));
INSERT INTO rebuilt SELECT *, 1, '[]', NULL FROM approval_requests ORDER BY id;
DROP TABLE approval_requests;
ALTER TABLE rebuilt RENAME TO approval_requests;
CREATE INDEX idx_approval_requests_status ON approval_requests (status, created_at);
CREATE INDEX idx_approval_requests_instance ON approval_requests (workflow_instance_id);

ALTER TABLE approval_responses ADD COLUMN outcome TEXT;

CREATE TABLE agent_questions (
  id TEXT PRIMARY KEY, workflow_instance_id TEXT, step_id TEXT, task_id TEXT, agent_id TEXT,
  question TEXT NOT NULL, options TEXT NOT NULL DEFAULT '[]',
  allow_free_text INTEGER NOT NULL DEFAULT 1, status TEXT NOT NULL DEFAULT 'pending', answer TEXT,
  answer_reason TEXT, answered_by TEXT, created_at DATETIME NOT NULL, expires_at DATETIME,
  answered_at DATETIME);
CREATE INDEX idx_agent_questions_pending ON agent_questions (status, created_at);
CREATE INDEX idx_agent_questions_instance ON agent_questions (workflow_instance_id);

DROP TABLE dispatcher_state;
