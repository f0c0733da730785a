package testautoscaler

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/kubemoor/kubemoor/expander"
)

const (
	maxPodsOnNode = 110
	// kubeProxyMilliCPU is what the autoscaler takes off the template of a group without nodes.
	kubeProxyMilliCPU = 100
)

// room is what is free on a node.
type room struct {
	Size
	pods         int
	architecture string
}

func (r *room) take(w Workload) bool {
	runs := w.Runs == "multi" || w.Runs == r.architecture
	fits := r.pods != 0 && w.MilliCPU <= r.MilliCPU && w.MiB <= r.MiB && w.GPUs <= r.GPUs
	if !runs || !fits {
		return false
	}
	r.Size = Size{r.MilliCPU - w.MilliCPU, r.MiB - w.MiB, r.GPUs - w.GPUs}
	r.pods--
	return true
}

// State is a model of the autoscaler's loop, with the webhook installed: each group is offered
// the pending pods that fit it, one group is grown, and the rest are offered in the next loop.
type State struct {
	backlog Backlog
	// Pending counts each workload's pods without a node, and Nodes each group's nodes.
	Pending, Nodes []int
	// Hourly is the cost of those nodes.
	Hourly float64
}

// Start is the state before anything is bought.
func Start(b Backlog) State {
	s := State{backlog: b, Nodes: make([]int, len(b.Groups))}
	for _, w := range b.Workloads {
		s.Pending = append(s.Pending, w.Replicas)
	}
	return s
}

// estimate is one option: the new nodes of a group, and each workload's pods on them.
type estimate struct {
	group   int
	nodes   []room
	placed  []int
	reserve int64
}

// estimate packs as the autoscaler does: the largest pods first, and on each node in turn.
func (s State) estimate(group int) estimate {
	g := s.backlog.Groups[group]
	e := estimate{group: group, placed: make([]int, len(s.Pending))}
	if s.Nodes[group] == 0 {
		e.reserve = kubeProxyMilliCPU
	}
	empty := room{Size: g.Size, pods: maxPodsOnNode, architecture: g.Architecture}
	empty.MilliCPU -= e.reserve
	next := 0
	place := func(w Workload) bool {
		for range e.nodes {
			next = (next + 1) % len(e.nodes)
			if e.nodes[next].take(w) {
				return true
			}
		}
		fresh := empty
		if s.Nodes[group]+len(e.nodes) == g.MaxNodes || !fresh.take(w) {
			return false
		}
		e.nodes = append(e.nodes, fresh)
		return true
	}
	for _, i := range s.largestFirst(g) {
		for e.placed[i] < s.Pending[i] && place(s.backlog.Workloads[i]) {
			e.placed[i]++
		}
	}
	return e
}

func (s State) largestFirst(g Group) []int {
	share := func(i int) float64 {
		w := s.backlog.Workloads[i]
		return float64(w.MilliCPU)/float64(g.MilliCPU) + float64(w.MiB)/float64(g.MiB)
	}
	order := make([]int, len(s.Pending))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(share(b), share(a)) })
	return order
}

func (s State) estimates() []estimate {
	var all []estimate
	for group := range s.backlog.Groups {
		if e := s.estimate(group); len(e.nodes) > 0 {
			all = append(all, e)
		}
	}
	return all
}

// buy adds the nodes. They run no kube-proxy here, so more pending pods may find room on them.
func (s State) buy(e estimate) State {
	next := State{backlog: s.backlog, Pending: slices.Clone(s.Pending), Nodes: slices.Clone(s.Nodes)}
	next.Nodes[e.group] += len(e.nodes)
	next.Hourly = s.Hourly + float64(len(e.nodes))*s.backlog.Groups[e.group].Hourly
	for i, placed := range e.placed {
		next.Pending[i] -= placed
	}
	for _, node := range e.nodes {
		node.MilliCPU += e.reserve
		for i, w := range s.backlog.Workloads {
			for next.Pending[i] > 0 && node.take(w) {
				next.Pending[i]--
			}
		}
	}
	return next
}

// Options are what the expander is asked in this state. Pods' images are in the repository.
func (s State) Options(repository string) []expander.Option {
	pods := make([][]*expander.Pod, len(s.Pending))
	for i, w := range s.backlog.Workloads {
		for j := range s.Pending[i] {
			pods[i] = append(pods[i], expander.Pods(w.Pod(fmt.Sprintf("pod-%d-%d", i, j), repository))...)
		}
	}
	var options []expander.Option
	for _, e := range s.estimates() {
		g := s.backlog.Groups[e.group]
		option := expander.Option{ID: g.ID, NodeCount: len(e.nodes), Node: g.Node()}
		for i, placed := range e.placed {
			option.Pods = append(option.Pods, pods[i][:placed]...)
		}
		options = append(options, option)
	}
	return options
}

// Run loops until there is no option, or the expander refuses them all. Of several
// best options it takes the first, where the autoscaler would draw one.
func (s State) Run(ctx context.Context, e expander.Expander, repository string) (State, error) {
	for {
		result, err := e.BestOptions(ctx, s.Options(repository))
		if err != nil || len(result.Best) == 0 {
			return s, err
		}
		group := slices.IndexFunc(s.backlog.Groups, func(g Group) bool { return g.ID == result.Best[0].ID })
		s = s.buy(s.estimate(group))
	}
}

// Stalled reports whether some group could still run a pending pod.
func (s State) Stalled() bool { return len(s.estimates()) > 0 }

// Waiting is the number of pending pods.
func (s State) Waiting() (pods int) {
	for _, count := range s.Pending {
		pods += count
	}
	return pods
}

// Optimum searches every sequence of choices that an expander could make. It gives the
// lowest cost of those that end with at most so many pods waiting.
func (s State) Optimum(waiting int) float64 {
	best := math.Inf(1)
	var search func(State)
	search = func(s State) {
		if s.Hourly >= best {
			return
		}
		estimates := s.estimates()
		if len(estimates) == 0 && s.Waiting() <= waiting {
			best = s.Hourly
		}
		for _, e := range estimates {
			search(s.buy(e))
		}
	}
	search(s)
	return best
}
