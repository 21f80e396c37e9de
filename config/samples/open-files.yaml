# A drop-in for a unit that the OS ships. No policy covers it, so each node is
# drained and rebooted in turn.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-worker-open-files
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.5.0
    systemd:
      units:
        - name: containerd.service
          dropins:
            - name: 50-open-files.conf
              contents: |
                [Service]
                LimitNOFILE=65536
