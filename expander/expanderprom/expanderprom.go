// Package expanderprom turns the hooks of expander's packages into the Prometheus
// metrics that kubemoor's expander serves.
//
//	requests, err := expanderprom.NewRequests(registry, prices)
//	server, err := grpcserver.New(chain, grpcserver.Options{OnRequest: requests.OnRequest})
package expanderprom

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/grpcserver"
	"github.com/kubemoor/kubemoor/internal/serving/metrics"
)

// Requests has the metrics of the autoscaler's requests: their time, warnings, refusals and cost.
type Requests struct {
	prices                    expander.PriceSource
	observe                   func(time.Duration, ...string)
	warn, refused, unreadable func(...string)
	chosen, dearest           func(float64)
}

// NewRequests registers the metrics. The prices, such as a policy's, may be nil.
func NewRequests(registry prometheus.Registerer, prices expander.PriceSource) (*Requests, error) {
	set := metrics.In(registry)
	r := &Requests{
		prices:     prices,
		observe:    set.Timer("expander_request_seconds", "Requests from the autoscaler.", "result"),
		warn:       set.Counter("expander_step_warnings_total", "Steps that failed in whole or part.", "step"),
		refused:    set.Counter("expander_refusals_total", "Requests in which hard rules refused every option."),
		unreadable: set.Counter("expander_unreadable_requests_total", "Requests in which no pod could be read."),
		chosen:     set.Sum("expander_chosen_hourly_cost_total", "The hourly cost of the chosen option, added up over requests."),
		dearest:    set.Sum("expander_dearest_hourly_cost_total", "The same for the dearest option offered."),
	}
	return r, set.Err()
}

// OnRequest is for [grpcserver.Options].
func (r *Requests) OnRequest(s grpcserver.Served) {
	if chosen, priced := r.highestCost(s.Result.Best); priced {
		dearest, _ := r.highestCost(s.Options)
		r.chosen(chosen)
		r.dearest(dearest)
	}
	result := metrics.Result(s.Err)
	if s.Err == nil && len(s.Result.Best) == 0 {
		result = "no_scale_up"
	}
	r.observe(s.Duration, result)
	for _, warning := range s.Result.Warnings {
		switch {
		case errors.Is(warning.Err, grpcserver.ErrAllRefused):
			r.refused()
		case errors.Is(warning.Err, grpcserver.ErrNoReadablePod):
			r.unreadable()
		default:
			r.warn(warning.Step)
		}
	}
}

func (r *Requests) highestCost(options []expander.Option) (highest float64, priced bool) {
	if r.prices == nil {
		return 0, false
	}
	for _, option := range options {
		price, err := r.prices.Price(context.Background(), option)
		if err == nil {
			highest = max(highest, price.Hourly*float64(option.NodeCount))
			priced = true
		}
	}
	return highest, priced
}

// Reloads has the metrics of a policy's and its prices' reloads.
type Reloads struct {
	policy, prices func(error)
}

// NewReloads registers the metrics.
func NewReloads(registry prometheus.Registerer) (*Reloads, error) {
	set := metrics.In(registry)
	r := &Reloads{set.Reloads("expander_policy"), set.Reloads("expander_prices")}
	return r, set.Err()
}

// OnReload is for a policy's Options.
func (r *Reloads) OnReload(err error) { r.policy(err) }

// OnPrices is for a policy's Options.
func (r *Reloads) OnPrices(err error) { r.prices(err) }
