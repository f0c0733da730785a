package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/kubemoor/kubemoor/arch/internal/binpack"
)

const (
	// leastRung is how much more a kind must hold than the next cheaper one, to be worth trying.
	leastRung = 1.15
	// mostRatioOfPrices bounds how much cheaper or dearer a node's substitute may be.
	mostRatioOfPrices = 4.5
)

// swap takes a node of one kind out, and puts one of another in. Either may be nil.
type swap struct{ out, in *kind }

// change is one swap or two, which together cost no more. Two merge nodes, split one, or shift room to another zone.
type change [2]swap

func hourlyOf(k *kind) float64 {
	if k == nil {
		return 0
	}
	return k.example.price.Hourly
}

func (w swap) saving() float64 { return hourlyOf(w.out) - hourlyOf(w.in) }

func (w swap) family() string { return cmp.Or(w.out, w.in).example.pool.family }

// saving is rounded, so that two halves cost as much as a whole.
func (c change) saving() float64 { return math.Round(1e6*(c[0].saving()+c[1].saving())) / 1e6 }

// addedNodes is negative if there are fewer nodes afterwards.
func (c change) addedNodes() (count int) {
	for _, w := range c {
		if w.in != nil {
			count++
		}
		if w.out != nil {
			count--
		}
	}
	return count
}

// isGain is also true for fewer nodes at the same price. Their free room is in larger pieces, and they run fewer daemons.
func (c change) isGain() bool { return c.saving() > 0 || (c.saving() == 0 && c.addedNodes() < 0) }

// mostSavingFirst makes an exception for mergers, which save nothing but often let another node go.
func mostSavingFirst(a, b change) int {
	return cmp.Or(falseFirst(a.saving() > 0, b.saving() > 0), cmp.Compare(b.saving(), a.saving()), cmp.Compare(a.addedNodes(), b.addedNodes()))
}

// singleChanges are the swaps that gain by themselves.
func singleChanges(swaps []swap) (changes []change) {
	for _, w := range swaps {
		if c := (change{w}); c.isGain() {
			changes = append(changes, c)
		}
	}
	slices.SortStableFunc(changes, mostSavingFirst)
	return changes
}

// doubleChanges spend a part of one swap's saving on another, for the same pods.
func doubleChanges(swaps []swap) (changes []change) {
	spending := map[string][]swap{}
	for _, w := range swaps {
		if w.saving() < 0 {
			spending[w.family()] = append(spending[w.family()], w)
		}
	}
	for _, single := range singleChanges(swaps) {
		for _, w := range spending[single[0].family()] {
			c := change{single[0], w}
			if c.isGain() && w.in != single[0].out {
				changes = append(changes, c)
			}
		}
	}
	slices.SortStableFunc(changes, mostSavingFirst)
	return changes
}

// swaps has all that could be done at the sites which have nodes.
func (s *settler) swaps() (swaps []swap) {
	ladders := map[int][]*kind{}
	isListed := map[*kind]bool{}
	for _, n := range s.nodes {
		site := s.problem.Kinds[n.kind.index].Site
		if _, isKnown := ladders[site]; !isKnown {
			ladders[site] = s.ladderAt(site)
			for _, k := range ladders[site] {
				swaps = append(swaps, swap{in: k})
			}
		}
		if n.kept || isListed[n.kind] {
			continue
		}
		isListed[n.kind] = true
		swaps = append(swaps, swap{out: n.kind})
		for _, k := range ladders[site] {
			isNear := hourlyOf(k) < mostRatioOfPrices*hourlyOf(n.kind) && hourlyOf(n.kind) < mostRatioOfPrices*hourlyOf(k)
			if isNear && k != n.kind {
				swaps = append(swaps, swap{out: n.kind, in: k})
			}
		}
	}
	return swaps
}

// ladderAt gives a site's kinds by rising price, without those that hold hardly more of the pods' mix of CPU and memory than a cheaper one.
func (s *settler) ladderAt(site int) (ladder []*kind) {
	load := s.loads[s.problem.Sites[site].Market]
	shareOfLoad := func(k *kind) float64 {
		room := s.usableRooms[k.index]
		return min(room[binpack.CPU]/max(load[binpack.CPU], 1), room[binpack.Memory]/max(load[binpack.Memory], 1))
	}
	kinds := s.kindsToAddAt(site)
	slices.SortStableFunc(kinds, cheaperOwnFirst)
	for _, k := range kinds {
		if len(ladder) == 0 || shareOfLoad(k) > leastRung*shareOfLoad(ladder[len(ladder)-1]) {
			ladder = append(ladder, k)
		}
	}
	return ladder
}

// nodesAfter gives the nodes with a change made. It gives nil if a node is missing for that, or cannot be spared.
func (s *settler) nodesAfter(c change) []*node {
	nodes := slices.Clone(s.nodes)
	taken := map[string]*node{}
	for _, n := range nodes {
		taken[n.Name] = n
	}
	var gone []*node
	for _, w := range c {
		if w.out != nil {
			n := firstToGo(nodes, w.out)
			if n == nil {
				return nil
			}
			gone = append(gone, n)
			nodes = without(nodes, func(other *node) bool { return other == n })
		}
		if w.in != nil {
			n := s.another(w.in, taken)
			if n == nil {
				return nil
			}
			taken[n.Name] = n
			nodes = append(nodes, n)
		}
	}
	for _, n := range gone {
		if !s.mayDoWithout(n, nodes) {
			return nil
		}
	}
	return nodes
}

// firstToGo picks a node of a kind, or nil. One that would have to be bought goes before one
// that the cluster has, so that a plan does not swap a node for its twin. Of those, the last has the smallest pods.
func firstToGo(nodes []*node, k *kind) (first *node) {
	for _, n := range nodes {
		if n.kind == k && (first == nil || n.isNew || !first.isNew) {
			first = n
		}
	}
	return first
}

// mayDoWithout keeps a node in each pool and zone, and two of each architecture that has two.
func (s *settler) mayDoWithout(n *node, remaining []*node) bool {
	isOtherArchitecture := func(other *node) bool { return other.architecture != n.architecture }
	isNeighbour := func(other *node) bool {
		return other.pool.family == n.pool.family && zoneOf(other.Node) == zoneOf(n.Node)
	}
	fellows := without(remaining, isOtherArchitecture)
	return len(fellows) >= min(2, len(without(s.nodes, isOtherArchitecture))) && slices.ContainsFunc(fellows, isNeighbour)
}
