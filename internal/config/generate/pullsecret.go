package generate

import (
	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/ignition"
)

// PullSecretIn returns the Secret that the base configs among configs were made
// from, or nil. It lets one who may not read Secrets generate them again.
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
