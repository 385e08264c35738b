apiVersion: 1
providers:
  - name: spinpark
    type: file
    options:
      path: /etc/dashboards
