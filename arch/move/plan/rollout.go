package plan

import (
	"slices"

	"github.com/kubemoor/kubemoor/arch/internal/packing"
)

// restartWork is about how many pods restart in one pass. The more there are, the less one restart changes.
const restartWork = 2000

// rollout is a workload whose pods are being replaced by those of a new revision.
type rollout struct {
	*workload
	rehearsal *rehearsal
	// waiting are the pods that have no successor yet, and old the replicas that have still to go.
	waiting []*pod
	old     []packing.Replica
	// podsOn counts its pods by node, old and new.
	podsOn map[string]int
	// endsAny says that a new pod can stand in for any old one.
	endsAny bool
	// lastLeft is the node of the pod that ended last.
	lastLeft string
}

// newRollout takes the pods that can leave their nodes. In a large cluster it takes only a share of them, and at least a whole surge.
func (r *rehearsal) newRollout(w *workload) *rollout {
	share := min(1, restartWork/float64(max(len(r.pods), 1)))
	pods := without(shuffled(r.luck, w.pods), func(p *pod) bool { return p.pinned != "" })
	count := min(len(pods), max(w.Surge, int(share*float64(len(pods))+0.5)))
	o := &rollout{workload: w, rehearsal: r, waiting: pods[:count], podsOn: map[string]int{}}
	o.endsAny = w.Surge > 0
	for _, p := range o.waiting {
		o.old = append(o.old, r.replicas[p.index])
		o.endsAny = o.endsAny && r.later(p) == r.later(o.waiting[0])
	}
	for _, p := range w.pods {
		o.podsOn[r.replicas[p.index].Node()]++
	}
	return o
}

// surplus is how many more pods it has than it wants. It is negative while one is down.
func (o *rollout) surplus() int { return len(o.old) - len(o.waiting) }

// next is the successor of the first pod that waits.
func (o *rollout) next() version {
	v := o.rehearsal.later(o.waiting[0])
	v.revision = o.rehearsal.revision
	return v
}

// started notes that the first pod that waited has its successor.
func (o *rollout) started(successor packing.Replica) {
	o.rehearsal.replicas[o.waiting[0].index] = successor
	o.podsOn[successor.Node()]++
	o.waiting = o.waiting[1:]
}

// endOne ends an old pod. A ReplicaSet takes one from the node with the most pods of the workload. That is often
// the node that has just got a new pod, and so it gets the next too. Pods that are not alike go in the order of their successors.
func (o *rollout) endOne() {
	const mostCompared = 64
	at := 0
	for i, replica := range o.old[:min(len(o.old), mostCompared)] {
		if o.endsAny && o.podsOn[replica.Node()] > o.podsOn[o.old[at].Node()] {
			at = i
		}
	}
	gone := o.old[at]
	o.old[at] = o.old[0]
	o.old = o.old[1:]
	o.lastLeft = gone.Node()
	o.podsOn[o.lastLeft]--
	o.rehearsal.sim.Release(gone)
}

func (o *rollout) endSurplus() {
	for o.surplus() > 0 {
		o.endOne()
	}
}

// giveUp leaves the waiting pods as they were. One that is down gets a stand-in, so that the others still leave it its room.
func (o *rollout) giveUp() {
	r := o.rehearsal
	o.endSurplus()
	if o.surplus() < 0 {
		standIn := r.bind(r.steered(o.waiting[0]), r.byName[o.lastLeft])
		o.old = slices.Insert(o.old, 0, standIn)
	}
	for i, p := range o.waiting {
		r.replicas[p.index] = o.old[i]
	}
}
