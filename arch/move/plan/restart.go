package plan

import (
	"slices"

	"github.com/kubemoor/kubemoor/arch/internal/packing"
)

// restartOneByOne rolls each workload out by itself.
func (r *rehearsal) restartOneByOne() {
	r.revision++
	for _, w := range shuffled(r.luck, r.workloads) {
		r.restart(w)
	}
}

// restart rolls a workload out: its surge starts before old pods go.
func (r *rehearsal) restart(w *workload) {
	if r.isOver() || !w.Replaceable() {
		return
	}
	isFree := func(p *pod) bool { return p.pinned == "" }
	if len(w.pods) > 0 && !slices.ContainsFunc(w.pods, isFree) && w.MustSurge {
		r.runExtra(r.later(w.pods[0]), w.pods[0].home.architecture, 1)
	}
	r.finish(r.newRollout(w))
}

// finish replaces the pods that still wait, with no other rollout in the way.
func (r *rehearsal) finish(o *rollout) {
	surge := o.Surge
	for len(o.waiting) > 0 {
		if o.surplus() >= surge {
			o.endOne()
		}
		p := o.waiting[0]
		successor, refusal := r.place(r.ctx, o.next())
		if refusal != "" && r.mayWaitForRoom(p, o.surplus()+1) {
			surge = o.surplus()
			continue
		}
		if refusal != "" && r.knownUnsteady[o.workload] == "" {
			successor, refusal = r.insist(o.next(), p)
		}
		if refusal != "" {
			r.unsteady[o.workload] = refusal
			o.giveUp()
			return
		}
		o.started(successor)
	}
	o.endSurplus()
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
