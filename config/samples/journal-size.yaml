# Keeps the journal of every worker across reboots, and under 1 GiB.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-worker-journal-size
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.5.0
    storage:
      files:
        - path: /etc/systemd/journald.conf.d/50-size.conf
          mode: 420 # 0644
          overwrite: true
          contents:
            source: data:,%5BJournal%5D%0AStorage=persistent%0ASystemMaxUse=1G%0A
