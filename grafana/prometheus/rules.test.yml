# Run with: promtool test rules grafana/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: an area's first change fires, and stops after 15 minutes
    interval: 1m
    external_labels: {review_page: "http://page"}
    input_series:
      - series: topowatch_news_timestamp_seconds{instance="one", area="Mill & Quay", event="switch_change", switch="S1", state="open"}
        values: _x10 5000x60
    alert_rule_test:
      - {eval_time: 9m, alertname: TopowatchSwitchChanged}
      - eval_time: 10m
        alertname: TopowatchSwitchChanged
        exp_alerts: &switch_opened
          - exp_labels: {severity: page, area: Mill & Quay, event: switch_change, switch: S1, state: open}
            exp_annotations:
              summary: Switch S1 in Mill & Quay went open, and no switching log announced it.
              runbook: docs/runbooks.md#topowatchswitchchanged
              review: http://page/?area=Mill+%26+Quay&kind=switch_change
      - {eval_time: 10m, alertname: TopowatchMeterMoved}
      - {eval_time: 26m, alertname: TopowatchSwitchChanged}

  - name: a restart does not interrupt a firing change, nor does a rebalance fire it again
    interval: 1m
    external_labels: {review_page: "http://page"}
    input_series:
      - series: topowatch_news_timestamp_seconds{instance="one", area="Mill & Quay", event="switch_change", switch="S1", state="open"}
        values: 5000 stale _x8 5000x10 stale _x38 5000x10 stale
      - series: topowatch_news_timestamp_seconds{instance="two", area="Mill & Quay", event="switch_change", switch="S1", state="open"}
        values: _x120 5000x20 9000x10
    alert_rule_test:
      - {eval_time: 8m, alertname: TopowatchSwitchChanged, exp_alerts: *switch_opened}
      - {eval_time: 62m, alertname: TopowatchSwitchChanged}
      - {eval_time: 122m, alertname: TopowatchSwitchChanged}
      # A later change of the same switch is new.
      - {eval_time: 142m, alertname: TopowatchSwitchChanged, exp_alerts: *switch_opened}

  - name: a supply fault pages, a moved meter is a ticket, and counted history is neither
    interval: 1m
    external_labels: {review_page: "http://page"}
    input_series:
      - {series: 'topowatch_news_timestamp_seconds{area="north", event="supply_fault"}', values: 5000x5}
      - {series: 'topowatch_news_timestamp_seconds{area="north", event="phase_change"}', values: 5000x5}
      - {series: 'topowatch_news_timestamp_seconds{area="south", event="feeder_change"}', values: 5000x5}
      - {series: 'topowatch_alerts_total{area="east", kind="switch_change"}', values: 0+3x5}
    alert_rule_test:
      - {eval_time: 5m, alertname: TopowatchSwitchChanged}
      - eval_time: 5m
        alertname: TopowatchSupplyFault
        exp_alerts:
          - exp_labels: {severity: page, area: north, event: supply_fault}
            exp_annotations:
              summary: Several meters in north see a supply fault, such as a blown fuse or a broken neutral.
              runbook: docs/runbooks.md#topowatchsupplyfault
              review: http://page/?area=north&kind=data_quality
      - eval_time: 5m
        alertname: TopowatchMeterMoved
        exp_alerts:
          - exp_labels: {severity: ticket, area: north, event: phase_change}
            exp_annotations:
              summary: A meter in north changed phase.
              runbook: docs/runbooks.md#topowatchmetermoved
              review: http://page/?area=north&kind=phase_change
          - exp_labels: {severity: ticket, area: south, event: feeder_change}
            exp_annotations:
              summary: A meter in south changed feeder.
              runbook: docs/runbooks.md#topowatchmetermoved
              review: http://page/?area=south&kind=feeder_change

  - name: an area is silent by its own cadence, and not because it is set aside
    interval: 1m
    input_series:
      - {series: 'topowatch_area_cadence_seconds{instance="one", area="north"}', values: 900x60}
      - {series: 'topowatch_area_cadence_seconds{instance="one", area="south"}', values: 900x60}
      - {series: 'topowatch_area_cadence_seconds{instance="one", area="failed"}', values: 900x60}
      - {series: 'topowatch_last_delivery_timestamp_seconds{instance="one", area="north"}', values: 0x60}
      - {series: 'topowatch_last_delivery_timestamp_seconds{instance="one", area="south"}', values: 0+60x60}
      - {series: 'topowatch_area_cadence_seconds{instance="two", area="nightly"}', values: 86400x60}
      - {series: 'topowatch_last_delivery_timestamp_seconds{instance="two", area="nightly"}', values: 0x60}
      - {series: 'topowatch_last_delivery_timestamp_seconds{instance="one", area="failed"}', values: 0x60}
      - {series: 'topowatch_area_set_aside{instance="one", area="failed"}', values: 1x60}
    alert_rule_test:
      - {eval_time: 35m, alertname: TopowatchAreaSilent}
      - eval_time: 50m
        alertname: TopowatchAreaSilent
        exp_alerts:
          - exp_labels: {severity: ticket, area: north}
            exp_annotations:
              summary: Readings for north are overdue.
              runbook: docs/runbooks.md#topowatchareasilent

  - name: a withdrawal is a ticket, and pages nobody
    interval: 1m
    external_labels: {review_page: "http://page"}
    input_series:
      - {series: 'topowatch_news_timestamp_seconds{area="north", event="withdrawal"}', values: 5000x5}
    alert_rule_test:
      - {eval_time: 5m, alertname: TopowatchSwitchChanged}
      - eval_time: 5m
        alertname: TopowatchAlertWithdrawn
        exp_alerts:
          - exp_labels: {severity: ticket, area: north, event: withdrawal}
            exp_annotations:
              summary: An earlier alert in north no longer holds.
              runbook: docs/runbooks.md#topowatchalertwithdrawn
              review: http://page/?area=north&status=all

  - name: a loss that was found before the first scrape fires, and stops after an hour
    interval: 1m
    input_series:
      - {series: 'topowatch_expired_messages_total{instance="one", topic="readings"}', values: _x10 120x90}
      - {series: 'topowatch_expired_messages_total{instance="one", topic="batches"}', values: _x10 0x90}
    alert_rule_test:
      - eval_time: 11m
        alertname: TopowatchMessagesExpired
        exp_alerts:
          - exp_labels: {severity: ticket, topic: readings}
            exp_annotations:
              summary: Kafka deleted 120 messages of readings before they were read.
              runbook: docs/runbooks.md#topowatchmessagesexpired
      - {eval_time: 72m, alertname: TopowatchMessagesExpired}

  - name: coverage is low at 40%, not at 70%
    interval: 1m
    input_series:
      - {series: 'topowatch_coverage_ratio{area="north"}', values: 0.4x130}
      - {series: 'topowatch_coverage_ratio{area="south"}', values: 0.7x130}
    alert_rule_test:
      - {eval_time: 1h, alertname: TopowatchCoverageLow}
      - eval_time: 125m
        alertname: TopowatchCoverageLow
        exp_alerts:
          - exp_labels: {severity: ticket, area: north}
            exp_annotations:
              summary: Only 40% of the last day's readings in north were usable.
              runbook: docs/runbooks.md#topowatchcoveragelow

  - name: one burst of rejects for a new reason fires, and repeats do not
    interval: 1m
    input_series:
      - {series: 'topowatch_readings_total{instance="one"}', values: 0+1000x240}
      - {series: 'topowatch_rejected_total{instance="one", reason="repeat"}', values: 0+500x240}
      - {series: 'topowatch_rejected_total{instance="one", reason="unknown_meter"}', values: _x180 20000x60}
    alert_rule_test:
      - {eval_time: 30m, alertname: TopowatchRejectsRising}
      - eval_time: 200m
        alertname: TopowatchRejectsRising
        exp_alerts: &rejects
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Far more readings are being rejected than usual.
              runbook: docs/runbooks.md#topowatchrejectsrising

  - name: a steady share of rejects is not a rise, but its tripling is
    interval: 1m
    input_series:
      - {series: 'topowatch_readings_total{instance="one"}', values: 0+1000x300}
      - {series: 'topowatch_rejected_total{instance="one", reason="no_voltage"}', values: 0+200x200 40600+600x99}
    alert_rule_test:
      - {eval_time: 200m, alertname: TopowatchRejectsRising}
      - {eval_time: 260m, alertname: TopowatchRejectsRising, exp_alerts: *rejects}

  - name: rejects fire when nothing at all can be read
    interval: 1m
    input_series:
      - {series: 'topowatch_readings_total{instance="one"}', values: 0x120}
      - {series: 'topowatch_rejected_total{instance="one", reason="malformed"}', values: 0+50x120}
    alert_rule_test:
      - {eval_time: 100m, alertname: TopowatchRejectsRising, exp_alerts: *rejects}

  - name: a worker is down if it stops answering or vanishes, but not for a quick restart
    interval: 1m
    input_series:
      - {series: 'up{job="topowatch", instance="one"}', values: 1 0 0 0 1x5 0x10 stale}
    alert_rule_test:
      - {eval_time: 3m, alertname: TopowatchWorkerDown}
      - eval_time: 16m
        alertname: TopowatchWorkerDown
        exp_alerts:
          - exp_labels: {severity: page, job: topowatch, instance: one}
            exp_annotations:
              summary: Worker one does not answer.
              runbook: docs/runbooks.md#topowatchworkerdown
      - eval_time: 30m
        alertname: TopowatchWorkerDown
        exp_alerts:
          - exp_labels: {severity: page, job: topowatch}
            exp_annotations:
              summary: No worker is running.
              runbook: docs/runbooks.md#topowatchworkerdown

  - name: a recovery may take minutes, and a failed area is reported
    interval: 1m
    input_series:
      - {series: 'topowatch_ready{instance="one"}', values: 0x10 1x10}
      - {series: 'topowatch_ready{instance="two"}', values: 0x20}
      - {series: 'topowatch_area_set_aside{area="north"}', values: 1x20}
      - {series: 'topowatch_area_set_aside{area="south"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: TopowatchWorkerNotReady}
      - eval_time: 20m
        alertname: TopowatchWorkerNotReady
        exp_alerts:
          - exp_labels: {severity: page, instance: two}
            exp_annotations:
              summary: Worker two answers, but is not monitoring.
              runbook: docs/runbooks.md#topowatchworkernotready
      - eval_time: 20m
        alertname: TopowatchAreaSetAside
        exp_alerts:
          - exp_labels: {severity: ticket, area: north}
            exp_annotations:
              summary: The monitor of north failed, and the area is not being watched.
              runbook: docs/runbooks.md#topowatchareasetaside

  - name: a stuck worker is behind; a busy one and an idle one are not
    interval: 1m
    input_series:
      - {series: 'topowatch_backlog_messages{instance="stuck", topic="readings"}', values: 40x30}
      - {series: 'topowatch_consumed_messages_total{instance="stuck", topic="readings"}', values: 7x30}
      - {series: 'topowatch_backlog_messages{instance="busy", topic="readings"}', values: 2000000x30}
      - {series: 'topowatch_consumed_messages_total{instance="busy", topic="readings"}', values: 0+600000x30}
      - {series: 'topowatch_backlog_messages{instance="idle", topic="readings"}', values: 0x30}
      - {series: 'topowatch_consumed_messages_total{instance="idle", topic="readings"}', values: 7x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: TopowatchWorkerBehind
        exp_alerts:
          - exp_labels: {severity: ticket, instance: stuck, topic: readings}
            exp_annotations:
              summary: Worker stuck is more than an hour behind on readings.
              runbook: docs/runbooks.md#topowatchworkerbehind
