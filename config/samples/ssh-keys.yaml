# A user who can log in to every worker over SSH, with no reboot. Put your own
# public key in. Deleting the config locks the account and keeps its home.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 99-worker-ssh
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.5.0
    passwd:
      users:
        - name: oncall
          shell: /bin/bash
          groups: [systemd-journal]
          sshAuthorizedKeys:
            - ssh-ed25519 REPLACE-WITH-YOUR-PUBLIC-KEY oncall@example.com
