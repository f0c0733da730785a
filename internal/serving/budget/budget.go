// Package budget bounds the bytes that all requests hold together, while they arrive piece by piece.
package budget

import (
	"context"
	"errors"
	"sync"
)

// ErrNoRoom means that a request ended while it waited for room.
var ErrNoRoom = errors.New("too many large requests at once")

// Budget is a number of bytes.
type Budget struct {
	mu   sync.Mutex
	free int64
	// freed is closed, and replaced, whenever bytes are given back.
	freed chan struct{}
}

// New returns a Budget with size bytes free.
func New(size int64) *Budget { return &Budget{free: size, freed: make(chan struct{})} }

// Take waits until all that the request may still need is free, and then takes n of it. So the
// request that took last can always finish, and half-read ones cannot block each other.
func (b *Budget) Take(ctx context.Context, n, stillNeeded int64) error {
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
			return ErrNoRoom
		}
	}
}

// Give returns what was taken.
func (b *Budget) Give(n int64) {
	if n == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free += n
	close(b.freed)
	b.freed = make(chan struct{})
}

// Free is what is not taken.
func (b *Budget) Free() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.free
}
