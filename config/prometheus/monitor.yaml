# The daemons need no monitor: they open no port, and the manager reports for them.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: machinist-manager
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: machinist
      app.kubernetes.io/component: manager
  endpoints:
    - port: https
      scheme: https
      # The alerts look back two minutes.
      interval: 30s
      authorization:
        credentials:
          name: machinist-metrics-reader
          key: token
      tlsConfig:
        # Each manager signs its own certificate when it starts.
        insecureSkipVerify: true
