# /run/greeting appears only if the file was there and the unit ran at boot.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-worker-greeting
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.2.0
    storage:
      files:
        - path: /etc/greeting/text
          mode: 0640
          contents:
            source: data:,hello
        # Debian ships this one, so it has to come back.
        - path: /etc/issue.net
          mode: 0644
          overwrite: true
          contents:
            source: data:,replaced
    systemd:
      units:
        - name: greeting.service
          enabled: true
          contents: |
            [Service]
            Type=oneshot
            RemainAfterExit=yes
            ExecStart=/bin/cp /etc/greeting/text /run/greeting

            [Install]
            WantedBy=multi-user.target
