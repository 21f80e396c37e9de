package generate

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/ignition"
	"github.com/machinist-dev/machinist/internal/config/render"
)

// The base configs 00-master and 00-worker are made from the ControllerConfig.

const pullSecretPath = "/var/lib/kubelet/config.json"

func roles() []string {
	return []string{mcfgv1.MasterPool, mcfgv1.WorkerPool}
}

func nameFor(role string) string {
	return "00-" + role
}

// IsBase reports whether a MachineConfig of this name is a base config.
func IsBase(name string) bool {
	return slices.ContainsFunc(roles(), func(role string) bool { return name == nameFor(role) })
}

// IsHandMade reports whether a config has a base config's name and is none.
func IsHandMade(config *mcfgv1.MachineConfig) bool {
	return IsBase(config.Name) && !metav1.HasAnnotation(config.ObjectMeta, v1alpha1.GeneratedFromAnnotation)
}

// BaseConfigs returns the base configs. pullSecret is the Secret that the spec
// names, or nil. The error lists every fault, and quotes no value that may be secret.
func BaseConfigs(cc *mcfgv1.ControllerConfig, pullSecret *corev1.Secret) ([]mcfgv1.MachineConfig, error) {
	proxy, proxyErr := proxyFiles(cc.Spec.Proxy)
	trust, trustErr := trustFiles(cc.Spec)
	registries, registryErr := registryFiles(cc.Spec)
	secret, secretErr := pullSecretFiles(pullSecret)
	if err := errors.Join(proxyErr, trustErr, registryErr, secretErr); err != nil {
		return nil, err
	}
	config := ignition.Empty()
	config.Storage.Files = slices.Concat(proxy, trust, registries, secret)

	var (
		spec mcfgv1.MachineConfigSpec
		err  error
	)
	if spec.Config.Raw, err = json.Marshal(config); err != nil {
		return nil, err
	}
	if len(spec.Config.Raw) > render.MaxSize {
		return nil, fmt.Errorf("spec: the certificates and pull secret make a config of %d bytes, and the limit is %d; leave out the authorities that hosts trust already",
			len(spec.Config.Raw), render.MaxSize)
	}
	digest, err := render.Digest(spec)
	if err != nil {
		return nil, err
	}
	var configs []mcfgv1.MachineConfig
	for _, role := range roles() {
		configs = append(configs, mcfgv1.MachineConfig{
			ObjectMeta: metav1.ObjectMeta{
				Name:   nameFor(role),
				Labels: map[string]string{mcfgv1.RoleLabel: role},
				Annotations: map[string]string{
					v1alpha1.GeneratedFromAnnotation: versionOf(cc),
					v1alpha1.DigestAnnotation:        digest,
				},
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(cc, mcfgv1.GroupVersion.WithKind("ControllerConfig"))},
			},
			Spec: *spec.DeepCopy(),
		})
	}
	return configs, nil
}

// versionOf includes the UID, because a recreated object starts again at generation 1.
func versionOf(source metav1.Object) string {
	return fmt.Sprintf("%s/%d", source.GetUID(), source.GetGeneration())
}

func pullSecretFiles(secret *corev1.Secret) ([]types.File, error) {
	if secret == nil {
		return nil, nil
	}
	data := secret.Data[corev1.DockerConfigJsonKey]
	if secret.Type != corev1.SecretTypeDockerConfigJson || !json.Valid(data) {
		return nil, fmt.Errorf("spec.pullSecret: Secret %s/%s must be of type %s, with JSON under the key %s",
			secret.Namespace, secret.Name, corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey)
	}
	return []types.File{file(pullSecretPath, 0o600, data)}, nil
}

// WithoutEffect names the fields that are set although only OpenShift acts on them.
func WithoutEffect(spec mcfgv1.ControllerConfigSpec) []string {
	var fields []string
	for name, set := range map[string]bool{
		"baseOSContainerImage":           spec.BaseOSContainerImage != "",
		"baseOSExtensionsContainerImage": spec.BaseOSExtensionsContainerImage != "",
		"bgpVIPPeersJSON":                spec.BGPVIPPeersJSON != "",
		"cloudProviderCAData":            len(spec.CloudProviderCAData) > 0,
		"cloudProviderConfig":            spec.CloudProviderConfig != "",
		"clusterDNSIP":                   spec.ClusterDNSIP != "",
		"dns":                            spec.DNS != nil,
		"etcdDiscoveryDomain":            spec.EtcdDiscoveryDomain != "",
		"images":                         len(spec.Images) > 0,
		"infra":                          spec.Infra != nil,
		"internalRegistryPullSecret":     len(spec.InternalRegistryPullSecret) > 0,
		"ipFamilies":                     spec.IPFamilies != "",
		"kubeAPIServerServingCAData":     len(spec.KubeAPIServerServingCAData) > 0,
		"network":                        spec.Network != nil,
		"networkType":                    spec.NetworkType != "",
		"osImageURL":                     spec.OSImageURL != "",
		"platform":                       spec.Platform != "",
		"releaseImage":                   spec.ReleaseImage != "",
		"rootCAData":                     len(spec.RootCAData) > 0,
	} {
		if set {
			fields = append(fields, "spec."+name)
		}
	}
	slices.Sort(fields)
	return fields
}
