# The thresholds are starting points. PtcGatewayDown expects the scrape job to be called ptc-gateway.
groups:
  - name: ptc-gateway
    rules:
      - alert: PtcGatewayDown
        expr: up{job="ptc-gateway"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The gateway cannot be scraped.
          description: >-
            If it exits with status 2, stderr names the setting, policy or store to mend. If it was killed for memory,
            fit its limit to `max_buffered_bytes`. If it runs, check that Prometheus may reach the admin listener.
      - alert: PtcGatewayErrors
        expr: |
          sum by (instance) (rate(ptc_gateway_requests_total{status=~"5.."}[5m]))
          / sum by (instance) (rate(ptc_gateway_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests end in a 5xx.
          description: >-
            Find the code on stderr, and look it up in docs/reference/errors.md. A 5xx with no such code is upstream's
            own.
      - alert: PtcGatewaySlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(ptc_gateway_added_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The gateway adds over 250 ms to the slowest 1% of requests.
          description: >-
            Near one core of CPU, add replicas. Otherwise check the disk or the database, then your OPA server and any
            rule that changed.
      - alert: PtcGatewayPolicyStale
        expr: ptc_gateway_policy_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The policy's files are broken, so an older policy is in force.
          description: >-
            Mend or revert the edit; `ptc-gateway policy check` gives the line. Do not restart first, because the last
            good policy is only in memory.
      - alert: PtcGatewayManyDenials
        expr: |
          sum by (instance) (rate(ptc_gateway_calls_total{verdict=~"deny|stop", enforced="true"}[10m]))
          / sum by (instance) (rate(ptc_gateway_calls_total[10m])) > 0.25
          and sum by (instance) (increase(ptc_gateway_calls_total[10m])) >= 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of calls are denied.
          description: >-
            Run `ptc-gateway audit report`. After a `policy.loaded` event or a release of the application, suspect that
            change, and try a fix with `policy replay`. Otherwise look for injected instructions with `audit show`.
      - alert: PtcGatewayProgramStopped
        expr: increase(ptc_gateway_programs_total{status="stopped"}[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: A program was stopped.
          description: >-
            Give the id in its `program.ended` event to `ptc-gateway audit show`. Check the calls that were released
            before the stop, which does not undo them.
      - alert: PtcGatewayBudgetExceeded
        expr: increase(ptc_gateway_budgets_exceeded_total{enforced="true"}[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: A {{ $labels.budget }} budget was exceeded.
          description: >-
            `ptc-gateway audit report` shows who spends most. Raise the budget only if the work was wanted.
      - alert: PtcGatewayLimitNearlyUsed
        expr: ptc_gateway_limit_used_ratio >= 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Someone has used 90% of the limit {{ $labels.limit }}.
          description: >-
            The console's Limits page shows who. Raising the limit keeps what was used.
      - alert: PtcGatewayHoldsExpiring
        expr: increase(ptc_gateway_holds_closed_total{outcome="expired"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Held calls expired with no decision.
          description: >-
            The calls were denied. Look on stderr for failed webhooks, and check that the application waits long enough.
      - alert: PtcGatewaySinkBehind
        expr: ptc_gateway_sink_lag_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The sink {{ $labels.sink }} is over five minutes behind.
          description: >-
            Mend the receiver or its credential, as stderr says, and the sink catches up. A sidecar's SQLite spool goes
            with its pod, so put off rollouts.
      - alert: PtcGatewayEventsSetAside
        expr: increase(ptc_gateway_sink_set_aside_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The sink {{ $labels.sink }} refused audit events.
          description: >-
            `ptc-gateway audit set-aside` prints the events and the cause. Mend the receiver's mapping or size limit,
            and load them yourself, because they are not sent again.
      - alert: PtcGatewaySpoolFilling
        expr: ptc_gateway_spool_bytes / ptc_gateway_spool_limit_bytes > 0.8
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The audit spool is over 80% full.
          description: >-
            A full spool refuses requests or drops events, so mend the sink that lags. To gain time, raise
            `audit.spool.max_size` if the disk has room, or remove that sink, which then misses those events. Both need
            a restart, which can lose a sidecar's SQLite spool.
      - alert: PtcGatewayEventsDropped
        expr: increase(ptc_gateway_sink_dropped_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The sink {{ $labels.sink }} lost audit events.
          description: >-
            The latest `audit.gap` event gives the range. Copy it from another sink, if one has it. `when_full: refuse`
            prevents this in enforce mode.
