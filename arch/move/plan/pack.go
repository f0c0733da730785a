package plan

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubemoor/kubemoor/arch/move"
)

const (
	// maxRounds bounds the runs of the simulator for one scenario.
	maxRounds = 24
	// After so many rounds in which no more pods fit than before, those that do not are left where they are.
	patientRounds = 3
)

// wish is a pod as a scenario wants it.
type wish struct {
	*pod
	// spec is held to the architecture.
	spec         *v1.Pod
	architecture string
	size         size
	// stays, if set, says why it does not move although its workload could. pinned keeps it on its very node.
	stays  string
	pinned bool
	// node is where the scenario has it.
	node *node
}

// layout is a scenario: nodes, and where each pod is.
type layout struct {
	nodes  []*node
	wishes []*wish
}

func (c *cluster) asItIs() *layout {
	l := &layout{nodes: c.nodes}
	for _, p := range c.pods {
		l.wishes = append(l.wishes, &wish{pod: p, size: sizeOf(p.Pod.Pod), architecture: p.home.architecture, node: p.home})
	}
	return l
}

func (l *layout) hourly() (sum float64) {
	for _, n := range l.nodes {
		sum += n.hourly
	}
	return sum
}

// newWish holds a pod to an architecture. Pods that move get the target's toleration, and their CPU is scaled.
func (c *cluster) newWish(p *pod, architecture string) *wish {
	w := &wish{pod: p, architecture: architecture, pinned: p.fixed != ""}
	spec := p.AuthorsSpec()
	spec.NodeSelector = labels.Merge(spec.NodeSelector, labels.Set{v1.LabelArchStable: architecture})
	if architecture == "" {
		delete(spec.NodeSelector, v1.LabelArchStable)
	}
	spec.Tolerations = p.Spec.Tolerations
	if architecture != p.home.architecture {
		for _, taint := range c.targetTaints() {
			tolerate(&spec, taint)
		}
		spec.InitContainers = scaled(spec.InitContainers, c.opts.PerformanceRatio)
		spec.Containers = scaled(spec.Containers, c.opts.PerformanceRatio)
	}
	w.spec = forSimulation(p.Pod.Pod, spec, "")
	w.size = sizeOf(w.spec)
	return w
}

// targetTaints are the usual one, and those that all of the target's kinds of node in the cluster have.
func (c *cluster) targetTaints() []v1.Taint {
	var shared []v1.Taint
	first := true
	for _, offer := range c.offers {
		if slices.Equal(offer.Spec.Taints, []v1.Taint{usualTaint(c.status.To)}) {
			continue
		}
		if first {
			shared = slices.Clone(offer.Spec.Taints)
			first = false
		}
		shared = slices.DeleteFunc(shared, func(t v1.Taint) bool { return !slices.Contains(offer.Spec.Taints, t) })
	}
	return append(shared, usualTaint(c.status.To))
}

func scaled(containers []v1.Container, ratio float64) []v1.Container {
	if ratio == 1 {
		return containers
	}
	containers = slices.Clone(containers)
	for i := range containers {
		requests := containers[i].Resources.Requests.DeepCopy()
		if cpu, has := requests[v1.ResourceCPU]; has {
			requests[v1.ResourceCPU] = *resource.NewMilliQuantity(int64(math.Round(float64(cpu.MilliValue())*ratio)), resource.DecimalSI)
		}
		containers[i].Resources.Requests = requests
	}
	return containers
}

func (p *pod) canMove() bool {
	return p.row != nil && p.row.State == move.Movable && p.fixed == "" && (p.ref.Replaceable() || p.ref.Kind == "Job")
}

// pack finds few nodes on which the simulator places every pod. It estimates them, simulates, and adds
// nodes for the pods that did not fit. Each round starts afresh, as the real scheduler would.
func (c *cluster) pack(ctx context.Context, moving bool) (*layout, error) {
	var wishes []*wish
	for _, p := range c.pods {
		architecture := p.home.architecture
		if moving && p.canMove() {
			architecture = c.status.To
		}
		wishes = append(wishes, c.newWish(p, architecture))
	}
	b := c.firstEstimate(wishes, moving)
	fewest, idleRounds := math.MaxInt, 0
	for range maxRounds {
		unplaced, reasons, err := b.simulate(ctx)
		if err != nil {
			return nil, err
		}
		if len(unplaced) == 0 {
			return b.result(), nil
		}
		idleRounds++
		if len(unplaced) < fewest {
			fewest, idleRounds = len(unplaced), 0
		}
		b.open = nil // the simulator has found them full
		if idleRounds < patientRounds && b.makeRoom(unplaced) {
			continue
		}
		for i, w := range unplaced {
			b.giveUp(w, reasons[i])
		}
		b = c.firstEstimate(wishes, moving)
		fewest, idleRounds = math.MaxInt, 0
	}
	if moving {
		return nil, errors.New("the simulator found no nodes on which all pods fit")
	}
	return c.asItIs(), nil
}

// firstEstimate tries each of the cheapest offers as the usual one, and takes the cheapest estimate.
func (c *cluster) firstEstimate(wishes []*wish, moving bool) *bins {
	const tried = 6
	favourites := []*node{nil}
	if moving {
		favourites = c.offers[:min(len(c.offers), tried)]
	}
	var best *bins
	for _, favourite := range favourites {
		b := newBins(c, wishes, favourite)
		b.makeRoom(slices.DeleteFunc(slices.Clone(wishes), func(w *wish) bool { return w.pinned }))
		if best == nil || b.homeless < best.homeless || b.homeless == best.homeless && b.hourly() < best.hourly() {
			best = b
		}
	}
	return best
}

// giveUp first leaves a pod on its architecture, and then on its node.
func (b *bins) giveUp(w *wish, reason string) {
	if w.architecture == w.home.architecture {
		w.pinned = true
		return
	}
	*w = *b.newWish(w.pod, w.home.architecture)
	w.stays = fmt.Sprintf("no %s node would take it: %s", b.status.To, reason)
}

// simulate sets each wish's node, and returns those without one.
func (b *bins) simulate(ctx context.Context) (unplaced []*wish, reasons []string, err error) {
	byName := map[string]*node{}
	var nodes []*v1.Node
	var pods []*v1.Pod
	for _, n := range b.layout.nodes {
		byName[n.Name] = n
		nodes = append(nodes, n.Node)
		for _, daemon := range n.daemons {
			pods = append(pods, forSimulation(daemon, daemon.Spec, n.Name))
		}
	}
	var queue []*wish
	for _, w := range b.wishes {
		w.node = w.home
		if w.pinned {
			pods = append(pods, forSimulation(w.Pod.Pod, w.Spec, w.home.Name))
		} else {
			pods = append(pods, w.spec)
			queue = append(queue, w)
		}
	}
	sim, err := newSimulator(b.status.Snapshot, nodes)
	if err != nil {
		return nil, nil, err
	}
	if err := sim.AddPods(pods...); err != nil {
		return nil, nil, err
	}
	results, err := sim.Schedule(ctx)
	if err != nil {
		return nil, nil, err
	}
	for i, w := range queue { // with equal priorities, the order is the same
		w.node = byName[results[i].Node]
		if w.node == nil {
			unplaced = append(unplaced, w)
			reasons = append(reasons, results[i].Reason)
		}
	}
	return unplaced, reasons, nil
}

// result drops the nodes that got no pod.
func (b *bins) result() *layout {
	used := map[*node]bool{}
	for _, w := range b.wishes {
		used[w.node] = true
	}
	nodes := slices.DeleteFunc(slices.Clone(b.layout.nodes), func(n *node) bool { return !used[n] && !n.kept })
	return &layout{nodes: nodes, wishes: b.wishes}
}
