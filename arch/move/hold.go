package move

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch"
)

// Held gives the workloads in the scope that have a hold, also those that are gone.
func (s *Snapshot) Held(scope SurveyOptions) []Ref {
	present := map[Ref]Workload{}
	for _, w := range s.Workloads() {
		present[w.Ref] = w
	}
	var held []Ref
	for ref, order := range s.Orders {
		w := present[ref]
		w.Ref = ref
		if order.Hold != nil && scope.selects(w) {
			held = append(held, ref)
		}
	}
	slices.SortFunc(held, compareRefs)
	return held
}

// Release ends a workload's hold, and forgets a move of it that was abandoned.
func Release(ctx context.Context, cluster Cluster, ref Ref) error {
	return cluster.UpdateOrder(ctx, ref, func(order *Order) error {
		order.Hold = nil
		if order.Move != nil && time.Now().After(order.Move.Expires) {
			order.Move = nil
		}
		return nil
	})
}

// applies is false for no hold, and for one whose images have changed.
func (h *Hold) applies(spec *v1.PodSpec, d arch.Decision) bool {
	if h == nil {
		return false
	}
	hasNewDigest := func(i arch.Image) bool {
		return i.Digest != "" && h.Digests[i.Name] != "" && h.Digests[i.Name] != i.Digest
	}
	return h.Images.match(spec) && !slices.ContainsFunc(d.Images, hasNewDigest)
}
