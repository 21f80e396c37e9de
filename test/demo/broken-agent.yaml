# The demo's bad config: a unit that cannot start.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 60-worker-agent
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.5.0
    systemd:
      units:
        - name: agent.service
          enabled: true
          contents: |
            [Service]
            ExecStart=/bin/false

            [Install]
            WantedBy=multi-user.target
