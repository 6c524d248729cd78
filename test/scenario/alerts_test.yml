# For `promtool test rules`. test_history.py runs it.
rule_files: [../../docs/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'pgsink_up{instance="well"}', values: 1x60}
      - {series: 'pgsink_table_lag_seconds{instance="well",table="a"}', values: 59x60}
      - {series: 'pgsink_pass_errors_total{instance="well"}', values: 7x20 8x40}
      - {series: 'pgsink_rows_quarantined_total{instance="well"}', values: 7x60}
      - {series: 'pgsink_retained_wal_bytes{instance="well"}', values: 1000x60}
      - {series: 'pgsink_up{instance="blip"}', values: 1x37 0 0 0 1x20}
      - {series: 'pgsink_up{instance="down"}', values: 1x10 0x50}
      - {series: 'pgsink_pass_errors_total{instance="down"}', values: 0+1x60}
      - {series: 'pgsink_table_lag_seconds{instance="late",table="a"}', values: 0+60x60}
      - {series: 'pgsink_table_lag_seconds{instance="late",table="b"}', values: 0+60x60}
      - {series: 'pgsink_up{instance="flaky"}', values: 1x60}
      - {series: 'pgsink_pass_errors_total{instance="flaky"}', values: 0+1x60}
      - {series: 'pgsink_rows_quarantined_total{instance="refused"}', values: 0x20 1x40}
      - {series: 'pgsink_retained_wal_bytes{instance="slot"}', values: 9000000000x60}
      - {series: 'pgsink_up{instance="gone"}', values: 1x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="PgsinkDown",instance="down"}', value: 1}
          - {labels: '{alertname="PgsinkLagging",instance="late"}', value: 1}
          - {labels: '{alertname="PgsinkPassesFailing",instance="flaky"}', value: 1}
          - {labels: '{alertname="PgsinkRowsRefused",instance="refused"}', value: 1}
          - {labels: '{alertname="PgsinkSlotRetainsWal",instance="slot"}', value: 1}
          - {labels: '{alertname="PgsinkMetricsMissing",instance="gone"}', value: 1}
