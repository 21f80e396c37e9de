# A custom pool. Its nodes get the workers' configs and their own, a quarter of
# them at a time. To add a node:
#
#   kubectl label node NODE node-role.kubernetes.io/database=
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: database
spec:
  maxUnavailable: 25%
  nodeSelector:
    matchLabels:
      node-role.kubernetes.io/database: ""
  machineConfigSelector:
    matchExpressions:
      - key: machineconfiguration.openshift.io/role
        operator: In
        values: [worker, database]
