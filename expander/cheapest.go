package expander

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// PriceSource knows what nodes cost. Implementations are safe for concurrent use,
// and answer from memory: the autoscaler waits 5 seconds for all options.
type PriceSource interface {
	// Price gives the price of one of the option's nodes, or an error that wraps [ErrNoPrice].
	Price(ctx context.Context, option Option) (Price, error)
}

// PriceFunc makes a plain function a [PriceSource].
type PriceFunc func(ctx context.Context, option Option) (Price, error)

// Price calls f.
func (f PriceFunc) Price(ctx context.Context, option Option) (Price, error) { return f(ctx, option) }

// Price is the cost of one node.
type Price struct {
	// Hourly is in any one currency.
	Hourly float64
	// AsOf is when it was last known to hold. The zero time never grows old.
	AsOf time.Time
}

// ErrNoPrice means that a node group's price is unknown or too old.
var ErrNoPrice = errors.New("no price")

// CheapestOptions configure [Cheapest].
type CheapestOptions struct {
	// Tolerance also keeps options that cost at most this fraction more, such as 0.05.
	Tolerance float64
	// MaxAge makes older prices unknown. Zero means no limit.
	MaxAge time.Duration
	// Now replaces the clock.
	Now func() time.Time
}

// Cheapest keeps the options with the lowest cost for the work that they place:
// price × nodes, divided by their pods' requested cores plus an eighth of their
// GiB. An option without a price loses to those with one; if none has one, all are
// passed on with a [Warning].
func Cheapest(source PriceSource, opts CheapestOptions) (Step, error) {
	switch valid := opts.Tolerance >= 0 && !math.IsInf(opts.Tolerance, 0); {
	case source == nil:
		return Step{}, errors.New("there is no price source")
	case !valid:
		return Step{}, fmt.Errorf("tolerance %v is not zero or more", opts.Tolerance)
	case opts.MaxAge < 0:
		return Step{}, fmt.Errorf("the maximum age %v is negative", opts.MaxAge)
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return Step{Name: "cheapest", Expander: Func(func(ctx context.Context, options []Option) (Result, error) {
		anyPods := slices.ContainsFunc(options, func(o Option) bool { return len(o.Pods) > 0 })
		return ranking{
			tolerance: opts.Tolerance + 1e-9, // 3 × 0.1 ties with 1 × 0.3
			score: func(o Option) (float64, error) {
				cost, err := opts.cost(ctx, source, o)
				switch {
				case err != nil, !anyPods:
					return cost, err
				case len(o.Pods) == 0:
					return 0, errors.New("it holds no pods")
				}
				return cost / work(o.Pods), nil
			},
			worse: func(score, best float64) string {
				if best == 0 {
					return "another option costs nothing"
				}
				return fmt.Sprintf("it costs %.1f%% more than the cheapest, for the work placed", 100*(score/best-1))
			},
		}.apply(options)
	})}, nil
}

func (opts CheapestOptions) cost(ctx context.Context, source PriceSource, o Option) (float64, error) {
	if o.NodeCount <= 0 {
		return 0, errNoNodes
	}
	price, err := source.Price(ctx, o)
	switch age, valid := opts.Now().Sub(price.AsOf), price.Hourly >= 0 && !math.IsInf(price.Hourly, 0); {
	case err != nil:
		return 0, err
	case !valid:
		return 0, fmt.Errorf("%w: the source gave %v", ErrNoPrice, price.Hourly)
	case opts.MaxAge > 0 && !price.AsOf.IsZero() && age > opts.MaxAge:
		return 0, fmt.Errorf("%w: it is too old (%v; the limit is %v)", ErrNoPrice, age.Round(time.Second), opts.MaxAge)
	}
	return price.Hourly * float64(o.NodeCount), nil
}

// work is in cores. Clouds charge about as much for a core as for 8 GiB. A missing
// request counts as it does in the scheduler's scoring: 100m, or 200 MiB.
func work(pods []*Pod) (cores float64) {
	for _, pod := range pods {
		requests, _ := pod.requests()
		cores += float64(cmp.Or(max(0, requests.milliCPU), 100))/1000 + float64(cmp.Or(max(0, requests.memory), 200<<20))/(8<<30)
	}
	return cores
}
