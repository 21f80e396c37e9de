# Settings for every node of the cluster. Put in your own proxy before you apply
# this: the kubelet and the container runtime will use it.
apiVersion: machineconfiguration.openshift.io/v1
kind: ControllerConfig
metadata:
  name: machine-config-controller
spec:
  proxy:
    httpProxy: http://proxy.example.com:3128
    httpsProxy: http://proxy.example.com:3128
    # This must cover the API server, and the node, pod and Service networks.
    noProxy: localhost,127.0.0.1,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,.svc,.cluster.local
  # Certificate authorities for the hosts to trust: the output of `base64 -w0 ca.pem`.
  # additionalTrustBundle: LS0tLS1CRUdJTi...
