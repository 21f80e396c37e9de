apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: /etc/kubernetes/ca.crt
resolvConf: ""
# The kernel, the swap and the disk are the machine's: take them as they are.
protectKernelDefaults: true
failSwapOn: false
failCgroupV1: false
imageGCHighThresholdPercent: 100
evictionHard:
  nodefs.available: 0%
  nodefs.inodesFree: 0%
  imagefs.available: 0%
# The defaults need CAP_SYS_RESOURCE, which the machine may withhold.
oomScoreAdj: 0
maxOpenFiles: 16384
