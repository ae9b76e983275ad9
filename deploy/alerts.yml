# Example alert rules for Prometheus. docs/how-to/monitor.md says what to scrape. They are written for one cluster.
groups:
  - name: drover-control-plane
    rules:
      - alert: DroverUnseen
        expr: absent(drover_cluster_writable)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No gateway gives metrics. See that one runs, and that Prometheus's token is good.
      - alert: DroverCannotCommit
        expr: max(drover_cluster_writable) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No change can be made. Guests run on. Run `drover doctor`.
      - alert: DroverNoMonitor
        expr: max(drover_cluster_monitor_heard) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No host-monitor is heard, so hosts get no orders and nothing fails over.
      - alert: DroverRecovering
        expr: max(drover_cluster_recovering) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A restored log waits for its hosts. Start their agents, or run `drover admin waive`.
      - alert: DroverRevocationFailing
        expr: min(drover_cluster_revocation_failing) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: NATS may still admit revoked logins. `drover doctor` says why.
      - alert: DroverLeaderChanging
        expr: sum(increase(drover_manager_terms_total[15m])) > 3
        labels: { severity: warning }
        annotations:
          summary: Managers keep standing down. Their logs say why.
      - alert: DroverSlowCommits
        expr: histogram_quantile(0.99, sum by (le) (rate(drover_manager_commit_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Commits take over a second. Look at Postgres's disk and its standby.
      - alert: DroverCommandCrashed
        expr: increase(drover_manager_commands_total{outcome="crashed"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: A command met a bug. The log of {{ $labels.instance }} has the trace.
      - alert: DroverFollowerStuck
        expr: drover_follower_lag_events > 0 and changes(drover_follower_position[5m]) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The follower {{ $labels.follower }} is behind the log, and does not move.
      - alert: DroverGatewayErrors
        expr: sum(rate(drover_gateway_requests_total{status=~"5.."}[5m])) / sum(rate(drover_gateway_requests_total[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over one request in twenty fails.
      - alert: DroverProcessStalls
        expr: histogram_quantile(0.99, rate(drover_event_loop_lag_seconds_bucket[5m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The process at {{ $labels.instance }} stalls for over a second. It may lack processor time.
      - alert: DroverCertificateExpiring
        expr: drover_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.certificate }} certificate of {{ $labels.instance }} expires within 30 days.

  - name: drover-hosts
    rules:
      - alert: DroverHostDown
        expr: max(drover_hosts{state="down"}) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A host is silent, and not fenced. `drover status` says what it waits for.
      - alert: DroverHostFenced
        expr: max(increase(drover_monitor_fences_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A host was fenced. `drover host list` shows which.
      - alert: DroverCannotFence
        expr: drover_monitor_can_fence == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The monitor at {{ $labels.instance }} cannot use the shared folder. Drop this rule if you have none.
      - alert: DroverAgentUnanswered
        expr: drover_agent_orders_age_seconds > 30
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The agent at {{ $labels.instance }} gets no orders.

  - name: drover-guests
    rules:
      - alert: DroverInstancesStuck
        expr: max by (state) (drover_instances{state=~"held|broken|orphaned"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Some instances are {{ $labels.state }}. `drover status` says why.
      - alert: DroverInstancesWaiting
        expr: max(drover_instances{state="pending"}) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Instances have been waiting for hosts. `drover status` says why.
      - alert: DroverBackupsBad
        expr: max by (state) (drover_backups{state=~"failed|damaged"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Some backups are listed as {{ $labels.state }}. `drover backup list` shows which.
      - alert: DroverMemoryScarce
        expr: max(drover_capacity_used{resource="memory_bytes"} / drover_capacity{resource="memory_bytes"}) > 0.9
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Over 90% of the hosts' memory is held.
      - alert: DroverQuotaNearlyUsed
        expr: max by (project, resource) (drover_project_used / drover_project_quota) > 0.9
        for: 30m
        labels: { severity: info }
        annotations:
          summary: The project {{ $labels.project }} has used over 90% of its {{ $labels.resource }}.
