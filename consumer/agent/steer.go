package agent

import (
	"time"
)

const (
	tick = 250 * time.Millisecond
	// window is the span of the measured CPU use.
	window = 2 * time.Second
	// grace lets a worker end by itself if the agent is frozen.
	grace = 250 * time.Millisecond
)

// meter is what the agent knows of the use of all its processes.
type meter struct {
	samples   []sample
	reapedCPU time.Duration
	// charged is the agent's own CPU time at the last tick.
	charged time.Duration
	memory  int64
	// overhead is the memory beside the workers' blocks.
	overhead int64
}

type sample struct {
	at        time.Time
	cpu       time.Duration
	throttles int64
}

// measure sums the workers' last reports, charges the CPU workers for the time that
// the other processes took, and asks for new reports.
func (a *Agent) measure() {
	a.mu.Lock()
	defer a.mu.Unlock()
	own := processCPU()
	used := own + a.reapedCPU
	unpaced := own - a.charged
	a.charged = own
	for w := range a.workers {
		used += w.last.CPU
		if w.kind == kindMemory {
			unpaced += w.last.CPU - w.charged
			w.charged = w.last.CPU
		}
	}
	if total := a.total(kindCPU); total > 0 {
		for _, r := range a.requests {
			if r.kind == kindCPU && r.worker != nil {
				r.worker.sent.Charge += time.Duration(float64(unpaced) * float64(r.amount) / float64(total))
			}
		}
	}
	a.samples = append(a.samples, sample{time.Now(), used, a.cgroup.throttles()})
	a.samples = a.samples[max(0, len(a.samples)-1-int(window/tick)):]
	a.measureMemory()
	a.steer(true)
}

func (a *Agent) measureMemory() {
	anonymous, mapped := processMemory()
	var held int64
	settled := true
	a.memory = anonymous + mapped // the workers map the same file
	for w := range a.workers {
		held += w.last.Held
		a.memory += w.last.Held + w.last.Own
		settled = settled && w.settled()
	}
	if workingSet, ok := a.cgroup.workingSet(); ok {
		// Unlike a report, this is not from the same instant as the workers' blocks.
		a.memory = workingSet
		if !settled {
			return
		}
	}
	// A change of less than a block is noise, and following it would only keep the workers busy.
	if overhead := max(0, a.memory-held); overhead > a.overhead+block/2 || overhead < a.overhead-block/2 {
		a.overhead = overhead
	}
	for w := range a.workers {
		if w.last.CPU > 0 && (settled || !a.cgroup.owned) {
			w.counted = true
		}
	}
}

// steer tells each worker its part: for memory, its request less a share of the overhead.
func (a *Agent) steer(askAll bool) {
	overhead := a.overhead
	total := a.total(kindMemory)
	for w := range a.workers {
		if !w.counted {
			overhead += workerCost // so that the total is approached from below
		}
	}
	for _, r := range a.requests {
		if r.worker == nil {
			continue
		}
		amount := r.amount
		if r.kind == kindMemory && total > 0 {
			amount = int64(float64(amount) * float64(max(0, total-overhead)) / float64(total))
			amount = (amount + block/2) / block * block
		}
		if w := r.worker; askAll || amount != w.sent.Amount || !r.deadline.Equal(w.deadline) {
			w.sent.Amount = amount
			w.deadline = r.deadline
			w.send()
		}
	}
}

func (a *Agent) poke() {
	select {
	case a.resteer <- struct{}{}:
	default:
	}
}

// measuredCPU is the use over the window, and whether the cgroup was throttled in it.
func (m *meter) measuredCPU() (millicores float64, throttled bool) {
	if len(m.samples) < 2 {
		return 0, false
	}
	first := m.samples[0]
	last := m.samples[len(m.samples)-1]
	return 1000 * float64(last.cpu-first.cpu) / float64(last.at.Sub(first.at)), last.throttles > first.throttles
}
