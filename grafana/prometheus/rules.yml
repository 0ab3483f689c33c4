groups:
  - name: topowatch-grid
    rules:
      # A worker shows each change as the stream time at which it was detected, which is the same in
      # every run. A value is new for 15 minutes if no worker has shown it, or a later one, before.
      # So an area's first change fires, and one that a restart or a rebalance repeats does not.
      - record: area_event:topowatch_news:new
        expr: |
          max by (area, event, switch, state) (max_over_time(topowatch_news_timestamp_seconds[15m]))
          unless
          (
            max by (area, event, switch, state) (max_over_time(topowatch_news_timestamp_seconds[15m]))
            <=
            max by (area, event, switch, state) (max_over_time(topowatch_news_timestamp_seconds[3d] offset 15m))
          )

      - alert: TopowatchSwitchChanged
        expr: area_event:topowatch_news:new{event="switch_change"}
        for: 0m # the monitor has already waited for its evidence
        labels:
          severity: page
        annotations:
          summary: Switch {{ $labels.switch }} in {{ $labels.area }} went {{ $labels.state }}, and no switching log announced it.
          runbook: docs/runbooks.md#topowatchswitchchanged
          review: "{{ $externalLabels.review_page }}/?area={{ $labels.area | urlquery }}&kind=switch_change"

      - alert: TopowatchSupplyFault
        expr: area_event:topowatch_news:new{event="supply_fault"}
        for: 0m
        labels:
          severity: page
        annotations:
          summary: Several meters in {{ $labels.area }} see a supply fault, such as a blown fuse or a broken neutral.
          runbook: docs/runbooks.md#topowatchsupplyfault
          review: "{{ $externalLabels.review_page }}/?area={{ $labels.area | urlquery }}&kind=data_quality"

      - alert: TopowatchMeterMoved
        expr: area_event:topowatch_news:new{event=~"phase_change|feeder_change"}
        for: 0m
        labels:
          severity: ticket
        annotations:
          summary: A meter in {{ $labels.area }} changed {{ reReplaceAll "_change" "" $labels.event }}.
          runbook: docs/runbooks.md#topowatchmetermoved
          review: "{{ $externalLabels.review_page }}/?area={{ $labels.area | urlquery }}&kind={{ $labels.event }}"

      - alert: TopowatchAlertWithdrawn
        expr: area_event:topowatch_news:new{event="withdrawal"}
        for: 0m
        labels:
          severity: ticket
        annotations:
          summary: An earlier alert in {{ $labels.area }} no longer holds.
          runbook: docs/runbooks.md#topowatchalertwithdrawn
          review: "{{ $externalLabels.review_page }}/?area={{ $labels.area | urlquery }}&status=all"

  - name: topowatch-data
    rules:
      # Deliveries are never quite punctual, so one is overdue only after a cadence and a half.
      - alert: TopowatchAreaSilent
        expr: |
          min by (area) ((time() - topowatch_last_delivery_timestamp_seconds) / topowatch_area_cadence_seconds) > 1.5
          unless on (area) topowatch_area_set_aside == 1
        for: 15m
        labels:
          severity: ticket
        annotations:
          summary: Readings for {{ $labels.area }} are overdue.
          runbook: docs/runbooks.md#topowatchareasilent

      # The loss is found as a worker starts, before its first scrape, where `increase` would miss it.
      - alert: TopowatchMessagesExpired
        expr: |
          sum by (topic) (
            topowatch_expired_messages_total > 0
            unless topowatch_expired_messages_total == last_over_time(topowatch_expired_messages_total[1h] offset 1h)
          )
        for: 0m
        labels:
          severity: ticket
        annotations:
          summary: Kafka deleted {{ $value }} messages of {{ $labels.topic }} before they were read.
          runbook: docs/runbooks.md#topowatchmessagesexpired

      # The monitor is still useful with 30% of the readings lost, so that must not fire.
      - alert: TopowatchCoverageLow
        expr: max by (area) (topowatch_coverage_ratio) < 0.5
        for: 2h
        labels:
          severity: ticket
        annotations:
          summary: Only {{ $value | humanizePercentage }} of the last day's readings in {{ $labels.area }} were usable.
          runbook: docs/runbooks.md#topowatchcoveragelow

      # A reason's series begins with its first rejects, which `increase` would miss; this sum begins at 0.
      # Repeats are part of normal delivery.
      - record: instance:topowatch_rejected:total
        expr: |
          sum by (job, instance) (topowatch_rejected_total{reason!="repeat"})
          or sum by (job, instance) (0 * topowatch_readings_total)

      # Over 100 in an hour, over 5% of the readings, and over twice the share of the two days before
      # (or over 90%, however long that has lasted).
      - alert: TopowatchRejectsRising
        expr: |
          (
            sum(increase(instance:topowatch_rejected:total[1h])) > 100
            > 0.05 * sum(increase(topowatch_readings_total[1h]))
          )
          unless
          (
            sum(increase(instance:topowatch_rejected:total[1h])) / sum(increase(topowatch_readings_total[1h]))
            <= clamp_max(
              2 * sum(increase(instance:topowatch_rejected:total[2d] offset 1h))
              / sum(increase(topowatch_readings_total[2d] offset 1h)),
              0.9
            )
          )
        for: 15m
        labels:
          severity: ticket
        annotations:
          summary: Far more readings are being rejected than usual.
          runbook: docs/runbooks.md#topowatchrejectsrising

  - name: topowatch-service
    rules:
      # A worker that is found by DNS leaves no target behind when it stops.
      - alert: TopowatchWorkerDown
        expr: up{job="topowatch"} == 0 or absent(up{job="topowatch"})
        for: 5m
        labels:
          severity: page
        annotations:
          summary: "{{ with $labels.instance }}Worker {{ . }} does not answer{{ else }}No worker is running{{ end }}."
          runbook: docs/runbooks.md#topowatchworkerdown

      - alert: TopowatchWorkerNotReady
        expr: topowatch_ready == 0
        for: 15m
        labels:
          severity: page
        annotations:
          summary: Worker {{ $labels.instance }} answers, but is not monitoring.
          runbook: docs/runbooks.md#topowatchworkernotready

      # More than an hour's work waits, at the worker's own pace. Stream time is no guide here: it is a
      # day old when readings come nightly.
      - alert: TopowatchWorkerBehind
        expr: topowatch_backlog_messages > 3600 * rate(topowatch_consumed_messages_total[10m])
        for: 15m
        labels:
          severity: ticket
        annotations:
          summary: Worker {{ $labels.instance }} is more than an hour behind on {{ $labels.topic }}.
          runbook: docs/runbooks.md#topowatchworkerbehind

      - alert: TopowatchAreaSetAside
        expr: max by (area) (topowatch_area_set_aside) == 1
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: The monitor of {{ $labels.area }} failed, and the area is not being watched.
          runbook: docs/runbooks.md#topowatchareasetaside
