package nanny

import (
	"errors"
	"fmt"
	"math"
	"math/big"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubemoor/kubemoor/internal/kube/podspec"
)

// band is the estimates for the two ends of a range of cluster sizes.
type band struct{ low, high *v1.ResourceRequirements }

// target is all that is wanted at one cluster size.
type target struct {
	opts                  *Options
	accepted, recommended band
}

func newTarget(estimator ResourceEstimator, nodes uint64, opts *Options) (target, error) {
	t := target{opts: opts}
	ends := []struct {
		offset   int
		estimate **v1.ResourceRequirements
	}{
		{-opts.AcceptanceOffset, &t.accepted.low},
		{opts.AcceptanceOffset, &t.accepted.high},
		{-opts.RecommendationOffset, &t.recommended.low},
		{opts.RecommendationOffset, &t.recommended.high},
	}
	bySize := map[uint64]*v1.ResourceRequirements{}
	for _, end := range ends {
		size := offsetSize(nodes, end.offset)
		if bySize[size] == nil {
			estimate, err := opts.estimate(estimator, size)
			if err != nil {
				return target{}, err
			}
			bySize[size] = estimate
		}
		*end.estimate = bySize[size]
	}
	return t, nil
}

// heldAt is the target while a delay runs: exactly the settled amounts, with the
// changes that the delay allows. With no delay running, it is t.
func (t target) heldAt(settled *v1.ResourceRequirements, w waits) target {
	if w.up <= 0 && w.down <= 0 {
		return t
	}
	allowed := settled.DeepCopy()
	if due := t.plan(settled, w).set; due != nil {
		podspec.MergeResources(allowed, due)
	}
	aim := new(v1.ResourceRequirements)
	for _, name := range managed(t.recommended.low) {
		held := amountsOf(allowed, name)
		for i, estimated := range amountsOf(t.recommended.low, name) {
			if estimated == nil {
				held[i] = nil // not managed
			}
		}
		held.put(aim, name)
	}
	strict := *t.opts
	strict.Threshold = 0
	return target{opts: &strict, accepted: band{aim, aim}, recommended: band{aim, aim}}
}

// offsetSize adds a percentage, and rounds outwards.
func offsetSize(nodes uint64, offset int) uint64 {
	size := new(big.Int).Mul(new(big.Int).SetUint64(nodes), big.NewInt(int64(100+offset)))
	if offset > 0 {
		size.Add(size, big.NewInt(99))
	}
	size.Div(size, big.NewInt(100))
	if !size.IsUint64() {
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
	}
	if estimate == nil {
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
