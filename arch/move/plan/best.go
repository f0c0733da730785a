package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubemoor/kubemoor/arch/internal/binpack"
)

const (
	// packingWork is about how many pods are packed for one scenario, in at most mostPackings.
	packingWork  = 3000
	mostPackings = 4
	// goodEnough is how far above the lower bound a layout may be with no other tried.
	goodEnough = 1.02
	// leastSurerSeeds is how many rehearsals a last round must afford. With fewer, it would add nodes for a few runs of bad luck, and lack the work to trim them.
	leastSurerSeeds = 100
)

// settleBest makes a packing work. In a cluster so small that one node more or less
// matters, it tries several. In a still smaller one, it then makes surer of the best.
func (m *model) settleBest(ctx context.Context, solution binpack.Solution, groups []bool, isMovable func(*workload) bool) (*layout, error) {
	best := m.newSettler(ctx, solution, isMovable)
	packings := min(packingWork/max(len(m.pods), 1), mostPackings)
	if packings < 2 {
		return best.layout, best.settle(fullEffort)
	}
	err := best.settle(roughEffort)
	if err != nil || len(best.homeless) > 0 {
		return best.layout, err
	}
	best, err = m.roughlyBest(best, packings, groups, isMovable)
	if err != nil {
		return nil, err
	}
	if best.seedsFor(fullEffort) >= leastSurerSeeds {
		err = best.settle(fullEffort)
	}
	return best.layout, err
}

// roughlyBest gives the first settler, unless that of another packing ends up cheaper.
func (m *model) roughlyBest(first *settler, packings int, groups []bool, isMovable func(*workload) bool) (*settler, error) {
	best := first
	bound := m.lowerBound(groups)
	moves := slices.Contains(first.solution.Moves, true)
	tried := map[string]bool{outlineOf(first.solution): true}
	for seed := range uint64(packings - 1) {
		if m.bill(best.nodes) <= goodEnough*bound {
			break
		}
		solution := m.otherPacking(seed, groups, moves)
		outline := outlineOf(solution)
		if tried[outline] || len(solution.Homeless) > 0 || slices.Contains(solution.Moves, true) != moves {
			continue
		}
		tried[outline] = true
		other := m.newSettler(first.ctx, solution, isMovable)
		if err := other.settle(roughEffort); err != nil {
			return nil, err
		}
		hadEasierTest := best.overlaps && !other.overlaps
		isSound := len(other.homeless) == 0 && len(other.unsteady) <= len(best.unsteady) && !hadEasierTest
		if isSound && m.bill(other.nodes) < m.bill(best.nodes)*(1-leastGain) {
			best = other
		}
	}
	return best, nil
}

// otherPacking begins with those that may cost more on paper, but need less added once they are rehearsed.
func (m *model) otherPacking(number uint64, groups []bool, moves bool) binpack.Solution {
	switch {
	case number == 0:
		return m.packerOfUsualSizes().Solve(groups, nil, 1)
	case number == 1 && moves:
		// Where the target needs room to spare anyway, the pods that would fill the gaps at home are better off there.
		return m.packer.SolveWithoutHolds(groups)
	}
	return m.packer.Solve(groups, nil, number+1)
}

// packerOfUsualSizes buys only nodes of about the size that their pool has today. The free room
// of much smaller ones is of no use to a large pod, and much larger ones leave the zones uneven.
func (m *model) packerOfUsualSizes() *binpack.Packer {
	const mostRatio = 2.5
	isNear := func(a, b int64) bool { return float64(max(a, b)) <= mostRatio*float64(min(a, b)) }
	problem := m.problem
	problem.Kinds = slices.Clone(problem.Kinds)
	for i, k := range m.kinds {
		own := k.example.allocatable()
		usual := k.example.pool.likeness[0].allocatable()
		if !isNear(own.CPU, usual.CPU) || !isNear(own.Memory, usual.Memory) {
			problem.Kinds[i].CanBuy = false
		}
	}
	return binpack.New(&problem)
}

// outlineOf has all that a rehearsal takes from a packing.
func outlineOf(solution binpack.Solution) string {
	var kinds []int
	for _, n := range solution.Nodes {
		kinds = append(kinds, n.Kind)
	}
	slices.Sort(kinds)
	return fmt.Sprint(kinds, solution.Moves)
}
