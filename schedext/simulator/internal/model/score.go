package model

import (
	"fmt"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubemoor/kubemoor/schedext"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/extenders"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/result"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/usage"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/wire"
)

// The weights of kube-scheduler's default profile, on scores of up to 100.
const maxPoints, affinityWeight, taintWeight = 100, 2, 3

func leastAllocated(n *node, want *usage.Amounts) int64 {
	var sum, resources int64
	for _, r := range [2][2]int64{{n.size.CPU, n.used.ScoredCPU + want.ScoredCPU}, {n.size.Memory, n.used.ScoredMemory + want.ScoredMemory}} {
		if r[0] > 0 {
			sum, resources = sum+max(0, r[0]-r[1])*maxPoints/r[0], resources+1
		}
	}
	return sum / max(1, resources)
}

// ownScores adds least-allocated, preferred node affinity and PreferNoSchedule taints.
func (c *cycle) ownScores(nodes []*wire.Node) error {
	var terms []v1.PreferredSchedulingTerm
	if a := c.pod.given.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		terms = a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	preferred, err := nodeaffinity.NewPreferredSchedulingTerms(terms)
	if err != nil {
		return fmt.Errorf("the preferred node affinity: %w", err)
	}
	var mostLiked, mostTaints int64
	for _, w := range nodes {
		n := c.nodeOf(w)
		n.liked, n.taints = 0, 0
		if len(terms) > 0 {
			n.liked = preferred.Score(n.given)
		}
		for i := 0; !n.open && i < len(n.given.Spec.Taints); i++ {
			if taint := &n.given.Spec.Taints[i]; !keepsOff(taint) && !tolerates(c.pod.given, taint) {
				n.taints++
			}
		}
		mostLiked, mostTaints = max(mostLiked, n.liked), max(mostTaints, n.taints)
	}
	for _, w := range nodes {
		n := c.nodeOf(w)
		n.rank = result.Rank{Node: w.Name, Own: leastAllocated(n, &c.pod.requests) + taintWeight*maxPoints}
		if mostLiked > 0 {
			n.rank.Own += affinityWeight * (maxPoints * n.liked / mostLiked)
		}
		if mostTaints > 0 {
			n.rank.Own -= taintWeight * (maxPoints * n.taints / mostTaints)
		}
	}
	return nil
}

// extenderScores asks all prioritizers at once, and ignores their errors, as kube-scheduler does.
func (c *cycle) extenderScores(nodes []*wire.Node) {
	extenders := slices.DeleteFunc(slices.Clone(c.extenders), func(e *extenders.Extender) bool { return !e.Takes(result.Prioritize, c.pod.given) })
	calls, scored, errs := make([]result.Call, len(extenders)), make([][]*wire.Node, len(extenders)), make([]error, len(extenders))
	var group sync.WaitGroup
	for i, e := range extenders {
		ask := func() {
			calls[i] = e.NewCall(result.Prioritize, len(nodes))
			scored[i], errs[i] = c.call(e, &calls[i], wire.Request(c.podJSON(), nodes, e.NodeCacheCapable), nodes)
		}
		if i == len(extenders)-1 {
			ask()
		} else {
			group.Go(ask)
		}
	}
	group.Wait()
	for i, call := range calls {
		c.result.Calls = append(c.result.Calls, call)
		if errs[i] != nil {
			c.warn("ignored: %v", errs[i])
		}
		strangers, outOfRange := 0, 0
		for j, w := range scored[i] {
			score := call.Scores[j].Score
			if c.nodeOf(w) == nil {
				strangers++
				continue
			} else if score < 0 || score > schedext.MaxScore {
				outOfRange++
			}
			c.nodeOf(w).rank.Extenders += score * call.Weight * (maxPoints / schedext.MaxScore)
		}
		if strangers+outOfRange > 0 {
			c.warn("extender %s scored %d unknown nodes, which are ignored, and %d outside 0 to 10, which count", call.Extender, strangers, outOfRange)
		}
	}
}

// choose draws among the best nodes.
func (c *cycle) choose(nodes []*wire.Node) (*node, error) {
	if len(nodes) == 1 {
		c.result.Reason = "the only node that fits"
		return c.nodeOf(nodes[0]), nil
	}
	if err := c.ownScores(nodes); err != nil {
		return nil, err
	}
	c.extenderScores(nodes)
	total := func(r result.Rank) int64 { return r.Own + r.Extenders }
	const shown = 10
	ranking := make([]result.Rank, 0, shown+1)
	var best []*node
	for _, w := range nodes {
		r, at := c.nodeOf(w).rank, len(ranking)
		for at > 0 && total(ranking[at-1]) < total(r) {
			at--
		}
		if at == 0 {
			best = best[:0]
		}
		if at < shown {
			ranking = slices.Insert(ranking, at, r)[:min(shown, len(ranking)+1)]
		}
		if total(r) == total(ranking[0]) {
			best = append(best, c.nodeOf(w))
		}
	}
	winner := best[c.random.IntN(len(best))]
	others := slices.DeleteFunc(ranking, func(r result.Rank) bool { return r == winner.rank })
	c.result.Ranking = slices.Insert(others[:min(len(others), shown-1)], 0, winner.rank)
	c.result.Reason = fmt.Sprintf("the best of %d nodes", len(nodes))
	if len(best) > 1 {
		c.result.Reason = fmt.Sprintf("drawn from the %d best of %d nodes", len(best), len(nodes))
	}
	return winner, nil
}
