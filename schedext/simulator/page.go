package simulator

import (
	"context"
	"net/http"

	"github.com/kubemoor/kubemoor/schedext/simulator/internal/page"
)

// PageOptions configure a [Page].
type PageOptions struct {
	// Hosts are the names or addresses under which the page may be reached, beside localhost and loopback.
	Hosts []string
}

// Page is the web page, as an http.Handler for the root of a server. It has no
// login: it refuses other origins and unexpected hosts, and belongs on loopback.
type Page struct{ page *page.Page }

// Page returns the simulator's page. What is added on it is scheduled while [Page.Start] runs.
func (s *Simulator) Page(opts PageOptions) *Page { return &Page{page.Editable(s.model, opts.Hosts)} }

// Page returns the recorder's page, which is read-only.
func (r *Recorder) Page(opts PageOptions) *Page { return &Page{page.ReadOnly(r.recorder, opts.Hosts)} }

// ServeHTTP implements http.Handler.
func (p *Page) ServeHTTP(w http.ResponseWriter, r *http.Request) { p.page.ServeHTTP(w, r) }

// Start schedules the waiting pods, and again after each change, until ctx ends. Those of a snapshot
// wait until the page is told to continue. A recorder's page does not need it.
func (p *Page) Start(ctx context.Context) error { return p.page.Start(ctx) }

// NeedLeaderElection is false, for controller-runtime's manager: every replica serves its own page.
func (*Page) NeedLeaderElection() bool { return false }
