// Package scrape is a binary's /metrics. It is apart from package serve, which the consumer links.
package scrape

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Page is a registry and the handler that serves it.
type Page struct {
	*prometheus.Registry
	http.Handler
}

// New returns a Page with the Go runtime's and the process's metrics.
func New() *Page {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &Page{registry, promhttp.HandlerFor(registry, promhttp.HandlerOpts{})}
}
