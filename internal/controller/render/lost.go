package render

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/render"
)

const kindConfig = "MachineConfig"

// recordCRDs returns the value of machinistv1.CRDsAnnotation, given the CRDs' UIDs by kind.
func recordCRDs(crds map[string]types.UID) string {
	record := map[string]types.UID{}
	for _, kind := range []string{kindConfig, generate.KindKubelet, generate.KindRuntime} {
		record[kind] = crds[kind]
	}
	// A map of strings always has a JSON form.
	text, _ := json.Marshal(record)
	return string(text)
}

// lostSources returns the sources of a pool's target that are gone without anyone having deleted
// them: they went with their CRD, or the pool has been restored from a backup before them.
func lostSources(pool *mcfgv1.MachineConfigPool, configs []mcfgv1.MachineConfig, crds map[string]types.UID) (names []string) {
	present := sets.New[string]()
	for i := range configs {
		present.Insert(configs[i].Name)
	}
	for _, source := range pool.Spec.Configuration.Source {
		if !present.Has(source.Name) {
			names = append(names, source.Name)
		}
	}
	last := render.LastRendered(pool, configs)
	if last == nil {
		return names
	}
	// A config with no record shows no CRD to have been replaced.
	var then map[string]types.UID
	_ = json.Unmarshal([]byte(last.Annotations[machinistv1.CRDsAnnotation]), &then)
	replaced := func(kind string) bool { return then[kind] != "" && then[kind] != crds[kind] }
	return slices.DeleteFunc(names, func(name string) bool { return !replaced(kindConfig) && !replaced(generate.KindBehind(name)) })
}
