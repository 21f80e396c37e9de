# Huge pages of two sizes, 5 GiB in all, on the nodes of database-pool.yaml.
# Each count belongs to the size before it.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-database-hugepages
  labels:
    machineconfiguration.openshift.io/role: database
spec:
  kernelArguments:
    - hugepagesz=1G hugepages=4
    - hugepagesz=2M hugepages=512
