-- From Apiary 0.13 to 0.17.

ALTER TABLE task_executions ADD COLUMN time_thinking_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE task_executions ADD COLUMN time_writing_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE task_executions ADD COLUMN time_model_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE task_executions ADD COLUMN time_tool_wait_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE task_executions ADD COLUMN time_other_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE task_executions ADD COLUMN time_background_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE task_executions ADD COLUMN slow_tools TEXT;

ALTER TABLE step_runs ADD COLUMN time_thinking_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE step_runs ADD COLUMN time_writing_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE step_runs ADD COLUMN time_model_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE step_runs ADD COLUMN time_tool_wait_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE step_runs ADD COLUMN time_other_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE step_runs ADD COLUMN time_background_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE step_runs ADD COLUMN slow_tools TEXT;

CREATE TABLE improvement_runs (
  id TEXT PRIMARY KEY, effort TEXT NOT NULL, focus TEXT, window_start TIMESTAMP,
  window_end TIMESTAMP, scope TEXT, evidence_digest TEXT, advisor_agent TEXT, advisor_runner TEXT,
  advisor_model TEXT, report_path TEXT, applied BOOLEAN NOT NULL DEFAULT 0, applied_at TIMESTAMP,
  cost_usd REAL NOT NULL DEFAULT 0, total_tokens INTEGER NOT NULL DEFAULT 0,
  created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP);
CREATE INDEX idx_improvement_runs_created ON improvement_runs (created_at DESC);

CREATE TABLE improvement_findings (
  id TEXT PRIMARY KEY, run_id TEXT NOT NULL, finding_id TEXT, scope TEXT NOT NULL, focus TEXT,
  severity TEXT, confidence TEXT, symptom TEXT, rationale TEXT, target_file TEXT,
  baseline_metrics TEXT, patch TEXT, machine_checked BOOLEAN NOT NULL DEFAULT 0,
  state TEXT NOT NULL, reject_reason TEXT);
CREATE INDEX idx_improvement_findings_run ON improvement_findings (run_id);
CREATE INDEX idx_improvement_findings_scope ON improvement_findings (scope, state);
