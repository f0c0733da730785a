package registry

import (
	"context"
	"fmt"
	"sync"

	"github.com/kubemoor/kubemoor/arch"
)

// maxQueued bounds the look-ups that wait for one registry.
const maxQueued = 4096

// hostSlots limits concurrent look-ups for each registry apart, so that a slow one
// holds up no other.
type hostSlots struct {
	limit int
	mu    sync.Mutex
	hosts map[string]*hostQueue // only those in use
}

type hostQueue struct {
	running chan struct{}
	users   int
}

func newHostSlots(limit int) *hostSlots {
	return &hostSlots{limit: limit, hosts: map[string]*hostQueue{}}
}

func (h *hostSlots) acquire(ctx context.Context, host string) (release func(), err error) {
	h.mu.Lock()
	q := h.hosts[host]
	if q == nil {
		q = &hostQueue{running: make(chan struct{}, h.limit)}
		h.hosts[host] = q
	}
	q.users++
	full := q.users > h.limit+maxQueued
	h.mu.Unlock()

	leave := func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if q.users--; q.users == 0 {
			delete(h.hosts, host)
		}
	}
	if full {
		leave()
		return nil, fmt.Errorf("%w: %d look-ups are already waiting for %s", arch.ErrUnavailable, maxQueued, host)
	}
	select {
	case q.running <- struct{}{}:
		return func() { <-q.running; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}
