package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/internal/packing"
	"github.com/kubemoor/kubemoor/arch/move"
)

// rehearsal follows a plan once in the scheduler's model. The packing says that the pods can fit. The scheduler
// spreads them, and never goes back on a choice, so this says whether they will.
type rehearsal struct {
	*stage
	choice
	luck
	ctx context.Context
	// overlaps says that the workloads restart one by one, and then again several at a time.
	overlaps bool
	// findNode, if set, buys a node for a pod that does not fit, and places it there. Otherwise that ends the rehearsal.
	findNode func(v version, p *pod) (placed packing.Replica, ok bool)
	// knownUnsteady are the workloads for which an earlier rehearsal found that no node helps.
	knownUnsteady map[*workload]string

	byName   map[string]*node
	replicas []packing.Replica
	// where has each pod's node once the plan has been followed.
	where  []*node
	failed bool
	// revision counts the times that all workloads have been restarted.
	revision int
	// homeless are the workloads with a pod for which no node could be bought. unsteady are those with one that
	// would not come back after a restart. Both have the scheduler's reason.
	homeless, unsteady map[*workload]string
	// cramped are those whose surge or whose job has no room, here or today.
	cramped map[*workload]bool
}

// choice is which workloads move.
type choice struct {
	// moving has those with pods that move, and the CronJobs whose next pods will.
	moving map[*workload]bool
	// drainTurn orders the nodes that go.
	drainTurn map[*node]int
	// isBaseline says that there is no move at all.
	isBaseline bool
}

func (r *rehearsal) run(nodes []*node) {
	r.follow(nodes)
	r.runJobs()
	r.restartOneByOne()
	r.runJobs()
	// These come last, since they only have to finish. They need not leave room for a whole surge.
	if r.overlaps {
		r.restartInWaves()
		r.runJobs()
	}
}

// follow takes the pods from today's nodes to these.
func (r *rehearsal) follow(nodes []*node) {
	r.byName = make(map[string]*node, len(nodes))
	r.replicas = make([]packing.Replica, len(r.pods))
	r.where = make([]*node, len(r.pods))
	r.homeless = map[*workload]string{}
	r.unsteady = map[*workload]string{}
	r.cramped = map[*workload]bool{}
	for _, n := range nodes {
		r.byName[n.Name] = n
	}
	r.fail(r.sim.Restart(r.seed))
	r.addNodes(nodes...)

	r.moveAndDrain()
}

func (r *rehearsal) runJobs() {
	for _, w := range r.workloads {
		r.runJob(w)
	}
}

func (r *rehearsal) isOver() bool { return r.isBroken() || len(r.homeless) > 0 }

func (r *rehearsal) isBroken() bool { return r.failed || r.err != nil || r.ctx.Err() != nil }

func (r *rehearsal) changesArchitecture(p *pod) bool {
	return r.moving[p.workload] && p.home.architecture != r.status.To
}

// steered is a pod while the plan is followed.
func (r *rehearsal) steered(p *pod) version {
	if r.changesArchitecture(p) {
		return version{shape: p.shape, required: r.status.To, hasMoved: true}
	}
	return r.staying(p.shape, p.home.architecture)
}

// later is a pod that is made after that. If it has moved, it then only prefers the target.
func (r *rehearsal) later(p *pod) version {
	if r.changesArchitecture(p) {
		return version{shape: p.shape, preferred: r.status.To, hasMoved: true}
	}
	return r.staying(p.shape, p.home.architecture)
}

// staying is a pod that the webhook holds to its architecture. If that leaves the pod alone, only the target's
// taint keeps it away, and the target's nodes count when it is spread.
func (r *rehearsal) staying(s *shape, architecture string) version {
	row := s.workload.row
	isLeftAlone := !r.isBaseline && row != nil && row.State == move.Blocked && row.Decision.Allows(arch.Platform{OS: "linux", Architecture: r.status.To})
	if isLeftAlone && architecture == move.Home && len(s.hardSpread()) > 0 {
		return version{shape: s}
	}
	return version{shape: s, required: architecture}
}

// moveAndDrain leaves a pod where it is if its node remains. The others go in the order in which archmove takes them, or a drain.
func (r *rehearsal) moveAndDrain() {
	var moved, drained []*pod
	for _, p := range r.pods {
		switch {
		case r.changesArchitecture(p):
			moved = append(moved, p)
		case r.byName[p.home.Name] == nil:
			drained = append(drained, p)
		default:
			r.replicas[p.index] = r.bind(r.steered(p), p.home)
			r.where[p.index] = p.home
		}
	}
	r.inMovingOrder(moved)
	drained = shuffled(r.luck, drained)
	slices.SortStableFunc(drained, func(a, b *pod) int { return cmp.Compare(r.drainTurn[a.home], r.drainTurn[b.home]) })
	queue := slices.Concat(moved, drained)
	slices.SortStableFunc(queue, followersLast)
	for _, p := range queue {
		if r.isBroken() {
			return
		}
		if r.homeless[p.workload] != "" {
			continue
		}
		replica, refusal := r.insist(r.steered(p), p)
		if refusal != "" {
			r.homeless[p.workload] = refusal
			continue
		}
		r.replicas[p.index] = replica
		r.where[p.index] = r.byName[replica.Node()]
	}
}

// insist places a pod, on a new node if need be. The pod is nil for a job's.
func (r *rehearsal) insist(v version, p *pod) (placed packing.Replica, refusal string) {
	placed, refusal = r.place(r.ctx, v)
	if refusal == "" {
		return placed, ""
	}
	if r.findNode == nil {
		r.failed = true
		return placed, refusal
	}
	placed, ok := r.findNode(v, p)
	if !ok {
		return placed, refusal
	}
	return placed, ""
}
