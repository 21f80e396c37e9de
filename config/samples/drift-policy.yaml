# Put right whatever is changed by hand on a worker, except its message of the day.
apiVersion: machinist.dev/v1alpha1
kind: RolloutPolicy
metadata:
  name: worker
spec:
  drift:
    action: Repair
    paths:
      - path: /etc/motd
        action: Ignore
