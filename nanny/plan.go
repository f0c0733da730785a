package nanny

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
)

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
	// A resource that is near enough moves the same way as the first one that is not.
	var leading direction
	for _, name := range names {
		leading = cmp.Or(leading, t.direction(name, amountsOf(current, name)))
	}
	var p plan
	set := new(v1.ResourceRequirements)
	needed := false
	for _, name := range names {
		have := amountsOf(current, name)
		own := t.direction(name, have)
		want := t.opts.complete(name, have, t.aim(name, cmp.Or(own, leading)))
		changes, wait := w.compare(have, want)
		tooFarOff := own != stay && changes
		switch {
		case wait > 0 && tooFarOff:
			p.wait = sooner(p.wait, wait)
		case wait <= 0:
			want.put(set, name)
			needed = needed || tooFarOff
		}
	}
	if needed {
		p.set = set
	}
	return p
}

// aim gives the nearer end of the recommended range.
func (t target) aim(name v1.ResourceName, d direction) amounts {
	if d == shrink {
		return amountsOf(t.recommended.high, name)
	}
	return amountsOf(t.recommended.low, name)
}

func managed(r *v1.ResourceRequirements) []v1.ResourceName {
	names := slices.AppendSeq(slices.Collect(maps.Keys(r.Requests)), maps.Keys(r.Limits))
	slices.Sort(names)
	return slices.Compact(names)
}

// direction is the way that a resource must move.
type direction int

const shrink, stay, grow direction = -1, 0, 1

func (t target) direction(name v1.ResourceName, have amounts) direction {
	low := amountsOf(t.accepted.low, name)
	high := amountsOf(t.accepted.high, name)
	for i := range have {
		if low[i] == nil || high[i] == nil {
			continue
		}
		if have[i] == nil {
			return grow
		}
		least := percent(*low[i], 100-t.opts.Threshold)
		most := percent(*high[i], 100+t.opts.Threshold)
		bounded := t.opts.bound(name, *have[i])
		switch {
		case exact(*have[i]).Cmp(least) < 0:
			return grow
		case exact(*have[i]).Cmp(most) > 0:
			return shrink
		case !bounded.Equal(*have[i]):
			return direction(bounded.Cmp(*have[i]))
		}
	}
	return stay
}

// complete settles a limit that the estimate does not set.
func (o *Options) complete(name v1.ResourceName, have, want amounts) amounts {
	if want[request] == nil || want[limit] != nil || have[limit] == nil {
		return want
	}
	old := cmp.Or(have[request], have[limit]) // which is what a missing request defaults to
	above := want[request].Cmp(*have[limit]) > 0
	switch {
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
			changes = true
			wait = max(wait, w.up)
		case want[i].Cmp(*have[i]) < 0:
			changes = true
			wait = max(wait, w.down)
		}
	}
	return changes, wait
}
