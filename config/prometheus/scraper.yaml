# Prometheus cannot verify the manager's certificate, so it presents a token that
# is good for reading metrics alone, and not its own.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: machinist-metrics-reader
  # Without this, an overlay's namespace does not reach the binding's subject.
  namespace: machinist-system
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: machinist-metrics-reader
  annotations:
    kubernetes.io/service-account.name: machinist-metrics-reader
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: machinist-metrics-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: machinist-metrics-reader
subjects:
  - kind: ServiceAccount
    name: machinist-metrics-reader
    namespace: machinist-system
