# One file on every worker. Deleting the config brings the original back.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-worker-motd
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.5.0
    storage:
      files:
        - path: /etc/motd
          mode: 420 # 0644
          overwrite: true
          contents:
            source: data:,This%20node%20is%20managed%20by%20Machinist.%0A
