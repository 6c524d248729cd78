defaults:
  since: 2026-01-01
  until: "2027/1/1 08:00:00+01:00"
  exclude_columns: [ok]
  extra_fields:
    at: ${now}
    n: {value: 1.5, type: numeric}
tables:
  task_executions: &rules
    deletes: mark
    json_columns: [xmin]
    types: {cost_usd: numeric}
    extra_fields: {label: "${table}/${row.status}/${source.instance}${$}"}
    filters:
      - {column: status, op: in, value: [success, 1_000]}
      - {column: created_at, op: gte, value: 20260101}
  notes:
    <<: *rules
    class: open_row
    key: [id]
    cursor: created_at
    time_column: created_at
    state: {column: status, terminal: [done]}
    parent: {column: id, table: task_executions, key: id}
    include_columns: [id, status, created_at]
    ignore_global_filters: true
