route:
  receiver: ticket
  # One notification for a fleet-wide fault, such as a head-end that silences every area.
  group_by: [alertname]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 24h
  routes:
    - matchers: [severity="page"]
      receiver: page
      group_by: [alertname, area]
      repeat_interval: 4h
    - matchers: [alertname="TopowatchMeterMoved"]
      group_by: [alertname, area]

# Nothing is sent until you add your own integrations here. Set `send_resolved: false`: a change stops
# firing after 15 minutes whether or not it was undone.
receivers:
  - name: page
  - name: ticket
