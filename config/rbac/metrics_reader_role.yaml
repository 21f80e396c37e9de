# Bind this to whoever scrapes the manager.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machinist-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
