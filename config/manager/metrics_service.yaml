# Scrape each endpoint, and not the Service's address: only the leader reports on pools and nodes.
apiVersion: v1
kind: Service
metadata:
  name: machinist-metrics
  labels:
    app.kubernetes.io/name: machinist
    app.kubernetes.io/component: manager
spec:
  selector:
    app.kubernetes.io/name: machinist
    app.kubernetes.io/component: manager
  ports:
    - name: https
      port: 8443
      targetPort: metrics
