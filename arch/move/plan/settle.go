package plan

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/kubemoor/kubemoor/arch/internal/binpack"
	"github.com/kubemoor/kubemoor/arch/internal/packing"
)

// layout is a scenario: nodes, and where each pod is.
type layout struct {
	choice
	solution binpack.Solution
	nodes    []*node
	where    []*node
	// These are as in a rehearsal.
	homeless, unsteady map[*workload]string
	cramped            map[*workload]bool
}

func (l *layout) nodeSet() map[*node]bool {
	set := map[*node]bool{}
	for _, n := range l.nodes {
		set[n] = true
	}
	return set
}

func (c *cluster) asItIs() *layout {
	l := &layout{nodes: c.nodes, choice: choice{isBaseline: true}}
	for _, p := range c.pods {
		l.where = append(l.where, p.home)
	}
	return l
}

// settler turns a packing into nodes on which the scheduler finds room for everything.
type settler struct {
	*stage
	ctx context.Context
	*layout
	// seeds is how many rehearsals in a row must go well, each with other luck.
	seeds int
	// workLimit is the stage's work at which the settler stops.
	workLimit int
	// bought numbers the new nodes.
	bought int
	// lastSeed makes each rehearsal's luck a new one.
	lastSeed int
	// loads are what the packing put in each market.
	loads []binpack.Size
	// overlaps says that rollouts are also rehearsed together. That ends if no node that can be bought makes it work.
	overlaps bool
}

// newSettler begins with the nodes of a packing. isMovable is nil for the baseline.
func (m *model) newSettler(ctx context.Context, solution binpack.Solution, isMovable func(*workload) bool) *settler {
	s := &settler{stage: m.newStage(), ctx: ctx, loads: m.problem.Loads(solution)}
	s.layout = &layout{choice: m.choiceOf(solution, isMovable), solution: solution, unsteady: map[*workload]string{}}
	s.chooseNodes()
	return s
}

// settle makes the nodes work, and then cheaper. It may be called again with more effort, for surer and cheaper ones.
func (s *settler) settle(e effort) error {
	s.seeds = s.seedsFor(e)
	s.workLimit = s.work + e.work
	s.overlaps = s.seeds > 1 && s.waveSize() > 0 && s.today.bearsOverlap(s.ctx)
	s.grow()
	if len(s.homeless) == 0 {
		s.trim()
	}
	return cmp.Or(s.err, s.ctx.Err())
}

// chooseNodes takes, of the cluster's nodes of a kind, those with the largest pods, which would be hardest to drain. It buys the rest.
func (s *settler) chooseNodes() {
	wanted := make([]int, len(s.kinds))
	for _, n := range s.solution.Nodes {
		wanted[n.Kind]++
	}
	for i, k := range s.kinds {
		if k.example.kept {
			s.nodes = append(s.nodes, k.example)
			continue
		}
		own := s.fullestFirst(k.nodes)
		own = own[:min(len(own), wanted[i])]
		s.nodes = append(s.nodes, own...)
		for range wanted[i] - len(own) {
			s.nodes = append(s.nodes, s.buyNext(k))
		}
	}
}

func (s *settler) fullestFirst(nodes []*node) []*node {
	stays := map[*node]float64{}
	for _, n := range nodes {
		for _, p := range n.pods {
			if !s.moving[p.workload] || n.architecture == s.status.To {
				stays[n] += math.Pow(p.bulk, 4)
			}
		}
	}
	return slices.SortedStableFunc(slices.Values(nodes), func(a, b *node) int { return cmp.Compare(stays[b], stays[a]) })
}

func (s *settler) buyNext(k *kind) *node {
	s.bought++
	return s.buy(k, s.bought)
}

// another gives one more node of a kind: one that the cluster has, or else a new one. It is nil if there can be none.
func (s *settler) another(k *kind, taken map[string]*node) *node {
	for _, n := range k.nodes {
		if taken[n.Name] == nil {
			return n
		}
	}
	if !k.canBuy {
		return nil
	}
	return s.buyNext(k)
}

// newRehearsal has the order that the plan intends, or else luck that none had before.
func (s *settler) newRehearsal(asIntended bool) *rehearsal {
	r := &rehearsal{stage: s.stage, choice: s.choice, ctx: s.ctx, luck: newLuck(0), knownUnsteady: s.unsteady}
	if !asIntended {
		s.lastSeed++
		r.luck = newLuck(s.lastSeed)
		r.overlaps = s.overlaps
	}
	return r
}

// grow rehearses, and adds a node wherever a pod does not fit, until none is added. The scheduler puts other
// pods on such a node in the next rehearsal, so each time that a workload needs one, it gets a larger one.
func (s *settler) grow() {
	const mostTimes = 10
	// times says how many of a workload's pods its last node held.
	times := map[*workload]float64{}
	for passed := 0; passed < s.seeds; {
		least := 1.0
		isLast := !s.canAfford(2)
		if isLast { // no later rehearsal would find a node too small
			least = 4
		}
		r := s.newRehearsal(passed == 0)
		r.findNode = func(v version, p *pod) (packing.Replica, bool) {
			w := v.shape.workload
			times[w] = min(max(2*times[w], least), mostTimes)
			return s.addNodeFor(r, v, p, times[w])
		}
		before := len(s.nodes)
		r.run(s.nodes)
		s.homeless = r.homeless
		if r.isOver() {
			return
		}
		if r.overlaps && s.hasNewlyUnsteady(r) { // a rollout by itself may well have room
			s.overlaps = false
			passed = 0
			continue
		}
		s.accept(r)
		if isLast {
			return
		}
		passed++
		if len(s.nodes) > before {
			passed = 0
		}
	}
}

func (s *settler) accept(r *rehearsal) {
	s.where = r.where
	s.cramped = r.cramped
	maps.Copy(s.unsteady, r.unsteady)
}

// hasNewlyUnsteady reports whether a rehearsal found one more workload that no node helps to restart.
func (s *settler) hasNewlyUnsteady(r *rehearsal) bool {
	for w := range r.unsteady {
		if s.unsteady[w] == "" {
			return true
		}
	}
	return false
}
