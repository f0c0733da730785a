package registry

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/kubemoor/kubemoor/arch"
)

const (
	// maxLookups bounds the look-ups that run at once on all registries together.
	maxLookups = 256
	// maxQueued bounds the look-ups that wait for one registry.
	maxQueued = 4096
)

// slots limits the look-ups that run at once, for each registry and in all. A free
// slot goes to the registry that has the fewest, so that slow ones cannot keep them all.
type slots struct {
	perHost int

	mu    sync.Mutex
	free  int
	hosts map[string]*hostQueue // only those in use
	// arrivals numbers the waiters, so that the older of two equals goes first.
	arrivals uint64
}

type hostQueue struct {
	running int
	waiting []*waiter
}

// goesBefore prefers the host with fewer look-ups running, and then the one that has waited longer.
func (q *hostQueue) goesBefore(other *hostQueue) bool {
	if q.running != other.running {
		return q.running < other.running
	}
	return q.waiting[0].arrival < other.waiting[0].arrival
}

type waiter struct {
	arrival uint64
	granted chan struct{}
}

func newSlots(perHost, total int) *slots {
	return &slots{perHost: perHost, free: total, hosts: map[string]*hostQueue{}}
}

// acquire waits for a slot. If it has to wait, it tells onQueue, which may be nil.
func (s *slots) acquire(ctx context.Context, host string, onQueue func() func()) (release func(), err error) {
	w, err := s.join(host)
	if err != nil {
		return nil, err
	}
	release = func() { s.leave(host, w) }
	select {
	case <-w.granted:
		return release, nil
	default:
	}
	dequeued := func() {}
	if onQueue != nil {
		dequeued = onQueue()
	}
	select {
	case <-w.granted:
		dequeued()
		return release, nil
	case <-ctx.Done():
		release()
		return nil, ctx.Err()
	}
}

func (s *slots) join(host string) (*waiter, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.hosts[host]
	if q == nil {
		q = new(hostQueue)
		s.hosts[host] = q
	}
	if len(q.waiting) >= maxQueued {
		// ErrPending says that this is no fault of the registry's.
		return nil, fmt.Errorf("%w: %d look-ups are already waiting for %s (%w)", arch.ErrUnavailable, maxQueued, host, arch.ErrPending)
	}
	s.arrivals++
	w := &waiter{arrival: s.arrivals, granted: make(chan struct{})}
	q.waiting = append(q.waiting, w)
	if s.free > 0 && q.running < s.perHost {
		s.grant(q)
	}
	return w, nil
}

// leave gives up the waiter's slot, or its place in the queue.
func (s *slots) leave(host string, w *waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.hosts[host]
	if at := slices.Index(q.waiting, w); at >= 0 {
		q.waiting = slices.Delete(q.waiting, at, at+1)
	} else {
		q.running--
		s.free++
		if next := s.neediest(); next != nil {
			s.grant(next)
		}
	}
	if q.running == 0 && len(q.waiting) == 0 {
		delete(s.hosts, host)
	}
}

func (s *slots) neediest() *hostQueue {
	var best *hostQueue
	for _, q := range s.hosts {
		if len(q.waiting) == 0 || q.running >= s.perHost {
			continue
		}
		if best == nil || q.goesBefore(best) {
			best = q
		}
	}
	return best
}

func (s *slots) grant(q *hostQueue) {
	close(q.waiting[0].granted)
	q.waiting = slices.Delete(q.waiting, 0, 1)
	q.running++
	s.free--
}
