# For `promtool test rules`.
rule_files: [../../../deploy/chart/files/alerts.yaml]
tests:
  - name: a busy cluster, where some pod always waits
    interval: 1m
    input_series:
      - {series: 'bayplan_leader', values: '1x90'}
      - {series: 'bayplan_last_pass_timestamp_seconds', values: '1+60x90'}
      - {series: 'bayplan_waiting_since_timestamp_seconds', values: '1+60x90'}
      - {series: 'bayplan_pool_pods{pool="a"}', values: '100x90'}
      - {series: 'bayplan_evictions_total{pool="a",cause="Underutilized"}', values: '0+1x90'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: []
  - name: the cloud has no capacity
    interval: 1m
    input_series:
      - {series: 'bayplan_leader', values: '1x90'}
      - {series: 'bayplan_last_pass_timestamp_seconds', values: '1+60x90'}
      - {series: 'bayplan_waiting_since_timestamp_seconds', values: '60x90'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="BayplanPodsWaiting"}', value: 1}]
  - name: the leader cannot plan
    interval: 1m
    input_series:
      - {series: 'bayplan_leader', values: '1x90'}
      - {series: 'bayplan_last_pass_timestamp_seconds', values: '60x90'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="BayplanStalled"}', value: 1}]
  - name: every replica is down
    interval: 1m
    input_series:
      - {series: 'bayplan_leader', values: '1x5'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="BayplanNoLeader"}', value: 1}]
  - name: pods are moved in a loop
    interval: 1m
    input_series:
      - {series: 'bayplan_leader', values: '1x90'}
      - {series: 'bayplan_last_pass_timestamp_seconds', values: '1+60x90'}
      - {series: 'bayplan_pool_pods{pool="a"}', values: '100x90'}
      - {series: 'bayplan_evictions_total{pool="a",cause="Underutilized"}', values: '0+5x90'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{alertname="BayplanChurn"}', value: 1}]
