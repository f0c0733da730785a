package plan

import (
	"context"
	"slices"
	"sync"

	"github.com/kubemoor/kubemoor/arch/internal/packing"
	"github.com/kubemoor/kubemoor/arch/move"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
)

// today says what the present cluster has room for. The plan is not asked to do better. It is safe for concurrent use.
type today struct {
	model *model

	mu      sync.Mutex
	stage   *stage
	answers map[version]int

	overlapOnce  sync.Once
	overlapWorks bool
}

// bearsOverlap reports whether rollouts that overlap would mostly finish on the present nodes.
func (t *today) bearsOverlap(ctx context.Context) bool {
	t.overlapOnce.Do(func() { t.overlapWorks = t.rehearseOverlap(ctx) })
	return t.overlapWorks
}

func (t *today) rehearseOverlap(ctx context.Context) bool {
	const rehearsals = 5
	passed := 0
	s := t.model.newStage()
	for seed := range rehearsals {
		r := &rehearsal{stage: s, choice: choice{isBaseline: true}, ctx: ctx, luck: newLuck(seed + 1)}
		r.follow(t.model.nodes)
		r.restartInWaves()
		if !r.isOver() {
			passed++
		}
	}
	return passed > rehearsals/2
}

// roomFor counts how many more pods of the shape would fit on an architecture, up to as many as are wanted.
func (t *today) roomFor(ctx context.Context, s *shape, architecture string, wanted int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.setUp()
	v := version{shape: s, required: architecture}
	if count, isKnown := t.answers[v]; isKnown {
		return count
	}
	var placed []packing.Replica
	for range wanted {
		replica, refusal := t.stage.place(ctx, v)
		if refusal != "" {
			break
		}
		placed = append(placed, replica)
	}
	for _, replica := range placed {
		t.stage.sim.Release(replica)
	}
	t.answers[v] = len(placed)
	return len(placed)
}

func (t *today) setUp() {
	if t.stage != nil {
		return
	}
	t.answers = map[version]int{}
	t.stage = t.model.newStage()
	t.stage.addNodes(t.model.nodes...)
	for _, p := range t.model.pods {
		t.stage.bind(version{shape: p.shape}, p.home)
	}
}

// wouldFitIfEven reports whether one more such pod would fit today if the free room were even over the nodes, as restarts make it.
func (m *model) wouldFitIfEven(p *pod) bool {
	free := m.freeShare(p.home.pool.nodes)
	return slices.ContainsFunc(p.home.pool.nodes, func(n *node) bool {
		room := n.allocatable()
		return float64(p.requests.CPU) <= free*float64(room.CPU) && float64(p.requests.Memory) <= free*float64(room.Memory)
	})
}

// usualArchitecture is where a CronJob's pods go today.
func (m *model) usualArchitecture(w *workload) string {
	if len(w.pods) > 0 {
		return w.pods[0].home.architecture
	}
	if len(m.status.Snapshot.NodesOf(move.Home)) > 0 && affinity.Admits(&w.next.spec, affinity.Platform{OS: "linux", Architecture: move.Home}) {
		return move.Home
	}
	return m.status.To
}
