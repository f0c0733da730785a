// Package archprom turns the hooks of arch's packages into the Prometheus metrics
// that kubemoor's binaries serve.
//
//	lookups, err := archprom.NewLookups(registry)
//	resolver, err := images.New(images.Options{Cache: arch.CacheOptions{OnLookup: lookups.OnLookup}})
package archprom

import (
	"errors"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/admission"
	"github.com/kubemoor/kubemoor/internal/serving/metrics"
)

// Lookups is kubemoor_image_lookup_seconds.
type Lookups struct {
	observe func(time.Duration, ...string)
}

// NewLookups registers the metric.
func NewLookups(registry prometheus.Registerer) (*Lookups, error) {
	set := metrics.In(registry)
	l := &Lookups{set.Timer("image_lookup_seconds", "Look-ups that reached a registry.", "result")}
	return l, set.Err()
}

// OnLookup is for [arch.CacheOptions].
func (l *Lookups) OnLookup(lookup arch.Lookup) { l.observe(lookup.Duration, result(lookup)) }

func result(l arch.Lookup) string {
	switch {
	case l.Err == nil:
		return "ok"
	case l.Stale:
		return "stale"
	case errors.Is(l.Err, arch.ErrPending):
		return "queue_full"
	case errors.Is(l.Err, arch.ErrNotFound):
		return "not_found"
	case errors.Is(l.Err, arch.ErrDenied):
		return "denied"
	case errors.Is(l.Err, arch.ErrInvalidImage), errors.Is(l.Err, arch.ErrNoPlatform):
		return "no_platform"
	}
	return "unavailable"
}

// Findings is kubemoor_image_verifications_total.
type Findings struct{ count func(...string) }

// NewFindings registers the metric.
func NewFindings(registry prometheus.Registerer) (*Findings, error) {
	set := metrics.In(registry)
	f := &Findings{set.Counter("image_verifications_total", "Platforms of images whose binaries were read.", "result")}
	return f, set.Err()
}

// OnFinding is for the options of package verify.
func (f *Findings) OnFinding(_ string, finding arch.Finding) {
	f.count(strings.ReplaceAll(string(finding.Verdict), " ", "_"))
}

// RegisterCacheSize registers kubemoor_image_cache_entries. Pass the Len method of a cache or a resolver.
func RegisterCacheSize(registry prometheus.Registerer, size func() int) error {
	set := metrics.In(registry)
	set.Gauge("image_cache_entries", "Answers in the cache.", func() float64 { return float64(size()) })
	return set.Err()
}

// Webhook is kubemoor_webhook_pods_total and kubemoor_webhook_dry_run_pods_total.
type Webhook struct {
	count, countDryRun func(...string)
}

// NewWebhook registers the metrics.
func NewWebhook(registry prometheus.Registerer) (*Webhook, error) {
	set := metrics.In(registry)
	w := &Webhook{
		count:       set.CounterOf("webhook_pods_total", "Pods reviewed or ungated.", "outcome", string(admission.Unchecked), string(admission.TimedOut), string(admission.Failed)),
		countDryRun: set.Counter("webhook_dry_run_pods_total", "Pods reviewed under --dry-run, or in a request that was a dry run.", "outcome"),
	}
	return w, set.Err()
}

// OnOutcome is for [admission.Options].
func (w *Webhook) OnOutcome(outcome admission.Outcome) { w.count(string(outcome)) }

// OnDryRun is for [admission.Options].
func (w *Webhook) OnDryRun(outcome admission.Outcome) { w.countDryRun(string(outcome)) }

// PolicyReloads is kubemoor_placement_policy_reloads_total and kubemoor_placement_policy_reload_failing.
type PolicyReloads struct{ reloaded func(error) }

// NewPolicyReloads registers the metrics.
func NewPolicyReloads(registry prometheus.Registerer) (*PolicyReloads, error) {
	set := metrics.In(registry)
	r := &PolicyReloads{set.Reloads("placement_policy")}
	return r, set.Err()
}

// OnReload is for package placement's Options.
func (r *PolicyReloads) OnReload(err error) { r.reloaded(err) }
