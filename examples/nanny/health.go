package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/kubemoor/kubemoor/internal/cmd/cli"
	"github.com/kubemoor/kubemoor/internal/cmd/scrape"
	"github.com/kubemoor/kubemoor/internal/cmd/serve"
	"github.com/kubemoor/kubemoor/nanny"
	"github.com/kubemoor/kubemoor/nanny/nannyprom"
)

// health is what the probes and metrics tell of the loop.
type health struct {
	registry *scrape.Page
	metrics  *nannyprom.Metrics
	patience time.Duration

	mu       sync.Mutex
	lastStep time.Time // zero while this replica is not the one that acts
	failure  error
}

func newHealth(period time.Duration) (*health, error) {
	registry := scrape.New()
	metrics, err := nannyprom.New(registry)
	return &health{registry: registry, metrics: metrics, patience: max(5*period, 3*time.Minute)}, err
}

func (h *health) act() (stop func()) {
	set := func(t time.Time) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.lastStep = t
		h.failure = nil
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
	h.metrics.OnStep(d, err)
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
	mux := serve.Mux(h.registry, h.ready)
	addresses := map[string]string{o.healthAddress: "healthcheck-address"}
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
