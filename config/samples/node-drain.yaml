# Drains node-1 when its pool's budget allows, and keeps it so until this is deleted.
#   kubectl wait nodemaintenance/replace-disk --for=condition=Ready --timeout=1h
apiVersion: machinist.dev/v1alpha1
kind: NodeMaintenance
metadata:
  name: replace-disk
spec:
  nodeName: node-1
  action: Drain
  requester: storage-team
  reason: Replace a failing disk
