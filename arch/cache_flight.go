package arch

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"time"
)

const (
	// maxFlightBytes bounds the look-ups that run or wait, on all registries together.
	// It is room for about 8,000.
	maxFlightBytes = 64 << 20
	// flightOverhead is about what a waiting goroutine takes.
	flightOverhead = 8 << 10
	// maxQueueTime ends a look-up that never gets its turn. It starts again if it is still wanted.
	maxQueueTime = 2 * time.Minute
)

var (
	errTimedOut = fmt.Errorf("%w: no answer", ErrUnavailable)
	errClosed   = fmt.Errorf("%w: the cache is closed", ErrUnavailable)
	errBusy     = fmt.Errorf("%w: too many look-ups are waiting their turn", ErrPending)
)

// flight is a look-up that is running.
type flight struct {
	began time.Time
	// quietSince is when the registry was last heard from, if it was already being waited for.
	quietSince time.Time
	done       chan struct{}
	result     entry
}

// launch starts a look-up. The caller holds c.mu.
func (c *Cache) launch(key cacheKey, req Request, h *host) (*flight, error) {
	if c.ctx.Err() != nil {
		return nil, errClosed
	}
	size := flightOverhead + sizeOf(req)
	if c.flightBytes+size > maxFlightBytes {
		return nil, errBusy
	}
	c.flightBytes += size
	f := &flight{began: time.Now(), quietSince: h.begin(), done: make(chan struct{})}
	c.flights[key] = f
	old, _ := c.entries.Peek(key)
	c.wg.Go(func() {
		defer close(f.done)
		res, turn, err := c.lookUp(req, old.good)

		c.mu.Lock()
		f.result = c.record(key, req, h, old.next(res, err, turn), turn)
		delete(c.flights, key)
		c.flightBytes -= size
		c.mu.Unlock()

		c.report(req.Image, f, err)
	})
	return f, nil
}

// sizeOf is the memory that holding on to a request takes.
func sizeOf(req Request) int {
	size := len(req.Image) + len(req.Namespace)
	for _, name := range req.PullSecrets {
		size += len(name)
	}
	for _, c := range req.Credentials {
		size += len(c.Username) + len(c.Password) + len(c.IdentityToken) + len(c.RegistryToken)
	}
	return size
}

// lookUp asks the resolver, and says when the look-up got its turn there.
func (c *Cache) lookUp(req Request, previous Resolution) (res Resolution, turn time.Time, err error) {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	clock := startClock(c.opts.Timeout, cancel)
	req.Previous = previous
	req.Patience = 0
	req.RetryFor = 0
	req.OnQueue = clock.pause

	res, err = resolve(ctx, c.next, req)
	turn, queued := clock.stop()
	switch {
	case err == nil || ctx.Err() == nil:
		return res, turn, err
	case queued:
		return res, turn, errBusy
	}
	return res, turn, fmt.Errorf("%w in %v", errTimedOut, c.opts.Timeout)
}

// record stores what a look-up found about the image and its registry. The caller holds c.mu.
func (c *Cache) record(key cacheKey, req Request, h *host, result entry, turn time.Time) entry {
	h.running--
	switch {
	case errors.Is(result.err, ErrPending):
		return result // the registry was never asked
	case Temporary(result.err):
		h.failed(req, result.err, turn)
		c.keepProbing(h, req)
		result.err = &outage{error: result.err, since: earlier(result.failingSince, h.failingSince)}
	default:
		h.answered(req, result.err)
	}
	c.entries.Add(key, result)
	return result
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func (c *Cache) report(image string, f *flight, err error) {
	lookup := Lookup{Image: image, Duration: time.Since(f.began), Err: err, Stale: err != nil && f.result.hasAnswer()}
	// Of the failures in a row, only the 1st, 2nd, 4th, 8th and so on are logged.
	worthLogging := bits.OnesCount(uint(f.result.failures)) <= 1
	if err != nil && worthLogging && c.ctx.Err() == nil {
		c.opts.Logger.Warn("image look-up failed", "image", image, "error", err, "servingLastGood", lookup.Stale)
	}
	if c.opts.OnLookup != nil {
		c.opts.OnLookup(lookup)
	}
}

// wait returns nil when the look-up has ended.
func (f *flight) wait(ctx context.Context, patience time.Duration) error {
	var overdue <-chan time.Time
	if patience > 0 {
		// A registry that has gone quiet costs the full patience once. Further images get a tenth.
		timer := time.NewTimer(max(patience-time.Since(f.quietSince), patience/10-time.Since(f.began)))
		defer timer.Stop()
		overdue = timer.C
	}
	select {
	case <-f.done:
		return nil
	case <-overdue:
		return ErrPending
	case <-ctx.Done():
		return ctx.Err()
	}
}

// unfinished adds to wait's error how long the registry has been hanging, if it has. Its
// queue then barely moves, so a look-up that has waited its full time counts as timed out.
func (c *Cache) unfinished(req Request, f *flight, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.host(req.Image)
	if !h.hanging {
		return err
	}
	if errors.Is(err, ErrPending) && time.Since(f.began) >= max(c.opts.Timeout, req.RetryFor) {
		err = errTimedOut
	}
	return &outage{error: err, since: h.failingSince}
}

// clock times a look-up, apart from its wait in the resolver's queue.
type clock struct {
	timeout time.Duration
	timer   *time.Timer

	mu     sync.Mutex
	turn   time.Time
	queued bool
}

func startClock(timeout time.Duration, expire func()) *clock {
	return &clock{timeout: timeout, timer: time.AfterFunc(timeout, expire), turn: time.Now()}
}

// pause is a request's OnQueue. The whole timeout starts afresh when the wait ends.
func (c *clock) pause() (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queued = true
	c.timer.Reset(maxQueueTime)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.queued = false
		c.turn = time.Now()
		c.timer.Reset(c.timeout)
	}
}

func (c *clock) stop() (turn time.Time, queued bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer.Stop()
	return c.turn, c.queued
}
