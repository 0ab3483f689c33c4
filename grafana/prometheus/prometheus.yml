global:
  scrape_interval: 15s
  evaluation_interval: 15s
  external_labels:
    review_page: http://localhost:8000 # where the links in notifications lead

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: topowatch
    # Every address behind the name, so that added workers are scraped too.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 8000
        refresh_interval: 15s
