package httpbody

import (
	"context"
	"errors"
	"sync"
)

var errNoRoom = errors.New("too many large requests at once")

// budget is the bytes that all bodies may hold together.
type budget struct {
	mu   sync.Mutex
	free int64
	// freed is closed, and replaced, whenever bytes are given back.
	freed chan struct{}
}

func newBudget(size int64) *budget { return &budget{free: size, freed: make(chan struct{})} }

// take waits until all that the body may still need is free, and then takes n of it. So
// the body that took last can always finish, and half-read bodies cannot block each other.
func (b *budget) take(ctx context.Context, n, stillNeeded int64) error {
	for {
		b.mu.Lock()
		fits := stillNeeded <= b.free
		if fits {
			b.free -= n
		}
		freed := b.freed
		b.mu.Unlock()
		if fits {
			return nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return errNoRoom
		}
	}
}

func (b *budget) give(n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free += n
	close(b.freed)
	b.freed = make(chan struct{})
}
