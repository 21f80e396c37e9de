apiVersion: v1
kind: Namespace
metadata:
  name: machinist-system
  labels:
    # The daemon is privileged. The manager would pass "restricted".
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
