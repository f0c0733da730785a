package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/kubemoor/kubemoor/internal/cli"
	"github.com/kubemoor/kubemoor/internal/metrics"
	"github.com/kubemoor/kubemoor/internal/serve"
	"github.com/kubemoor/kubemoor/nanny"
)

// health is what the probes and metrics tell of the loop.
type health struct {
	registry *metrics.Registry
	steps    func(...string)
	reloaded func(error)
	patience time.Duration

	mu       sync.Mutex
	lastStep time.Time // zero while this replica is not the one that acts
	failure  error
	nodes    uint64
}

func newHealth(period time.Duration) *health {
	registry := metrics.New()
	h := &health{
		registry: registry, patience: max(5*period, 3*time.Minute), reloaded: registry.Reloads("nanny_config"),
		steps: registry.Counter("nanny_steps_total", "Steps of the loop.", "result"),
	}
	registry.Gauge("nanny_cluster_size", "The last count of nodes or containers.", func() float64 {
		h.mu.Lock()
		defer h.mu.Unlock()
		return float64(h.nodes)
	})
	return h
}

func (h *health) act() (stop func()) {
	set := func(t time.Time) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.lastStep, h.failure = t, nil
	}
	set(time.Now())
	return func() { set(time.Time{}) }
}

func (h *health) stepped(d nanny.Decision, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure = err
	if !h.lastStep.IsZero() {
		h.lastStep = time.Now()
	}
	switch {
	case err != nil:
		h.steps("error")
		return
	case len(d.Changes) > 0:
		h.steps("changed")
	case d.Wait > 0:
		h.steps("delayed")
	default:
		h.steps("unchanged")
	}
	h.nodes = d.Nodes
}

func (h *health) ready() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.failure
}

// ServeHTTP is addon-resizer's /health-check. A failing API server is no reason for a restart; a stuck loop is.
func (h *health) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	h.mu.Lock()
	last := h.lastStep
	h.mu.Unlock()
	if !last.IsZero() && time.Since(last) > h.patience {
		http.Error(w, fmt.Sprintf("no step since %v", last), http.StatusInternalServerError)
		return
	}
	_, _ = io.WriteString(w, "OK")
}

func (o *options) serve(ctx context.Context, env cli.Env, h *health, tasks ...serve.Task) error {
	mux, addresses := serve.Mux(h.registry, h.ready), map[string]string{o.healthAddress: "healthcheck-address"}
	mux.Handle("/health-check", h)
	if o.exposeMetrics {
		addresses[o.metricsAddress] = "address"
	}
	for address, flag := range addresses {
		listener, err := serve.Listen(ctx, flag, address)
		if err != nil && !o.flags.Changed(flag) && !o.flags.Changed("listen") {
			// The add-on in the same pod may have the default port, and resizing matters more.
			env.Log.Warn("not serving health or metrics", "error", err)
			continue
		} else if err != nil {
			return err
		}
		tasks = append(tasks, serve.HTTP(listener, mux, nil, env.Log))
	}
	return serve.All(ctx, tasks...)
}
