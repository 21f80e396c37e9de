package simhost

import "errors"

// The files of a kubelet that kubeadm has set up.
const (
	KubeletConfigFile = "/var/lib/kubelet/config.yaml"
	KubeletExtraArgs  = "/etc/default/kubelet"
)

const kubeadmDropIn = `[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=` + KubeletConfigFile + `"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-` + KubeletExtraArgs + `
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
`

// InstallKubelet lays out a kubelet of the given version, such as v1.34.3, as
// kubeadm does. The program tells its version, and does nothing else.
func (h *Host) InstallKubelet(version string) error {
	return errors.Join(
		h.Install("/usr/bin/kubelet", func(...string) ([]byte, error) { return []byte("Kubernetes " + version + "\n"), nil }),
		writeFile(h.Path("/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"), kubeadmDropIn, 0o644),
		writeFile(h.Path(KubeletConfigFile), "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nlogging:\n  verbosity: 0\n", 0o644),
		writeFile(h.Path("/var/lib/kubelet/kubeadm-flags.env"),
			`KUBELET_KUBEADM_ARGS="--container-runtime-endpoint=unix:///var/run/containerd/containerd.sock"`+"\n", 0o644),
		writeFile(h.Path(KubeletExtraArgs), "KUBELET_EXTRA_ARGS=\n", 0o644),
	)
}
