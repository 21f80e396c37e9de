apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: machinist-daemon
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: machinist-daemon
subjects:
  - kind: ServiceAccount
    name: machinist-daemon
    namespace: machinist-system
