# Prometheus alert rules for pgsink. Scrape with honor_labels: true; monitoring.md says why.
groups:
  - name: pgsink
    rules:
      - alert: PgsinkDown
        expr: pgsink_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not being replicated"
          description: See state and last_error in pgsink_status.

      - alert: PgsinkLagging
        expr: max without (table) (pgsink_table_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is more than five minutes behind"
          description: Its job may not be running, or a pass may be waiting for a lock.

      - alert: PgsinkPassesFailing
        expr: increase(pgsink_pass_errors_total[30m]) > 3 and pgsink_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Passes of {{ $labels.instance }} keep failing between successes"
          description: See the column error in pgsink_history.

      - alert: PgsinkRowsRefused
        expr: increase(pgsink_rows_quarantined_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Rows of {{ $labels.instance }} were refused in the last hour"
          description: The quarantine table in the target schema has them, with the reasons.

      - alert: PgsinkSlotRetainsWal
        expr: pgsink_retained_wal_bytes > 5 * 1024 * 1024 * 1024
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The slot of {{ $labels.instance }} retains over 5 GB of WAL on its source"
          description: Get its passes going again, or free the slot with pgsink_stop.

      - alert: PgsinkMetricsMissing
        expr: last_over_time(pgsink_up[1d]) unless pgsink_up
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has stopped reporting"
          description: The scrape fails, or the server was dropped. This alert ends after a day.
