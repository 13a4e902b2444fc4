# Each alert has a healthy validator that comes close to it, and a sick one. Samples are a minute apart.
rule_files:
  - alerts.yml

tests:
  - interval: 1m
    input_series:
      - {series: 'up{instance="healthy",job="quorate"}', values: 1x4 0 1x70}
      - {series: 'up{instance="sick",job="quorate"}', values: 1x4 0x70}
    alert_rule_test:
      - {eval_time: 6m, alertname: QuorateDown}
      - eval_time: 8m
        alertname: QuorateDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick, job: quorate}
            exp_annotations:
              summary: The validator does not answer
              description: Read its log. Exit code 78 means that its key is live elsewhere.

  - interval: 1m
    input_series:
      - {series: 'quorate_uptime_seconds{instance="healthy"}', values: 600+60x4 0+60x70}
      - {series: 'quorate_uptime_seconds{instance="sick"}', values: 600+60x4 0 60 0 60 0+60x70}
    alert_rule_test:
      - {eval_time: 8m, alertname: QuorateRestarting}
      - eval_time: 10m
        alertname: QuorateRestarting
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: The validator keeps restarting
              description: The last error of each run in its log names the cause.

  - interval: 1m
    input_series:
      - {series: 'quorate_ready{instance="healthy"}', values: 1x4 0x70}
      - {series: 'quorate_ready{instance="sick"}', values: 1x4 0x70}
      - {series: 'quorate_alarms{instance="healthy"}', values: 0x4 1x70}
      - {series: 'quorate_alarms{instance="sick"}', values: 0x75}
    alert_rule_test:
      - {eval_time: 9m, alertname: QuorateNotReady}
      - eval_time: 11m
        alertname: QuorateNotReady
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick}
            exp_annotations:
              summary: The validator cannot follow its chain
              description: Run `quorate doctor`.

  - interval: 1m
    input_series:
      - {series: 'quorate_alarms{instance="healthy"}', values: 0x75}
      - {series: 'quorate_alarms{instance="sick"}', values: 0x4 1x70}
    alert_rule_test:
      - {eval_time: 4m, alertname: QuorateAlarm}
      - eval_time: 6m
        alertname: QuorateAlarm
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick}
            exp_annotations:
              summary: An alarm waits for the operator
              description: Run `quorate alarm list`.

  - interval: 1m
    input_series:
      - {series: 'quorate_peers{instance="healthy"}', values: 3x4 2x70}
      - {series: 'quorate_peers{instance="sick"}', values: 3x4 1x70}
      - {series: 'quorate_quorum{instance="healthy"}', values: 3x75}
      - {series: 'quorate_quorum{instance="sick"}', values: 3x75}
    alert_rule_test:
      - {eval_time: 7m, alertname: QuorateTooFewPeers}
      - eval_time: 9m
        alertname: QuorateTooFewPeers
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick}
            exp_annotations:
              summary: Too few validators are connected for a quorum
              description: Run `quorate doctor`, and ask the other operators.

  - interval: 1m
    input_series:
      - {series: 'quorate_missed_snapshots_total{instance="healthy"}', values: 2x4 0x70}
      - {series: 'quorate_missed_snapshots_total{instance="sick"}', values: 0x4 1x70}
    alert_rule_test:
      - {eval_time: 4m, alertname: QuorateSnapshotMissed}
      - eval_time: 6m
        alertname: QuorateSnapshotMissed
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick}
            exp_annotations:
              summary: An epoch began with no certified snapshot
              description: "`quorate status` gives the reason among its reports."

  - interval: 1m
    input_series:
      - {series: 'quorate_open_rounds{instance="healthy"}', values: 0x4 3x70}
      - {series: 'quorate_open_rounds{instance="sick"}', values: 0x4 3x70}
      - {series: 'quorate_certificates_total{instance="healthy",kind="round"}', values: 0+1x75}
      - {series: 'quorate_certificates_total{instance="sick",kind="round"}', values: 7x75}
    alert_rule_test:
      - {eval_time: 19m, alertname: QuorateRoundsStuck}
      - eval_time: 21m
        alertname: QuorateRoundsStuck
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: Rounds are open, and none is being certified
              description: "`quorate status` says what holds them back."

  - interval: 1m
    input_series:
      - {series: 'quorate_recent_roots{instance="healthy",result="missed",validator="3"}', values: 0x4 5x70}
      - {series: 'quorate_recent_roots{instance="sick",result="missed",validator="3"}', values: 0x4 5x70}
      - {series: 'quorate_recent_roots{instance="healthy",result="signed",validator="3"}', values: 20x75}
      - {series: 'quorate_recent_roots{instance="sick",result="signed",validator="3"}', values: 2x75}
    alert_rule_test:
      - {eval_time: 19m, alertname: QuorateValidatorNotSigning}
      - eval_time: 21m
        alertname: QuorateValidatorNotSigning
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, result: missed, validator: "3"}
            exp_annotations:
              summary: Validator 3 missed most of the latest roots
              description: "Tell its operator: the set now tolerates one fault fewer."

  - interval: 1m
    input_series:
      - {series: 'quorate_finality_lag_seconds{instance="healthy"}', values: 1100x75}
      - {series: 'quorate_finality_lag_seconds{instance="sick"}', values: 800x4 4000x70}
    alert_rule_test:
      - {eval_time: 14m, alertname: QuorateFinalityStalled}
      - eval_time: 16m
        alertname: QuorateFinalityStalled
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: The chain has finalized nothing for an hour
              description: Check the endpoint's consensus client. New sets and Interfold wait for finality.

  - interval: 1m
    input_series:
      - {series: 'quorate_clock_skew_seconds{instance="healthy"}', values: 14x75}
      - {series: 'quorate_clock_skew_seconds{instance="sick"}', values: 3x4 -90x70}
    alert_rule_test:
      - {eval_time: 14m, alertname: QuorateClockSkew}
      - eval_time: 16m
        alertname: QuorateClockSkew
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: The clock and the head's time are over a minute apart
              description: "`quorate doctor` tells a wrong clock from an endpoint that lags."

  - interval: 1m
    input_series:
      - {series: 'quorate_outbox{instance="healthy"}', values: 0x4 9x70}
      - {series: 'quorate_outbox{instance="sick"}', values: 0x4 9x70}
      - {series: 'quorate_deliveries_total{instance="healthy",result="accepted"}', values: 0+5x75}
      - {series: 'quorate_deliveries_total{instance="sick",result="accepted"}', values: 40x75}
    alert_rule_test:
      - {eval_time: 19m, alertname: QuorateOutboxStuck}
      - eval_time: 21m
        alertname: QuorateOutboxStuck
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: The Hub accepts no deliveries
              description: "`quorate status` gives its answer. Nothing is lost meanwhile."

  - interval: 1m
    input_series:
      - {series: 'quorate_settlement_problem{instance="healthy"}', values: 0x4 1x5 0x64}
      - {series: 'quorate_settlement_problem{instance="sick"}', values: 0x4 1x70}
    alert_rule_test:
      - {eval_time: 19m, alertname: QuorateSettlementBlocked}
      - eval_time: 21m
        alertname: QuorateSettlementBlocked
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: A reward receipt cannot be settled
              description: "`quorate status` says whether the wallet, the fees or a vault is the cause."

  - interval: 1m
    input_series:
      - {series: 'quorate_malformed_total{instance="healthy",source="hub"}', values: 0+1x75}
      - {series: 'quorate_malformed_total{instance="sick",source="hub"}', values: 0x4 100x70}
    alert_rule_test:
      - {eval_time: 4m, alertname: QuorateMalformedMessages}
      - eval_time: 6m
        alertname: QuorateMalformedMessages
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, source: hub}
            exp_annotations:
              summary: Many malformed messages come from the hub
              description: Set `log_level` to debug to see what is wrong with them.

  - interval: 1m
    input_series:
      - {series: 'quorate_endpoint_healthy{instance="healthy",purpose="staking",index="0"}', values: 1x4 0x9 1x60}
      - {series: 'quorate_endpoint_healthy{instance="sick",purpose="staking",index="1"}', values: 1x4 0x70}
      - {series: 'quorate_endpoint_healthy{instance="sick",purpose="settlement",index="1"}', values: 1x75}
    alert_rule_test:
      - {eval_time: 19m, alertname: QuorateEndpointUnhealthy}
      - eval_time: 21m
        alertname: QuorateEndpointUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, index: "1"}
            exp_annotations:
              summary: Endpoint 1 is not healthy
              description: "`quorate status` says why. The node uses another, if it has one."
