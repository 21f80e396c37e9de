package monitoring

import (
	"fmt"
	"maps"
	"strings"

	dto "github.com/prometheus/client_model/go"
)

// Series are values by names such as `a_total{node=w1,pool=worker}`.
type Series map[string]float64

// Flatten lists the series of gauges, counters and histograms, as Prometheus stores them.
func Flatten(families []*dto.MetricFamily) Series {
	series := Series{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var labels []string
			for _, label := range metric.GetLabel() {
				labels = append(labels, label.GetName()+"="+label.GetValue())
			}
			name := func(suffix string, more ...string) string {
				return family.GetName() + suffix + "{" + strings.Join(append(more, labels...), ",") + "}"
			}
			histogram := metric.GetHistogram()
			if histogram == nil {
				series[name("")] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
				continue
			}
			series[name("_count")], series[name("_sum")] = float64(histogram.GetSampleCount()), histogram.GetSampleSum()
			for _, bucket := range histogram.GetBucket() {
				series[name("_bucket", fmt.Sprint("le=", bucket.GetUpperBound()))] = float64(bucket.GetCumulativeCount())
			}
		}
	}
	return series
}

// Where returns the series whose names pass a test.
func (s Series) Where(keep func(name string) bool) Series {
	kept := maps.Clone(s)
	maps.DeleteFunc(kept, func(name string, _ float64) bool { return !keep(name) })
	return kept
}

// With returns the series that have a text in their name or labels.
func (s Series) With(text string) Series {
	return s.Where(func(name string) bool { return strings.Contains(name, text) })
}
