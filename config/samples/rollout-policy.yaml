# Two workers try a new config first, and the rest start once those have been
# healthy for a quarter of an hour. A node that has not passed these checks five
# minutes after a change undoes it.
apiVersion: machinist.dev/v1alpha1
kind: RolloutPolicy
metadata:
  name: worker
spec:
  canary: 2
  soak: 15m
  confirmTimeout: 5m
  healthChecks:
    - unit: systemd-journald.service
    - name: no memory pressure
      nodeCondition: {type: MemoryPressure, status: "False"}
    - name: clock in sync
      command: [sh, -c, 'test "$(timedatectl show --property=NTPSynchronized --value)" = yes']
