package generate

import (
	"fmt"
	"slices"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/render"
)

// Wait says why no pool may be rendered yet.
type Wait struct {
	Reason, Message string
}

// BaseGate returns nil if the base configs among configs are a complete set, made
// from cc as it is now. cc is nil when it does not exist.
//
// The conditions alone prove nothing about configs, which come from another
// watch. So each base config says what it was made from and what it should hold.
func BaseGate(cc *mcfgv1.ControllerConfig, configs []mcfgv1.MachineConfig) *Wait {
	if wait := completed(cc); wait != nil {
		return wait
	}
	var digests []string
	for _, role := range roles() {
		name := nameFor(role)
		i := slices.IndexFunc(configs, func(c mcfgv1.MachineConfig) bool { return c.Name == name })
		if i < 0 {
			return waitf("BaseConfigMissing", "Waiting for MachineConfig %s to be generated.", name)
		}
		base := configs[i]
		if base.Annotations[v1alpha1.GeneratedFromAnnotation] != versionOf(cc) {
			return waitf("BaseConfigOutdated", "Waiting for MachineConfig %s to match generation %d of ControllerConfig %s.", name, cc.Generation, cc.Name)
		}
		digest, err := render.Digest(base.Spec)
		if err != nil || digest != base.Annotations[v1alpha1.DigestAnnotation] || base.Labels[mcfgv1.RoleLabel] != role {
			return waitf("BaseConfigEdited", "Waiting for MachineConfig %s, which was edited, to be restored. Put changes in a MachineConfig of your own.", name)
		}
		digests = append(digests, digest)
	}
	// A new pull secret changes the configs, one after the other, within one generation.
	if len(slices.Compact(digests)) > 1 {
		return waitf("BaseConfigOutdated", "Waiting for the base MachineConfigs to agree: only some of them have been regenerated.")
	}
	return nil
}

func completed(cc *mcfgv1.ControllerConfig) *Wait {
	if cc == nil || !cc.DeletionTimestamp.IsZero() {
		return waitf("ControllerConfigMissing", "Waiting for ControllerConfig %s to be created. The manager creates it only on a "+
			"new installation; otherwise apply yours again, or one with an empty spec.", mcfgv1.ControllerConfigName)
	}
	current, conditions := cc.Status.ObservedGeneration == cc.Generation, cc.Status.Conditions
	if current && conditions.IsTrue(mcfgv1.TemplateControllerFailing) {
		return waitf("ControllerConfigFailing", "Waiting for ControllerConfig %s to be mended: %s", cc.Name, conditions.Get(mcfgv1.TemplateControllerFailing).Message)
	}
	if !current || !conditions.IsTrue(mcfgv1.TemplateControllerCompleted) || conditions.IsTrue(mcfgv1.TemplateControllerRunning) {
		return waitf("ControllerConfigPending", "Waiting for generation %d of ControllerConfig %s to be completed.", cc.Generation, cc.Name)
	}
	return nil
}

func waitf(reason, format string, args ...any) *Wait {
	return &Wait{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
