package nanny

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// amounts are one resource's request and limit. Nil is one that is absent, or not managed.
type amounts [2]*resource.Quantity

const request, limit = 0, 1

func amountsOf(r *v1.ResourceRequirements, name v1.ResourceName) (a amounts) {
	for i, list := range []v1.ResourceList{r.Requests, r.Limits} {
		if q, ok := list[name]; ok {
			a[i] = &q
		}
	}
	return a
}

// band is the estimates for the two ends of a range of cluster sizes.
type band struct{ low, high *v1.ResourceRequirements }

// target is all that is wanted at one cluster size.
type target struct {
	opts                  *Options
	accepted, recommended band
}

func newTarget(estimator ResourceEstimator, nodes uint64, opts *Options) (target, error) {
	var failure error
	known := map[uint64]*v1.ResourceRequirements{}
	at := func(offset int) *v1.ResourceRequirements {
		size := offsetSize(nodes, offset)
		if known[size] == nil && failure == nil {
			known[size], failure = opts.estimate(estimator, size)
		}
		return known[size]
	}
	t := target{opts, band{at(-opts.AcceptanceOffset), at(opts.AcceptanceOffset)}, band{at(-opts.RecommendationOffset), at(opts.RecommendationOffset)}}
	return t, failure
}

// offsetSize adds a percentage, and rounds outwards.
func offsetSize(nodes uint64, offset int) uint64 {
	size := new(big.Int).Mul(new(big.Int).SetUint64(nodes), big.NewInt(int64(100+offset)))
	if offset > 0 {
		size.Add(size, big.NewInt(99))
	}
	if size.Div(size, big.NewInt(100)); !size.IsUint64() {
		return math.MaxUint64
	}
	return size.Uint64()
}

// estimate gives the estimator's answer as it would be stored, within the bounds.
func (o *Options) estimate(estimator ResourceEstimator, nodes uint64) (bounded *v1.ResourceRequirements, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the estimator panicked: %v", r)
		}
	}()
	estimate, err := estimator.ScaleWithNodes(nodes)
	if err != nil {
		return nil, err
	} else if estimate == nil {
		return nil, errors.New("the estimator gave nothing")
	}
	bounded = estimate.DeepCopy()
	if o.Limits != LimitsAsEstimated {
		bounded.Limits = nil
	}
	for _, list := range []v1.ResourceList{bounded.Requests, bounded.Limits} {
		for name, q := range list {
			if q.Sign() < 0 {
				return nil, fmt.Errorf("the estimate of %s is negative: %s", name, &q)
			}
			list[name] = o.bound(name, storable(name, exact(q), q.Format))
		}
	}
	return bounded, nil
}

func (o *Options) bound(name v1.ResourceName, q resource.Quantity) resource.Quantity {
	if least, ok := o.Min[name]; ok && q.Cmp(least) < 0 {
		return least
	}
	if most, ok := o.Max[name]; ok && q.Cmp(most) > 0 {
		return most
	}
	return q
}

// waits are how long each direction must still wait.
type waits struct{ up, down time.Duration }

// plan is what one container needs.
type plan struct {
	// set has the managed resources to write, or is nil if there is nothing to do yet.
	set *v1.ResourceRequirements
	// wait is how long a delay still holds a change back.
	wait time.Duration
}

// plan moves every managed resource once any is too far off, since the pods will
// roll anyway. One whose direction must wait stays as it is.
func (t target) plan(current *v1.ResourceRequirements, w waits) plan {
	names := managed(t.recommended.low)
	directions, first := map[v1.ResourceName]int{}, 0
	for _, name := range names {
		directions[name] = t.direction(name, amountsOf(current, name))
		first = cmp.Or(first, directions[name])
	}
	var p plan
	set, needed := &v1.ResourceRequirements{}, false
	for _, name := range names {
		end := t.recommended.low
		if cmp.Or(directions[name], first) < 0 {
			end = t.recommended.high
		}
		have := amountsOf(current, name)
		want := t.opts.complete(name, have, amountsOf(end, name))
		changes, wait := w.compare(have, want)
		off := directions[name] != 0 && changes
		if wait > 0 {
			if off {
				p.wait = min(cmp.Or(p.wait, wait), wait)
			}
			continue
		}
		needed = needed || off
		for i, list := range []*v1.ResourceList{&set.Requests, &set.Limits} {
			if want[i] != nil && *list == nil {
				*list = v1.ResourceList{name: *want[i]}
			} else if want[i] != nil {
				(*list)[name] = *want[i]
			}
		}
	}
	if needed {
		p.set = set
	}
	return p
}

func managed(r *v1.ResourceRequirements) []v1.ResourceName {
	names := slices.AppendSeq(slices.Collect(maps.Keys(r.Requests)), maps.Keys(r.Limits))
	slices.Sort(names)
	return slices.Compact(names)
}

// direction is 1 if the resource must grow, -1 if it must shrink, and 0 if it will do.
func (t target) direction(name v1.ResourceName, have amounts) int {
	low, high := amountsOf(t.accepted.low, name), amountsOf(t.accepted.high, name)
	for i := range have {
		switch {
		case low[i] == nil || high[i] == nil:
		case have[i] == nil || exact(*have[i]).Cmp(percent(*low[i], 100-t.opts.Threshold)) < 0:
			return 1
		case exact(*have[i]).Cmp(percent(*high[i], 100+t.opts.Threshold)) > 0:
			return -1
		default:
			if bounded := t.opts.bound(name, *have[i]); !bounded.Equal(*have[i]) {
				return bounded.Cmp(*have[i])
			}
		}
	}
	return 0
}

// complete settles a limit that the estimate does not set.
func (o *Options) complete(name v1.ResourceName, have, want amounts) amounts {
	if want[request] == nil || want[limit] != nil || have[limit] == nil {
		return want
	}
	old := cmp.Or(have[request], have[limit]) // which is what a missing request defaults to
	switch above := want[request].Cmp(*have[limit]) > 0; {
	case o.Limits == LimitsKeepRatio && old.Sign() > 0 && want[request].Sign() > 0:
		ratio := new(big.Rat).Quo(exact(*have[limit]), exact(*old))
		want[limit] = new(storable(name, ratio.Mul(ratio, exact(*want[request])), have[limit].Format))
	case o.Limits == LimitsKeepRatio && above:
		want[limit] = want[request]
	case above:
		want[request] = have[limit] // the API server would refuse more
	}
	return want
}

// compare says whether want differs from have, and how long that must wait. As in
// addon-resizer, a missing amount is set at once.
func (w waits) compare(have, want amounts) (changes bool, wait time.Duration) {
	for i := range want {
		switch {
		case want[i] == nil:
		case have[i] == nil:
			return true, 0
		case want[i].Cmp(*have[i]) > 0:
			changes, wait = true, max(wait, w.up)
		case want[i].Cmp(*have[i]) < 0:
			changes, wait = true, max(wait, w.down)
		}
	}
	return changes, wait
}
