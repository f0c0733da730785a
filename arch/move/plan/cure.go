package plan

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch/internal/binpack"
	"github.com/kubemoor/kubemoor/arch/internal/packing"
	"github.com/kubemoor/kubemoor/arch/move"
	"github.com/kubemoor/kubemoor/internal/scheduler/usage"
)

// addNodeFor tries a node of each site, the cheapest first, until the pod goes there.
func (s *settler) addNodeFor(r *rehearsal, v version, p *pod, factor float64) (packing.Replica, bool) {
	const mostTries = 12
	const leastShare = 0.005 // of the cluster, since a smaller node would make no difference
	kinds := s.kindsFor(v, p, max(factor, leastShare*s.bulk/max(v.shape.bulk, 0.001)))
	for _, k := range kinds[:min(len(kinds), mostTries)] {
		n := s.another(k, r.byName)
		if n == nil {
			continue
		}
		s.addNodes(n)
		placed, refusal := s.place(s.ctx, v)
		if refusal == "" {
			r.byName[n.Name] = n
			s.nodes = append(s.nodes, n)
			return placed, true
		}
		s.fail(s.sim.RemoveNode(n.Name))
	}
	return packing.Replica{}, false
}

// kindsFor has the roomiest kind of each site that would take a pod, the cheapest first.
func (s *settler) kindsFor(v version, p *pod, times float64) (kinds []*kind) {
	candidate := &v1.Pod{Spec: s.specOf(v)}
	size := s.sizeOf(usage.Requests(candidate))
	for site := range s.sites {
		if p != nil && !p.reach.sites[site] {
			continue
		}
		if k := s.roomiest(site, size, times); k != nil && move.Selects(candidate, k.example.Node) {
			kinds = append(kinds, k)
		}
	}
	slices.SortStableFunc(kinds, func(a, b *kind) int { return cmp.Or(falseFirst(a.example.spot, b.example.spot), cheaperOwnFirst(a, b)) })
	return kinds
}

func cheaperOwnFirst(a, b *kind) int {
	return cmp.Or(cmp.Compare(a.example.price.Hourly, b.example.price.Hourly), cmp.Compare(len(b.nodes), len(a.nodes)))
}

// timesItHolds says how many times a kind has the CPU and memory of a pod. It is zero if the pod does not fit.
func (m *model) timesItHolds(k *kind, size binpack.Size) float64 {
	room := m.roomBeside(k.example, 0)
	if !size.Within(&room) {
		return 0
	}
	return min(room[binpack.CPU]/max(size[binpack.CPU], 1), room[binpack.Memory]/max(size[binpack.Memory], 1))
}

// roomiest gives a site's cheapest kind that holds a pod so many times, or else the one that comes nearest, or nil.
func (m *model) roomiest(site int, size binpack.Size, times float64) (best *kind) {
	var most float64
	for _, k := range m.kindsToAddAt(site) {
		holds := min(m.timesItHolds(k, size), times)
		if holds > most || (holds == most && best != nil && cheaperOwnFirst(k, best) < 0) {
			best = k
			most = holds
		}
	}
	return best
}

// kindsToAddAt gives a site's kinds that can be bought, or of which the cluster has nodes that it may do without.
func (m *model) kindsToAddAt(site int) []*kind {
	return without(m.kinds, func(k *kind) bool {
		return m.problem.Kinds[k.index].Site != site || k.example.kept || (!k.canBuy && len(k.nodes) == 0)
	})
}
