apiVersion: v1
kind: ServiceAccount
metadata:
  name: machinist-manager
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: machinist-daemon
