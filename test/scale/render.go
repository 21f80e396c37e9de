package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/test/fixture"
)

// measureRender times the renderer on a megabyte, which is near all that etcd can store, in ever more configs.
func measureRender(context.Context, *lab) (rows []row, err error) {
	const size, overhead = 1_000_000, 200
	for _, count := range []int{200, 2000} {
		configs := make([]mcfgv1.MachineConfig, count)
		for i := range configs {
			name := fmt.Sprint("config-", i)
			configs[i] = *fixture.MachineConfig(name, mcfgv1.WorkerPool, fixture.File("/etc/"+name, strings.Repeat("x", size/count-overhead)))
		}
		var times []float64
		for range 5 {
			began := time.Now()
			if _, err := render.Render(mcfgv1.WorkerPool, configs); err != nil {
				return nil, err
			}
			times = append(times, time.Since(began).Seconds()*1000)
		}
		rows = append(rows, row{fmt.Sprintf("%d configs, 1 MB in all", count), spread("%.0f ms", times)})
	}
	return rows, nil
}
