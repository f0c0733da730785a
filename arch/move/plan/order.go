package plan

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// luck is what differs between rehearsals of the same nodes. The first has the order that the plan intends.
// The others have what a real run does to that, where some workloads are slow and several go at once.
type luck struct {
	seed   uint64
	random *rand.Rand
}

func newLuck(seed int) luck {
	return luck{seed: uint64(seed), random: rand.New(rand.NewPCG(uint64(seed), 0))}
}

// shuffled changes no order in the first rehearsal.
func shuffled[T any](l luck, all []T) []T {
	all = slices.Clone(all)
	if l.seed > 0 {
		l.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	}
	return all
}

// mostAtOnce is how many workloads a quick move has under way.
const mostAtOnce = 16

// inMovingOrder sorts pods, which are given workload by workload, as archmove would replace them.
func (l luck) inMovingOrder(pods []*pod) {
	slices.SortStableFunc(pods, func(a, b *pod) int {
		return cmp.Or(falseFirst(!a.workload.Surges, !b.workload.Surges), cmp.Compare(b.difficulty, a.difficulty))
	})
	if l.seed == 0 {
		return
	}
	// Each lane is a workload under way, and has the time at which its last pod starts.
	lanes := make([]float64, mostAtOnce)
	laneOf := map[*workload]int{}
	slowness := map[*workload]float64{}
	startOf := make(map[*pod]float64, len(pods))
	for _, p := range pods {
		if _, hasBegun := laneOf[p.workload]; !hasBegun {
			laneOf[p.workload] = slices.Index(lanes, slices.Min(lanes))
			slowness[p.workload] = 1 + 2*l.random.Float64()
		}
		lane := laneOf[p.workload]
		startOf[p] = lanes[lane]
		lanes[lane] += slowness[p.workload] * (0.5 + l.random.Float64())
	}
	slices.SortStableFunc(pods, func(a, b *pod) int { return cmp.Compare(startOf[a], startOf[b]) })
	// Among many workloads, those that begin first cannot all end last.
	if l.seed%4 == 2 && len(laneOf) <= 2*mostAtOnce {
		spreadersLast(pods)
	}
}

// spreadersLast is the worst luck for pods that must be even over the zones: the others have taken what room they liked.
func spreadersLast(pods []*pod) {
	slices.SortStableFunc(pods, func(a, b *pod) int { return falseFirst(len(a.hardSpread()) > 0, len(b.hardSpread()) > 0) })
}

// drainOrder numbers the nodes, those with the pod that is hardest to place first. That then has the most room to choose from.
func (c *cluster) drainOrder(moving map[*workload]bool) map[*node]int {
	hardest := map[*node]float64{}
	for _, p := range c.pods {
		if !moving[p.workload] || p.home.architecture == c.status.To {
			hardest[p.home] = max(hardest[p.home], p.difficulty)
		}
	}
	nodes := slices.SortedStableFunc(slices.Values(c.nodes), func(a, b *node) int { return cmp.Compare(hardest[b], hardest[a]) })
	turns := map[*node]int{}
	for turn, n := range nodes {
		turns[n] = turn
	}
	return turns
}

// followersLast lets a pod with affinity for others wait for them.
func followersLast(a, b *pod) int {
	follows := func(p *pod) bool {
		near, _ := p.podTerms()
		return len(near) > 0
	}
	return falseFirst(follows(a), follows(b))
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
