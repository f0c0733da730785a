package model

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/kubemoor/kubemoor/schedext/simulator/internal/extenders"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/result"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/wire"
)

// candidate is a node, and the pods that would have to leave it, the most important first.
type candidate struct {
	node       *node
	victims    []*pod
	violations int64
}

// byImportance puts higher priority first, and then the pod that has run longer.
func byImportance(a, b *pod) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.started(), b.started()), cmp.Compare(a.serial, b.serial))
}

func (p *pod) started() int64 {
	if start := p.given.Status.StartTime; start != nil {
		return start.Unix()
	}
	return math.MaxInt64
}

// preempt evicts pods, and then tries their node again, as the scheduler's next attempt would.
func (c *cycle) preempt() ([]*wire.Node, error) {
	policy := c.pod.given.Spec.PreemptionPolicy
	neverPreempts := policy != nil && *policy == v1.PreemptNever
	if !c.profile.filters[defaultPreemption] || neverPreempts {
		return nil, nil
	}
	candidates, err := c.review(c.candidates())
	if err != nil || len(candidates) == 0 {
		return nil, err
	}
	best := slices.MinFunc(candidates, func(a, b candidate) int { return slices.Compare(a.harm(), b.harm()) })
	for _, victim := range best.victims {
		c.victims = append(c.victims, victim)
		c.result.Victims = append(c.result.Victims, victim.key())
	}
	var nodes []*wire.Node
	if c.fitsWithout(best.node, best.victims) {
		nodes, err = c.filter([]*wire.Node{&best.node.Node})
	}
	if len(nodes) == 0 {
		c.warn("pods were evicted from %s, which then did not take this one; an extender's preempt verb can prevent that", best.node.Name)
	}
	return nodes, err
}

// harm ranks candidates: by broken budgets, the highest priority, the sum of priorities, the number of victims, and their youth.
func (c candidate) harm() []int64 {
	var sum int64
	for _, victim := range c.victims {
		sum += int64(victim.priority) + math.MaxInt32 + 1
	}
	return []int64{c.violations, int64(c.victims[0].priority), sum, int64(len(c.victims)), -c.victims[0].started()}
}

func (c *cycle) candidates() (found []candidate) {
	if c.lowest >= c.pod.priority {
		return nil
	}
	possible := slices.DeleteFunc(slices.Concat(c.result.Refused, c.refused), func(r result.Refusal) bool { return r.Unresolvable })
	enough := max(1, int(*c.profile.preemption.MinCandidateNodesAbsolute), len(possible)*int(*c.profile.preemption.MinCandidateNodesPercentage)/100)
	offset := c.random.IntN(max(1, len(possible)))
	for i := 0; i < len(possible) && len(found) < enough; i++ {
		n := c.node(possible[(offset+i)%len(possible)].Node)
		if victims := c.victimsOn(n); len(victims) > 0 {
			found = append(found, candidate{node: n, victims: victims})
		}
	}
	return found
}

// victimsOn removes every pod of lower priority, and then spares as many as it can.
func (c *cycle) victimsOn(n *node) []*pod {
	victims := slices.DeleteFunc(slices.Clone(n.pods), func(p *pod) bool { return p.priority >= c.pod.priority })
	if len(victims) == 0 || !c.fitsWithout(n, victims) {
		return nil
	}
	slices.SortFunc(victims, byImportance)
	for _, p := range slices.Clone(victims) {
		others := slices.DeleteFunc(slices.Clone(victims), func(other *pod) bool { return other == p })
		if c.fitsWithout(n, others) {
			victims = others
		}
	}
	return victims
}

// fitsWithout runs the filters as if some of the node's pods were gone.
func (c *cycle) fitsWithout(n *node, gone []*pod) bool {
	used := n.used.Clone()
	for _, p := range gone {
		used.Add(p.requests, -1)
		p.absent = true
		p.flock.count(n, -1)
	}
	spread := c.spread
	near := c.near
	if len(spread) > 0 || near.matter() {
		c.countPods()
	}
	reason, _ := c.refusal(n, &used)
	c.spread = spread
	c.near = near
	for _, p := range gone {
		p.absent = false
		p.flock.count(n, 1)
	}
	return reason == ""
}

// review hands the candidates from each extender to the next.
func (c *cycle) review(candidates []candidate) ([]candidate, error) {
	for _, e := range c.extenders {
		if len(candidates) == 0 || !e.Takes(result.Preempt, c.pod.given) {
			continue
		}
		call := e.NewCall(result.Preempt, len(candidates))
		_, err := c.call(e, &call, wire.Encode(c.preemptionArgs(candidates, e.NodeCacheCapable)), nil)
		var kept []candidate
		if err == nil {
			kept, err = keptBy(call.Victims, candidates, e.Ignorable)
			err = extenders.Fail(&call, err)
		}
		c.result.Calls = append(c.result.Calls, call)
		switch {
		case err == nil:
			candidates = kept
		case e.Ignorable:
			c.warn("ignorable, and skipped: %v", err)
		default:
			return nil, err
		}
	}
	return candidates, nil
}

func (c *cycle) preemptionArgs(candidates []candidate, namesOnly bool) extenderv1.ExtenderPreemptionArgs {
	whole := map[string]*extenderv1.Victims{}
	meta := map[string]*extenderv1.MetaVictims{}
	for _, candidate := range candidates {
		name := candidate.node.Name
		whole[name] = &extenderv1.Victims{NumPDBViolations: candidate.violations}
		meta[name] = &extenderv1.MetaVictims{NumPDBViolations: candidate.violations}
		for _, victim := range candidate.victims {
			bound := *victim.given
			bound.Spec.NodeName = name
			whole[name].Pods = append(whole[name].Pods, &bound)
			meta[name].Pods = append(meta[name].Pods, &extenderv1.MetaPod{UID: string(bound.UID)})
		}
	}
	if namesOnly {
		return extenderv1.ExtenderPreemptionArgs{Pod: c.pod.given, NodeNameToMetaVictims: meta}
	}
	return extenderv1.ExtenderPreemptionArgs{Pod: c.pod.given, NodeNameToVictims: whole}
}

func keptBy(reply map[string]*extenderv1.MetaVictims, offered []candidate, ignorable bool) (kept []candidate, err error) {
	left := maps.Clone(reply)
	for _, old := range offered {
		victims, ok := left[old.node.Name]
		delete(left, old.node.Name)
		if !ok {
			continue
		}
		empty := victims == nil || len(victims.Pods) == 0
		if empty && ignorable {
			continue
		}
		if empty {
			return nil, fmt.Errorf("it names no victim on the node %q", old.node.Name)
		}
		next := candidate{node: old.node, violations: victims.NumPDBViolations}
		for _, meta := range victims.Pods {
			at := slices.IndexFunc(old.node.pods, func(p *pod) bool { return meta != nil && string(p.given.UID) == meta.UID })
			if at < 0 {
				return nil, fmt.Errorf("it names a victim that is not on the node %q", old.node.Name)
			}
			next.victims = append(next.victims, old.node.pods[at])
		}
		slices.SortFunc(next.victims, byImportance)
		next.victims = slices.Compact(next.victims)
		kept = append(kept, next)
	}
	if len(left) > 0 {
		return nil, fmt.Errorf("it chose the node %.300q, which it was not offered", slices.Sorted(maps.Keys(left))[0])
	}
	return kept, nil
}
