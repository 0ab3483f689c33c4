# A simulated town, watched live. Every port is on loopback. `docker compose down --volumes` forgets all.
#
#   review page  http://localhost:8000   (set TOPOWATCH_TOKEN first, and sign in with it)
#   Grafana      http://localhost:3000
#   Prometheus   http://localhost:9090

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 24

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *health
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s

  # Sends two weeks of history at once, and then a quarter of an hour every 15 seconds.
  simulator:
    build: .
    command: simulate --scenario live --records-out /records --history-days 14 --speed 60 --progress /records/progress.json
    init: true
    restart: unless-stopped
    environment:
      TOPOWATCH_BROKER: kafka:19092
    volumes: ["records:/records"]
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, test, -f, /records/meters.csv]

  # `docker compose up --scale worker=3` adds more. The simulator outruns the clock, hence --allow-future.
  worker: &worker
    build: .
    command: worker --meters /records/meters.csv --switches /records/switches.csv --allow-future
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    environment:
      TOPOWATCH_BROKER: kafka:19092
      TOPOWATCH_HOST: 0.0.0.0
      TOPOWATCH_TOKEN: ${TOPOWATCH_TOKEN:-}
    volumes: ["records:/records:ro"]
    depends_on:
      simulator: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz')"]

  # One more worker. Any of them shows the whole fleet's review page, but only one can have the host's port.
  review:
    <<: *worker
    ports: ["127.0.0.1:8000:8000"]
    networks:
      default: {aliases: [worker]}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=2y
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./grafana/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      <<: *health
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./grafana/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro"]
    healthcheck:
      <<: *health
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:9093/-/ready"]

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Everyone may look, and there is no account with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      GF_FEATURE_TOGGLES_ENABLE: prometheusSpecialCharsInLabelValues
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  records:
  prometheus:
