// Package metrics turns the libraries' hooks into Prometheus metrics.
package metrics

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const namespace = "kubemoor"

// Registry holds one binary's metrics. Label values never come from pods.
type Registry struct {
	http.Handler
	factory promauto.Factory
}

// New returns a Registry with the Go runtime's and the process's metrics.
func New() *Registry {
	r := prometheus.NewRegistry()
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &Registry{Handler: promhttp.HandlerFor(r, promhttp.HandlerOpts{}), factory: promauto.With(r)}
}

// Counter declares a counter, and returns the function that adds one to it.
func (r *Registry) Counter(name, help string, labels ...string) func(values ...string) {
	vec := r.factory.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	if len(labels) == 0 {
		vec.WithLabelValues()
	}
	return func(values ...string) { vec.WithLabelValues(values...).Inc() }
}

// Sum declares a counter, and returns the function that adds an amount to it.
func (r *Registry) Sum(name, help string) func(amount float64) {
	return r.factory.NewCounter(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}).Add
}

// Timer declares a histogram of seconds, and returns the function that feeds it.
func (r *Registry) Timer(name, help string, labels ...string) func(d time.Duration, values ...string) {
	vec := r.factory.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: namespace, Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.00025, 4, 9),
	}, labels)
	return func(d time.Duration, values ...string) { vec.WithLabelValues(values...).Observe(d.Seconds()) }
}

// Gauge declares a gauge that is read at each scrape.
func (r *Registry) Gauge(name, help string, read func() float64) {
	r.factory.NewGaugeFunc(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, read)
}

// Result is the label value for an outcome.
func Result(err error) string {
	if err != nil {
		return "error"
	}
	return "ok"
}

// Reloads declares NAME_reloads_total and NAME_reload_failing, and returns the hook that feeds both.
func (r *Registry) Reloads(name string) func(error) {
	var failing atomic.Bool
	count := r.Counter(name+"_reloads_total", "Changes that were read.", "result")
	r.Gauge(name+"_reload_failing", "1 while the last good version must stand in.", func() float64 {
		if failing.Load() {
			return 1
		}
		return 0
	})
	return func(err error) {
		failing.Store(err != nil)
		count(Result(err))
	}
}
