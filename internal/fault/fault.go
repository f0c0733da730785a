// Package fault gives every fake the same way to fail, stall and count calls.
package fault

import (
	"context"
	"sync"
)

// Injector is embedded in fakes. Its zero value lets every call through.
type Injector struct {
	mu    sync.Mutex
	err   error
	stall chan struct{}
	calls int
}

// Fail makes later calls return err; nil ends that.
func (i *Injector) Fail(err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.err = err
}

// Stall makes later calls wait until their context ends or resume is called.
func (i *Injector) Stall() (resume func()) {
	stall := make(chan struct{})
	i.mu.Lock()
	defer i.mu.Unlock()
	i.stall = stall
	return sync.OnceFunc(func() { close(stall) })
}

// Calls counts the calls so far.
func (i *Injector) Calls() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.calls
}

// Enter begins each call of a fake. It is no method, so that fakes do not export it.
func Enter(ctx context.Context, i *Injector) error {
	i.mu.Lock()
	i.calls++
	stall := i.stall
	i.mu.Unlock()
	if stall != nil {
		select {
		case <-stall:
		case <-ctx.Done():
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.err
}
