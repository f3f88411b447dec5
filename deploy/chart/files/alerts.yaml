groups:
  - name: bayplan
    rules:
      - alert: BayplanNoLeader
        expr: absent(bayplan_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller leads, so no node is bought or removed.
      - alert: BayplanStalled
        expr: time() - max(bayplan_last_pass_timestamp_seconds > 0) > 600
        labels: {severity: critical}
        annotations:
          summary: The leader has not planned for ten minutes. See its log.
      - alert: BayplanPodsWaiting
        expr: time() - min(bayplan_waiting_since_timestamp_seconds > 0) > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A pod has waited a quarter of an hour for a node. Run bayplan explain POD.
      - alert: BayplanChurn
        expr: >-
          sum by (pool) (increase(bayplan_evictions_total{cause="Underutilized"}[1h]))
          > 2 * sum by (pool) (max_over_time(bayplan_pool_pods[1h])) + 10
          or on () sum(bayplan_breakers_tripped{breaker="churn"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Pods are moved over and over. Raise planner.caution, or look for a loop.
      - alert: BayplanBreakerTripped
        expr: max by (breaker) (bayplan_breakers_tripped{breaker!="churn"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A breaker holds launches back. See bayplan status.
      - alert: BayplanPolicyNotReady
        expr: max(bayplan_policy_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The policy that was asked for does not serve. See bayplan status.
      - alert: BayplanNodesOverdue
        expr: max by (pool, cause) (bayplan_overdue_nodes) > 0
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: Nodes that should go have been held for a day. Run bayplan explain NODE.
