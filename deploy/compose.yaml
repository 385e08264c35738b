# The demo service, a Prometheus that scrapes it, and a Grafana with the dashboards:
#
#   docker compose -f deploy/compose.yaml up --build
#
# Nothing here asks for a password, so every port is published on loopback only.
services:
  demo:
    build: ..
    image: spinpark:local
    read_only: true
    cap_drop: [ALL]
    ports: ["127.0.0.1:9464:9464"]
    volumes:
      # The folder, not the file: editors save by replacing the file, which a mount of it misses.
      - ../config:/etc/spinpark:ro

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../dashboards/alerts.yml:/etc/prometheus/alerts.yml:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/spinpark.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/spinpark.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/spinpark.yml:ro
      - ../dashboards:/etc/dashboards:ro
