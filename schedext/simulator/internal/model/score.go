package model

import (
	"fmt"
	"slices"
	"sync"

	"github.com/kubemoor/kubemoor/schedext"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/extenders"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/result"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/wire"
)

// Larger weights and scores count as these, so that no sum overflows. They still outweigh all plug-ins.
const maxExtenderWeight, maxExtenderScore = 1e12, 500

// extenderScores asks all prioritizers at once, and ignores their errors, as kube-scheduler does.
func (c *cycle) extenderScores(nodes []*wire.Node) {
	extenders := slices.DeleteFunc(slices.Clone(c.extenders), func(e *extenders.Extender) bool { return !e.Takes(result.Prioritize, c.pod.given) })
	calls := make([]result.Call, len(extenders))
	scored := make([][]*wire.Node, len(extenders))
	errs := make([]error, len(extenders))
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
		strangers := 0
		outOfRange := 0
		for j, w := range scored[i] {
			score := call.Scores[j].Score
			if c.nodeOf(w) == nil {
				strangers++
				continue
			} else if score < 0 || score > schedext.MaxScore {
				outOfRange++
			}
			c.nodeOf(w).rank.Extenders += min(max(score, -maxExtenderScore), maxExtenderScore) * min(call.Weight, maxExtenderWeight) * (maxPoints / schedext.MaxScore)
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
		r := c.nodeOf(w).rank
		at := len(ranking)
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
