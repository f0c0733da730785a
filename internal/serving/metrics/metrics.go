// Package metrics declares kubemoor's Prometheus metrics, and gives plain functions to feed them.
package metrics

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const namespace = "kubemoor"

// Set declares metrics in one registry. Label values never come from pods, but for namespaces.
type Set struct {
	registry prometheus.Registerer
	err      error
}

// In returns an empty Set.
func In(registry prometheus.Registerer) *Set {
	if registry == nil {
		return &Set{err: errors.New("metrics need a registry")}
	}
	return &Set{registry: registry}
}

// Err is why a metric could not be registered, such as that it was there already.
func (s *Set) Err() error { return s.err }

// Register adds a collector of the caller's own.
func (s *Set) Register(collector prometheus.Collector) {
	if s.err == nil {
		s.err = s.registry.Register(collector)
	}
}

// Counter declares a counter, and returns the function that adds one to it.
func (s *Set) Counter(name, help string, labels ...string) func(values ...string) {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	s.Register(vec)
	if len(labels) == 0 {
		vec.WithLabelValues() // so that it reads 0 from the start
	}
	return func(values ...string) { vec.WithLabelValues(values...).Inc() }
}

// CounterOf is Counter for one label whose values are known. Each reads 0 from the
// start, since Prometheus cannot see the first increase of a series that appears with it.
func (s *Set) CounterOf(name, help, label string, values ...string) func(values ...string) {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, []string{label})
	s.Register(vec)
	for _, value := range values {
		vec.WithLabelValues(value)
	}
	return func(values ...string) { vec.WithLabelValues(values...).Inc() }
}

// Sum declares a counter, and returns the function that adds an amount to it.
func (s *Set) Sum(name, help string) func(amount float64) {
	counter := prometheus.NewCounter(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help})
	s.Register(counter)
	return counter.Add
}

// Timer declares a histogram of seconds, and returns the function that feeds it.
func (s *Set) Timer(name, help string, labels ...string) func(d time.Duration, values ...string) {
	buckets := prometheus.ExponentialBuckets(0.00025, 4, 9)
	vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels)
	s.Register(vec)
	return func(d time.Duration, values ...string) { vec.WithLabelValues(values...).Observe(d.Seconds()) }
}

// Gauge declares a gauge that is read at each scrape.
func (s *Set) Gauge(name, help string, read func() float64) {
	s.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, read))
}

// Result is the label value for an outcome.
func Result(err error) string {
	if err != nil {
		return "error"
	}
	return "ok"
}

// Reloads declares NAME_reloads_total and NAME_reload_failing, and returns the hook that feeds both.
func (s *Set) Reloads(name string) func(error) {
	var failing atomic.Bool
	count := s.Counter(name+"_reloads_total", "Changes that were read.", "result")
	s.Gauge(name+"_reload_failing", "1 while the last good version must stand in.", func() float64 {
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
