package plan

import "github.com/kubemoor/kubemoor/arch/internal/packing"

// rollout is a workload that restarts while others do.
type rollout struct {
	*workload
	// waiting are the pods that have no successor yet. isDown says that the first of them has already gone.
	waiting []*pod
	isDown  bool
}

// waveSize is how many pods the workloads have in all that restart at once. It is zero if they go one by one.
// A few commands restart all of a small cluster. The larger it is, the less of it is restarted at a time.
func (m *model) waveSize() int {
	const wholeCluster, smallestWave = 100, 25
	size := wholeCluster * wholeCluster / max(len(m.pods), 1)
	if size < smallestWave {
		return 0
	}
	return size
}

// restartInWaves rolls several workloads out at once, as "kubectl rollout restart" does for a namespace.
// They take each other's room, and a pod that finds the target full takes room at home.
func (r *rehearsal) restartInWaves() {
	var wave []*rollout
	pods := 0
	for _, w := range shuffled(r.luck, r.workloads) {
		if !w.Replaceable() {
			continue
		}
		if pods+len(w.pods) > r.waveSize() {
			r.restartTogether(wave)
			wave = nil
			pods = 0
		}
		wave = append(wave, &rollout{workload: w, waiting: r.podsToRestart(w)})
		pods += len(w.pods)
	}
	r.restartTogether(wave)
}

func (r *rehearsal) restartTogether(rollouts []*rollout) {
	for hasAdvanced := true; hasAdvanced && !r.isOver(); {
		hasAdvanced = false
		var leaving []packing.Replica
		for _, o := range shuffled(r.luck, rollouts) {
			before := *o
			leaving = append(leaving, r.advance(o)...)
			hasAdvanced = hasAdvanced || len(o.waiting) < len(before.waiting) || o.isDown != before.isDown
		}
		for _, old := range leaving {
			r.sim.Release(old)
		}
	}
	for _, o := range rollouts {
		r.finishAlone(o)
	}
}

// advance starts a rollout's next pods, and gives the old ones that go once those are Ready.
func (r *rehearsal) advance(o *rollout) (leaving []packing.Replica) {
	for range min(max(o.Surge, 1), len(o.waiting)) {
		p := o.waiting[0]
		if o.Surge == 0 {
			r.takeDown(o)
		}
		successor, refusal := r.place(r.ctx, r.later(p))
		if refusal != "" {
			if !o.MustSurge {
				r.takeDown(o)
			}
			break
		}
		if !o.isDown {
			leaving = append(leaving, r.replicas[p.index])
		}
		r.replicas[p.index] = successor
		o.waiting = o.waiting[1:]
		o.isDown = false
	}
	return leaving
}

func (r *rehearsal) takeDown(o *rollout) {
	if !o.isDown {
		r.sim.Release(r.replicas[o.waiting[0].index])
		o.isDown = true
	}
}

// finishAlone sees to a rollout that has stalled, though no other is in its way any more.
func (r *rehearsal) finishAlone(o *rollout) {
	if r.isOver() {
		return
	}
	if o.isDown {
		p := o.waiting[0]
		o.waiting = o.waiting[1:]
		if !r.makeRoomToRestart(p, r.knownUnsteady[o.workload]) {
			r.keepOne(p, nil)
			return
		}
	}
	r.replacePods(o.workload, o.waiting)
}
