package plan

import (
	"slices"

	"github.com/kubemoor/kubemoor/arch/internal/packing"
)

// restart rolls a workload out: its surge starts before old pods go.
func (r *rehearsal) restart(w *workload) {
	if r.isOver() || !w.Replaceable() {
		return
	}
	isFree := func(p *pod) bool { return p.pinned == "" }
	if len(w.pods) > 0 && !slices.ContainsFunc(w.pods, isFree) && w.MustSurge {
		r.runExtra(r.later(w.pods[0]), w.pods[0].home.architecture, 1)
	}
	r.replacePods(w, r.podsToRestart(w))
}

// restartWork is about how many pods restart in one pass. The more there are, the less one restart changes.
const restartWork = 2000

// podsToRestart gives those that can leave their nodes. In a large cluster it gives only a share of them, and at least a whole surge.
func (r *rehearsal) podsToRestart(w *workload) []*pod {
	share := min(1, restartWork/float64(max(len(r.pods), 1)))
	pods := without(shuffled(r.luck, w.pods), func(p *pod) bool { return p.pinned != "" })
	return pods[:min(len(pods), max(w.Surge, int(share*float64(len(pods))+0.5)))]
}

func (r *rehearsal) replacePods(w *workload, pods []*pod) {
	var leaving []packing.Replica
	surge := w.Surge
	for _, p := range pods {
		leaving = append(leaving, r.replicas[p.index])
		var refusal string
		for {
			if len(leaving) > surge {
				r.sim.Release(leaving[0])
				leaving = leaving[1:]
			}
			r.replicas[p.index], refusal = r.place(r.ctx, r.later(p))
			if refusal == "" || !r.mayWaitForRoom(p, len(leaving)) {
				break
			}
			surge = len(leaving) - 1
		}
		if refusal != "" && !r.makeRoomToRestart(p, refusal) {
			leaving = r.keepOne(p, leaving)
			break
		}
	}
	for _, old := range leaving {
		r.sim.Release(old)
	}
}

// mayWaitForRoom says whether a new pod that is so many too many may wait for an old one to go. It may if the rollout does not stall, and
// the surge has room but only in pieces. It may also if it would have to today.
func (r *rehearsal) mayWaitForRoom(p *pod, surplus int) bool {
	w := p.workload
	if surplus == 0 {
		return false
	}
	stalls := w.MustSurge && surplus == 1
	if !stalls && r.hasRoomInAll(r.later(p), w.Surge-surplus+1) {
		return true
	}
	if (!stalls || r.wouldFitIfEven(p)) && surplus <= r.today.roomFor(r.ctx, p.shape, p.home.architecture, w.Surge) {
		return false
	}
	r.cramped[w] = true
	return true
}

// makeRoomToRestart overlooks a workload that is known to be unsteady.
func (r *rehearsal) makeRoomToRestart(p *pod, refusal string) bool {
	if r.knownUnsteady[p.workload] == "" {
		r.replicas[p.index], refusal = r.insist(r.later(p), p)
	}
	if refusal != "" {
		r.unsteady[p.workload] = refusal
	}
	return refusal == ""
}

// keepOne stands in for a pod that found no node, so that the others still leave it its room.
func (r *rehearsal) keepOne(p *pod, leaving []packing.Replica) []packing.Replica {
	if len(leaving) > 0 {
		r.replicas[p.index] = leaving[0]
		return leaving[1:]
	}
	r.replicas[p.index] = r.bind(r.steered(p), r.where[p.index])
	return nil
}

// runJob starts one run of a CronJob, and ends it again.
func (r *rehearsal) runJob(w *workload) {
	if r.isOver() || w.next == nil {
		return
	}
	const mostPods = 1000
	home := r.usualArchitecture(w)
	v := r.staying(w.next, home)
	if r.moving[w] {
		v = version{shape: w.next, preferred: r.status.To, hasMoved: true}
	}
	r.runExtra(v, home, min(w.Parallelism-len(w.pods), mostPods))
}

// runExtra starts some more pods, if there is room for them today, and ends them again.
func (r *rehearsal) runExtra(v version, home string, wanted int) {
	w := v.shape.workload
	var running []packing.Replica
	for len(running) < wanted {
		replica, refusal := r.place(r.ctx, v)
		if refusal != "" && len(running) >= r.today.roomFor(r.ctx, v.shape, home, wanted) {
			r.cramped[w] = true
			break
		}
		if refusal != "" && r.knownUnsteady[w] == "" {
			replica, refusal = r.insist(v, nil)
		}
		if refusal != "" {
			r.unsteady[w] = refusal
			break
		}
		running = append(running, replica)
	}
	for _, replica := range running {
		r.sim.Release(replica)
	}
}
