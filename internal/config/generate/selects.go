package generate

import mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"

// Selects reports whether the source is meant for a pool, be it valid or not.
func (s Source) Selects(pool *mcfgv1.MachineConfigPool) bool {
	return s.selects(poolLabels([]mcfgv1.MachineConfigPool{*pool})[pool.Name])
}
