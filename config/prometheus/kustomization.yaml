# For clusters with the Prometheus operator. Apply it after config/default; see docs/guides/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: machinist-system
resources:
  - scraper.yaml
  - monitor.yaml
  - alerts.yaml
configMapGenerator:
  - name: machinist-dashboard
    files: [machinist.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
labels:
  - pairs:
      app.kubernetes.io/name: machinist
