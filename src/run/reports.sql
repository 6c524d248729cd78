-- Apiary's report views. pgsink_reports() reads this file, and docs/reports.md describes the result.
--
-- The CREATE TABLE statements are never run. They list all that a report may read of the replica,
-- which keeps prompts and outputs out of the views. A column that the replica lacks reads as NULL,
-- and a table that it lacks as empty. Each statement ends at a semicolon that ends a line.

CREATE TABLE apiary_sync_state (apiary_instance text);

CREATE TABLE approval_requests (
  apiary_instance text, workflow_instance_id text, step_id text, status text,
  created_at timestamptz, apiary_deleted_at timestamptz);

CREATE TABLE internal_tasks (
  apiary_instance text, id text, title text, state text, created_at timestamptz,
  updated_at timestamptz);

CREATE TABLE source_bindings (
  apiary_instance text, task_id text, source_item_url text, apiary_deleted_at timestamptz);

CREATE TABLE step_runs (
  apiary_instance text, workflow_instance_id text, step_id text, state text, skipped_cached boolean,
  started_at timestamptz, finished_at timestamptz, cost_usd float8, apiary_deleted_at timestamptz);

CREATE TABLE task_executions (
  apiary_instance text, agent_id text, runner text, model text, title text, task_number text,
  task_url text, workflow_instance_id text, step_id text, status text, failure_kind text,
  created_at timestamptz, started_at timestamptz, heartbeat_at timestamptz, duration_ms bigint,
  num_turns bigint, input_tokens bigint, output_tokens bigint, total_tokens bigint,
  cache_read_tokens bigint, cost_usd float8, time_thinking_ms bigint, time_writing_ms bigint,
  time_tool_wait_ms bigint, time_model_ms bigint, time_other_ms bigint,
  apiary_deleted_at timestamptz);

CREATE TABLE workflow_instances (
  apiary_instance text, id text, workflow_id text, source_id text, task_id text, state text,
  blocked_reason text, created_at timestamptz, updated_at timestamptz,
  apiary_deleted_at timestamptz);

CREATE VIEW cost_by_day AS
SELECT apiary_instance, created_at::date AS day, count(*) AS runs, sum(cost_usd) AS cost,
       sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
       sum(total_tokens) AS total_tokens
FROM task_executions
GROUP BY 1, 2 ORDER BY 1, 2;
COMMENT ON VIEW cost_by_day IS 'Runs, tokens and cost for each day in the session''s time zone';

CREATE VIEW cost_by_agent AS
SELECT apiary_instance, agent_id, count(*) AS runs, sum(total_tokens) AS tokens,
       sum(cost_usd) AS cost
FROM task_executions
GROUP BY 1, 2 ORDER BY cost DESC NULLS LAST, 1, 2;
COMMENT ON VIEW cost_by_agent IS 'Runs, tokens and cost for each agent';

CREATE VIEW cost_by_model AS
SELECT apiary_instance, agent_id, runner, model, count(*) AS runs,
       round(avg((status = 'success')::int), 3) AS success_rate,
       round(avg(duration_ms)) AS mean_ms, round(avg(num_turns), 1) AS mean_turns,
       sum(cost_usd) AS cost, avg(cost_usd) AS mean_cost,
       (SELECT jsonb_object_agg(kind, n)
        FROM (SELECT kind, count(*) AS n
              FROM unnest(array_agg(failure_kind) FILTER (WHERE failure_kind <> '')) AS kind
              GROUP BY kind) AS kinds) AS failures
FROM task_executions
GROUP BY 1, 2, 3, 4 ORDER BY cost DESC NULLS LAST, 1, 2, 3, 4;
COMMENT ON VIEW cost_by_model IS 'Success, time and cost for each agent, runner and model';

CREATE VIEW today AS
SELECT apiary_instance, coalesce(tasks_finished, 0) AS tasks_finished, task_success_rate,
       mean_task_time,
       round(coalesce(tasks_finished, 0)
             / greatest(extract(epoch FROM now() - current_date) / 3600, 1), 1) AS tasks_an_hour,
       coalesce(runs, 0) AS runs, run_success_rate, mean_run_ms, coalesce(cost, 0) AS cost
FROM (SELECT DISTINCT apiary_instance FROM apiary_sync_state) AS replicated
FULL JOIN (SELECT apiary_instance, count(*) AS tasks_finished,
                  round(avg((state = 'done')::int), 3) AS task_success_rate,
                  avg(updated_at - created_at) AS mean_task_time
           FROM internal_tasks
           WHERE updated_at >= (SELECT current_date::timestamptz) AND state IN ('done', 'failed')
           GROUP BY 1) AS tasks USING (apiary_instance)
FULL JOIN (SELECT apiary_instance, count(*) AS runs,
                  round(avg((status = 'success')::int)
                        FILTER (WHERE status IN ('success', 'failed')), 3) AS run_success_rate,
                  round(avg(duration_ms) FILTER (WHERE status IN ('success', 'failed')))
                    AS mean_run_ms,
                  sum(cost_usd) AS cost
           FROM task_executions
           WHERE created_at >= (SELECT current_date::timestamptz)
           GROUP BY 1) AS runs USING (apiary_instance)
ORDER BY 1;
COMMENT ON VIEW today IS 'Tasks, runs and cost since midnight in the session''s time zone';

-- A resumed workflow copies its finished steps, with their times and cost, and sets skipped_cached.
CREATE VIEW step_failures AS
SELECT s.apiary_instance, w.workflow_id, s.step_id, count(*) AS runs,
       count(*) FILTER (WHERE s.state IN ('done', 'passed') AND s.skipped_cached IS NOT TRUE) AS done,
       count(*) FILTER (WHERE s.state = 'failed') AS failed,
       count(*) FILTER (WHERE s.state LIKE 'skipped%' OR s.skipped_cached) AS skipped,
       avg(s.finished_at - s.started_at) FILTER (WHERE s.skipped_cached IS NOT TRUE) AS mean_time,
       max(s.started_at) FILTER (WHERE s.state = 'failed') AS last_failed_at
FROM step_runs s
LEFT JOIN workflow_instances w
  ON (w.apiary_instance, w.id) = (s.apiary_instance, s.workflow_instance_id)
GROUP BY 1, 2, 3 ORDER BY failed DESC, 1, 2, 3;
COMMENT ON VIEW step_failures IS 'How often each step of each workflow passed, failed or was skipped';

CREATE VIEW workflow_durations AS
SELECT apiary_instance, workflow_id, count(*) AS finished,
       percentile_disc(0.5) WITHIN GROUP (ORDER BY updated_at - created_at) AS p50,
       percentile_disc(0.9) WITHIN GROUP (ORDER BY updated_at - created_at) AS p90,
       max(updated_at - created_at) AS longest,
       percentile_disc(0.5) WITHIN GROUP (ORDER BY active.time) AS active_p50,
       percentile_disc(0.9) WITHIN GROUP (ORDER BY active.time) AS active_p90
FROM workflow_instances
LEFT JOIN (SELECT apiary_instance, workflow_instance_id AS id,
                  (SELECT sum(upper(span) - lower(span))
                   FROM unnest(range_agg(tstzrange(started_at, finished_at))) AS span) AS time
           FROM step_runs
           WHERE finished_at >= started_at AND skipped_cached IS NOT TRUE
           GROUP BY 2, 1) AS active USING (apiary_instance, id)
WHERE state IN ('done', 'failed')
GROUP BY 1, 2 ORDER BY 1, 2;
COMMENT ON VIEW workflow_durations IS 'Elapsed and active time of finished workflows';

CREATE VIEW workflow_costs AS
SELECT apiary_instance, workflow_id, count(*) FILTER (WHERE state = 'done') AS completed,
       sum(cost) / nullif(count(*) FILTER (WHERE state = 'done'), 0) AS cost_each,
       sum(waste) AS rework, sum(cost) AS cost
FROM workflow_instances
FULL JOIN (SELECT apiary_instance, id, sum(cost) AS cost, sum(waste) AS waste
           FROM (SELECT apiary_instance, workflow_instance_id AS id, sum(cost_usd) AS cost,
                        sum(cost_usd) - max(cost_usd) AS waste
                 FROM step_runs
                 WHERE skipped_cached IS NOT TRUE
                 GROUP BY 2, 1, step_id) AS steps
           GROUP BY 2, 1) AS spent USING (apiary_instance, id)
GROUP BY 1, 2 ORDER BY 1, 2;
COMMENT ON VIEW workflow_costs IS 'What a completed workflow costs, and what repeated steps waste';

CREATE VIEW step_time AS
SELECT apiary_instance, step_id,
       round(sum(time_thinking_ms) / nullif(sum(measured), 0), 2) AS thinking,
       round(sum(time_writing_ms) / nullif(sum(measured), 0), 2) AS writing,
       round(sum(time_tool_wait_ms) / nullif(sum(measured), 0), 2) AS tools,
       round(sum(time_model_ms) / nullif(sum(measured), 0), 2) AS model,
       round(sum(time_other_ms) / nullif(sum(measured), 0), 2) AS other,
       round(sum(cache_read_tokens) / nullif(sum(input_tokens), 0), 2) AS cache_share,
       count(*) - count(DISTINCT workflow_instance_id COLLATE "C") AS failovers
FROM task_executions,
     LATERAL (SELECT time_thinking_ms + time_writing_ms + time_tool_wait_ms + time_model_ms
                     + time_other_ms AS measured) AS total
WHERE workflow_instance_id <> ''
GROUP BY 1, 2 ORDER BY 1, 2;
COMMENT ON VIEW step_time IS 'Where each step''s time goes, and how much input comes from the cache';

-- An instance that archive_as made has no state, and nothing in it will ever finish. An approval
-- outlives its deleted workflow in the source. Its message is left out, since it may quote an output.
CREATE VIEW open_work AS
SELECT *
FROM (SELECT apiary_instance, 'execution' AS what, title, step_id, started_at AS since,
             task_url AS url,
             CASE WHEN heartbeat_at > now() - interval '60 seconds' THEN 'alive' ELSE 'silent' END
               AS state
      FROM task_executions
      WHERE status = 'running' AND apiary_deleted_at IS NULL
      UNION ALL
      SELECT w.apiary_instance, 'workflow', t.title,
             (SELECT min(step_id) FROM step_runs s
              WHERE (s.apiary_instance, s.workflow_instance_id) = (w.apiary_instance, w.id)
                AND s.finished_at IS NULL AND s.apiary_deleted_at IS NULL),
             w.updated_at,
             (SELECT min(source_item_url) FROM source_bindings b
              WHERE (b.apiary_instance, b.task_id) = (w.apiary_instance, w.task_id)
                AND b.apiary_deleted_at IS NULL),
             concat_ws(': ', w.state, nullif(w.blocked_reason, ''))
      FROM workflow_instances w
      LEFT JOIN internal_tasks t ON (t.apiary_instance, t.id) = (w.apiary_instance, w.task_id)
      WHERE w.state NOT IN ('done', 'failed', 'canceled') AND w.apiary_deleted_at IS NULL
      UNION ALL
      SELECT a.apiary_instance, 'approval', t.title, a.step_id, a.created_at, NULL, a.status
      FROM approval_requests a
      JOIN workflow_instances w
        ON (w.apiary_instance, w.id) = (a.apiary_instance, a.workflow_instance_id)
      LEFT JOIN internal_tasks t ON (t.apiary_instance, t.id) = (w.apiary_instance, w.task_id)
      WHERE a.status IN ('pending', 'escalated') AND a.apiary_deleted_at IS NULL
        AND w.apiary_deleted_at IS NULL) AS work
WHERE apiary_instance IN (SELECT apiary_instance FROM apiary_sync_state)
ORDER BY since;
COMMENT ON VIEW open_work IS 'Running executions, unfinished workflows and pending approvals';

CREATE VIEW cost_by_ticket AS
SELECT e.apiary_instance, e.task_number AS ticket, w.source_id, w.workflow_id, e.model,
       count(*) AS runs, sum(e.total_tokens) AS tokens, sum(e.cost_usd) AS cost,
       max(e.created_at) AS last_run_at
FROM task_executions e
LEFT JOIN workflow_instances w
  ON (w.apiary_instance, w.id) = (e.apiary_instance, e.workflow_instance_id)
GROUP BY 1, 2, 3, 4, 5 ORDER BY cost DESC NULLS LAST, 1, 2, 3, 4, 5;
COMMENT ON VIEW cost_by_ticket IS 'Runs, tokens and cost for each ticket, workflow and model';
