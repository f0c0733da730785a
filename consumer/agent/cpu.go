package agent

import (
	"runtime"
	"sync"
	"time"
)

const (
	// A quantum is short against the 100 ms of a CPU quota. It is longer for small
	// loads, on which waking up often would cost more than they ask for.
	minQuantum, maxQuantum = 20 * time.Millisecond, 250 * time.Millisecond
	minSlice               = 2 * time.Millisecond
	// catchUp is the longest delay that is made up for; the rest of a throttled time is lost.
	catchUp = 40 * time.Millisecond
	// maxDebt is the longest that a load pauses for the time that others took.
	maxDebt = time.Second
)

// pacer is a token bucket of CPU time.
type pacer struct {
	at             time.Time
	spent, balance time.Duration
}

// next is given all the CPU time spent so far, and returns how much to use in the next quantum.
func (p *pacer) next(now time.Time, spent time.Duration, cores float64) (budget, quantum time.Duration) {
	share := func(d time.Duration) time.Duration { return time.Duration(float64(d) * cores) }
	quantum = time.Duration(min(max(float64(minSlice)/cores, float64(minQuantum)), float64(maxQuantum)))
	if p.at.IsZero() {
		p.at = now.Add(-quantum)
	}
	p.balance = min(max(p.balance+share(now.Sub(p.at))-(spent-p.spent), -share(maxDebt)), share(quantum+catchUp))
	p.at = now
	p.spent = spent
	return p.balance, quantum
}

// burn keeps this process at the ordered rate, for ever.
func burn(current func() *order, changed <-chan struct{}) {
	var p pacer
	timer := time.NewTimer(0)
	for {
		o := current()
		now := time.Now()
		used := processCPU()
		cores := float64(o.Amount) / 1000
		budget, quantum := p.next(now, used+o.Charge, cores)
		// No thread is planned above 90%, so that each can make up for a delay.
		threads := min(int(cores/0.9)+1, runtime.NumCPU())
		if runtime.GOMAXPROCS(0) <= threads {
			runtime.GOMAXPROCS(threads + 1)
		}
		if budget > 0 {
			var others sync.WaitGroup
			for range threads - 1 {
				others.Go(func() { spin(used+budget, now.Add(quantum+catchUp)) })
			}
			spin(used+budget, now.Add(quantum+catchUp))
			others.Wait()
		}
		timer.Reset(quantum - time.Since(now))
		select {
		case <-timer.C:
		case <-changed:
		}
	}
}

// spin computes until the process has used so much CPU time, looking every few microseconds.
func spin(goal time.Duration, latest time.Time) {
	x := uint64(1)
	for processCPU() < goal && time.Now().Before(latest) && x != 0 {
		for range 10_000 {
			x ^= x << 13
			x ^= x >> 7
			x ^= x << 17
		}
	}
}
