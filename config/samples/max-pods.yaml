# More pods on every worker, at the cost of a kubelet restart. The nodes' other
# settings stay as they are. Mind that each node's pod CIDR has room for them.
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: max-pods
spec:
  machineConfigPoolSelector:
    matchLabels:
      pools.operator.machineconfiguration.openshift.io/worker: ""
  kubeletConfig:
    maxPods: 200
