package plan

// waveSize is the most pods that the workloads which restart at once have in all. It is zero if they go one by one.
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
	r.revision++
	// Rollouts that start a moment apart, or take less long than others, overlap only in part.
	size := min(r.waveSize(), len(r.pods)) / (1 + r.random.IntN(3))
	var wave []*rollout
	pods := 0
	for _, w := range shuffled(r.luck, r.workloads) {
		if r.isOver() || !w.Replaceable() {
			continue
		}
		if pods+len(w.pods) > size {
			r.restartTogether(wave)
			wave = nil
			pods = 0
		}
		wave = append(wave, r.newRollout(w))
		pods += len(w.pods)
	}
	r.restartTogether(wave)
}

// restartTogether goes in rounds. In each, all start their next pods, and then end as many old ones.
func (r *rehearsal) restartTogether(wave []*rollout) {
	for hasAdvanced := true; hasAdvanced && !r.isOver(); {
		hasAdvanced = false
		for _, o := range shuffled(r.luck, wave) {
			left := len(o.waiting) + len(o.old)
			r.startNextPods(o)
			hasAdvanced = hasAdvanced || len(o.waiting)+len(o.old) < left
		}
		for _, o := range wave {
			o.endSurplus()
		}
	}
	for _, stalled := range wave {
		if !r.isOver() {
			r.finish(stalled)
		}
	}
}

// startNextPods starts a surge, or as much of it as has room. A rollout that may be a pod short ends one to make room.
func (r *rehearsal) startNextPods(o *rollout) {
	if len(o.waiting) > 0 && o.Surge == 0 && o.surplus() == 0 {
		o.endOne()
	}
	for len(o.waiting) > 0 && o.surplus() < o.Surge {
		successor, refusal := r.place(r.ctx, o.next())
		if refusal != "" {
			if !o.MustSurge && o.surplus() == 0 {
				o.endOne()
			}
			return
		}
		o.started(successor)
	}
}
