package generate

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/field"
	"github.com/machinist-dev/machinist/internal/config/ignition"
	"github.com/machinist-dev/machinist/internal/config/render"
)

// The base configs 00-master and 00-worker are made from the ControllerConfig.

const pullSecretPath = "/var/lib/kubelet/config.json"

// baseRoles are the roles that have a base config, which is named basePrefix and the role.
var baseRoles = []string{mcfgv1.MasterPool, mcfgv1.WorkerPool}

const basePrefix = "00-"

// IsBase reports whether a MachineConfig of this name is a base config.
func IsBase(name string) bool {
	role, ok := strings.CutPrefix(name, basePrefix)
	return ok && slices.Contains(baseRoles, role)
}

// IsHandMade reports whether a config has a base config's name, but was not generated.
func IsHandMade(config *mcfgv1.MachineConfig) bool {
	return IsBase(config.Name) && !metav1.HasAnnotation(config.ObjectMeta, v1alpha1.GeneratedFromAnnotation)
}

// BaseConfigs returns the base configs. pullSecret is the Secret that the spec
// names, or nil. The error lists every problem, and quotes no value that may be secret.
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
	for _, role := range baseRoles {
		configs = append(configs, mcfgv1.MachineConfig{
			ObjectMeta: metav1.ObjectMeta{
				Name:   basePrefix + role,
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

// PullSecretIn returns the Secret that the base configs among configs were made
// from, or nil. So a user who may not read Secrets can generate them again.
func PullSecretIn(configs []mcfgv1.MachineConfig) *corev1.Secret {
	for i := range configs {
		if !IsBase(configs[i].Name) {
			continue
		}
		config, err := ignition.Parse(configs[i].Spec.Config.Raw)
		if err != nil {
			continue
		}
		for _, file := range config.Storage.Files {
			if data, err := ignition.Contents(file.Contents); err == nil && file.Path == pullSecretPath {
				return &corev1.Secret{Type: corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{corev1.DockerConfigJsonKey: data}}
			}
		}
	}
	return nil
}

// WithoutEffect names the fields that are set although only OpenShift acts on them.
func WithoutEffect(spec mcfgv1.ControllerConfigSpec) []string {
	return field.SetExcept(spec, "proxy", "additionalTrustBundle", "imageRegistryBundleData", "imageRegistryBundleUserData", "pullSecret")
}
