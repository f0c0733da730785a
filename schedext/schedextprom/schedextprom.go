// Package schedextprom turns the hooks of schedext's packages into the Prometheus
// metrics that kubemoor's binaries serve.
//
//	requests, err := schedextprom.NewRequests(registry)
//	handler, err := schedext.NewHandler(routes, schedext.HandlerOptions{OnRequest: requests.OnRequest})
package schedextprom

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubemoor/kubemoor/internal/serving/metrics"
	"github.com/kubemoor/kubemoor/schedext"
)

// Requests is kubemoor_extender_request_seconds.
type Requests struct {
	observe func(time.Duration, ...string)
}

// NewRequests registers the metric.
func NewRequests(registry prometheus.Registerer) (*Requests, error) {
	set := metrics.In(registry)
	r := &Requests{set.Timer("extender_request_seconds", "Requests from the scheduler.", "route", "result")}
	return r, set.Err()
}

// OnRequest is for [schedext.HandlerOptions].
func (r *Requests) OnRequest(s schedext.Served) {
	r.observe(s.Duration, s.Route, metrics.Result(s.Err))
}

// Recorder is kubemoor_recorder_annotations_total and kubemoor_recorder_dropped_total.
type Recorder struct {
	annotated, dropped func(...string)
}

// NewRecorder registers the metrics.
func NewRecorder(registry prometheus.Registerer) (*Recorder, error) {
	set := metrics.In(registry)
	r := &Recorder{
		annotated: set.Counter("recorder_annotations_total", "Writes to pods.", "result"),
		dropped:   set.Counter("recorder_dropped_total", "Calls passed on, but not recorded."),
	}
	return r, set.Err()
}

// OnAnnotate is for the simulator's RecorderOptions.
func (r *Recorder) OnAnnotate(err error) { r.annotated(metrics.Result(err)) }

// OnDrop is for the simulator's RecorderOptions.
func (r *Recorder) OnDrop() { r.dropped() }
