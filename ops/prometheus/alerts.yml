groups:
  - name: quorate
    rules:
      - alert: QuorateDown
        expr: up{job="quorate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The validator does not answer
          description: Read its log. Exit code 78 means that its key is live elsewhere.

      - alert: QuorateRestarting
        expr: resets(quorate_uptime_seconds[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: The validator keeps restarting
          description: The last error of each run in its log names the cause.

      - alert: QuorateNotReady
        expr: quorate_ready == 0 and quorate_alarms == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The validator cannot follow its chain
          description: Run `quorate doctor`.

      - alert: QuorateAlarm
        expr: quorate_alarms > 0
        labels: {severity: critical}
        annotations:
          summary: An alarm waits for the operator
          description: Run `quorate alarm list`.

      - alert: QuorateTooFewPeers
        expr: quorate_peers + 1 < quorate_quorum
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Too few validators are connected for a quorum
          description: Run `quorate doctor`, and ask the other operators.

      - alert: QuorateSnapshotMissed
        expr: increase(quorate_missed_snapshots_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: An epoch began with no certified snapshot
          description: "`quorate status` gives the reason among its reports."

      - alert: QuorateRoundsStuck
        expr: |
          min_over_time(quorate_open_rounds[10m]) > 0
          and ignoring (kind) increase(quorate_certificates_total{kind="round"}[10m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Rounds are open, and none is being certified
          description: "`quorate status` says what holds them back."

      - alert: QuorateValidatorNotSigning
        expr: |
          quorate_recent_roots{result="missed"} > 2
          and ignoring (result)
          quorate_recent_roots{result="missed"} > ignoring (result) quorate_recent_roots{result="signed"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Validator {{ $labels.validator }} missed most of the latest roots
          description: "Tell its operator: the set now tolerates one fault fewer."

      - alert: QuorateEndpointUnhealthy
        expr: min without (purpose) (quorate_endpoint_healthy) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Endpoint {{ $labels.index }} is not healthy
          description: "`quorate status` says why. The node uses another, if it has one."

      - alert: QuorateFinalityStalled
        expr: quorate_finality_lag_seconds > 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The chain has finalized nothing for an hour
          description: Check the endpoint's consensus client. New sets and Interfold wait for finality.

      - alert: QuorateClockSkew
        expr: abs(quorate_clock_skew_seconds) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The clock and the head's time are over a minute apart
          description: "`quorate doctor` tells a wrong clock from an endpoint that lags."

      - alert: QuorateOutboxStuck
        expr: |
          min_over_time(quorate_outbox[10m]) > 0
          and ignoring (result) increase(quorate_deliveries_total{result="accepted"}[10m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The Hub accepts no deliveries
          description: "`quorate status` gives its answer. Nothing is lost meanwhile."

      - alert: QuorateSettlementBlocked
        expr: quorate_settlement_problem == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A reward receipt cannot be settled
          description: "`quorate status` says whether the wallet, the fees or a vault is the cause."

      - alert: QuorateMalformedMessages
        expr: increase(quorate_malformed_total[15m]) > 20
        labels: {severity: warning}
        annotations:
          summary: Many malformed messages come from the {{ $labels.source }}
          description: Set `log_level` to debug to see what is wrong with them.
