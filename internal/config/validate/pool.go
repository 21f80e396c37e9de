package validate

import (
	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/config/render"
)

// Pool judges a pool by the code that the controllers read it with.
func Pool(pool *mcfgv1.MachineConfigPool) Report {
	r := Report{Errors: render.CheckMetadata(pool)}
	r.refuse(render.CheckPoolName(pool.Name))
	_, err := render.Selector(pool)
	r.refuse(err)
	_, err = poolspec.Selector(pool)
	r.refuse(err)
	_, err = poolspec.LimitOf(pool, 0)
	r.refuse(err)
	r.limitEntries("spec.pinnedImageSets", len(pool.Spec.PinnedImageSets), 100)
	r.warnNoEffect(PoolFieldsWithoutEffect(pool.Spec)...)
	return r
}

// PoolFieldsWithoutEffect names the fields that are set although only OpenShift acts on them.
func PoolFieldsWithoutEffect(spec mcfgv1.MachineConfigPoolSpec) []string {
	var fields []string
	if len(spec.PinnedImageSets) > 0 {
		fields = append(fields, "spec.pinnedImageSets")
	}
	if spec.OSImageStream != nil {
		fields = append(fields, "spec.osImageStream")
	}
	return fields
}
