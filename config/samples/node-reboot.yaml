# Drains node-1 when its pool's budget allows, reboots it and gives it back.
#   kubectl wait nodemaintenance/load-driver --for=condition=Completed --timeout=1h
apiVersion: machinist.dev/v1alpha1
kind: NodeMaintenance
metadata:
  name: load-driver
spec:
  nodeName: node-1
  action: Reboot
  reason: Load a new GPU driver
