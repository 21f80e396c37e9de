# A unit that runs before the kubelet, on the nodes of database-pool.yaml.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-database-transparent-hugepages
  labels:
    machineconfiguration.openshift.io/role: database
spec:
  config:
    ignition:
      version: 3.5.0
    systemd:
      units:
        - name: transparent-hugepages.service
          enabled: true
          contents: |
            [Unit]
            Description=Give transparent huge pages only to programs that ask
            Before=kubelet.service
            ConditionPathIsReadWrite=/sys/kernel/mm/transparent_hugepage

            [Service]
            Type=oneshot
            RemainAfterExit=yes
            ExecStart=/bin/sh -c 'echo madvise > /sys/kernel/mm/transparent_hugepage/enabled'

            [Install]
            WantedBy=multi-user.target
