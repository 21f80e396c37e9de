# Restart a service, in place of a reboot, when its unit or its settings change.
apiVersion: operator.openshift.io/v1
kind: MachineConfiguration
metadata:
  name: cluster
spec:
  nodeDisruptionPolicy:
    files:
      - path: /etc/node-exporter
        actions:
          - type: Restart
            restart: {serviceName: node-exporter.service}
    units:
      - name: node-exporter.service
        actions:
          - type: Restart
            restart: {serviceName: node-exporter.service}
