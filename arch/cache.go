package arch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// maxImageName is above the longest valid reference, and bounds a cache entry's size.
const maxImageName = 1024

// CacheOptions configure a [Cache]. The zero value gives the defaults.
type CacheOptions struct {
	// Size is the number of answers kept; 10,000.
	Size int
	// TTL is how long a tag's answer is used before it is revalidated; 5 minutes.
	// Digests never expire.
	TTL time.Duration
	// AlwaysPullTTL replaces TTL under imagePullPolicy: Always; a tenth of TTL, and
	// 10 seconds at most.
	AlwaysPullTTL time.Duration
	// FailureTTL is how long a failure is remembered; 30 seconds, and TTL at most.
	FailureTTL time.Duration
	// Timeout ends a look-up; 15 seconds.
	Timeout time.Duration
	// Logger is told of failed look-ups.
	Logger *slog.Logger
	// OnLookup is called after each look-up that the cache passed on.
	OnLookup func(Lookup)
}

// Lookup reports one call from a [Cache] to the resolver behind it.
type Lookup struct {
	Image    string
	Duration time.Duration
	Err      error
	// Stale is set when the look-up failed and the last good answer stays in use.
	Stale bool
}

// Cache is a [RegistryResolver] that remembers another's answers. Concurrent
// callers share one look-up, which outlives any of them. While a registry is
// unavailable, the last good answer is served. Answers are kept apart by
// credential, so that none reaches a pod that could not have got it itself.
type Cache struct {
	next   RegistryResolver
	opts   CacheOptions
	ctx    context.Context // of all look-ups; ends at Close
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu      sync.Mutex
	entries *simplelru.LRU[cacheKey, entry]
	flights map[cacheKey]*flight
	silent  silences
}

type cacheKey struct {
	image  string
	access [sha256.Size]byte
}

// entry is the outcome of the latest look-up, with the last good answer if that still holds.
type entry struct {
	good    Resolution
	err     error
	checked time.Time
}

type flight struct {
	began time.Time
	// silentSince is when the image's registry was last heard from, if it was already being waited for.
	silentSince time.Time
	done        chan struct{}
	result      entry
}

// NewCache wraps next. Call Close to end the look-ups that are still running.
func NewCache(next RegistryResolver, opts CacheOptions) (*Cache, error) {
	if next == nil {
		return nil, errors.New("a cache needs a resolver")
	}
	if d := min(opts.TTL, opts.AlwaysPullTTL, opts.FailureTTL, opts.Timeout); d < 0 {
		return nil, fmt.Errorf("cache duration %v is negative", d)
	}
	opts.TTL = cmp.Or(opts.TTL, 5*time.Minute)
	opts.AlwaysPullTTL = cmp.Or(opts.AlwaysPullTTL, min(opts.TTL/10, 10*time.Second))
	opts.FailureTTL = cmp.Or(opts.FailureTTL, min(opts.TTL, 30*time.Second))
	opts.Timeout = cmp.Or(opts.Timeout, 15*time.Second)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	entries, err := simplelru.NewLRU[cacheKey, entry](cmp.Or(opts.Size, 10_000), nil)
	if err != nil {
		return nil, fmt.Errorf("cache size %d: %w", opts.Size, err)
	}
	c := &Cache{next: next, opts: opts, entries: entries, flights: map[cacheKey]*flight{}, silent: silences{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// Close ends running look-ups and waits for them. Later ones fail.
func (c *Cache) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.wg.Wait()
}

// Len is the number of answers held.
func (c *Cache) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries.Len()
}

// Resolve answers from memory if it can, and otherwise waits for the look-up as
// long as ctx and the request's Patience allow.
func (c *Cache) Resolve(ctx context.Context, req Request) (Resolution, error) {
	if len(req.Image) > maxImageName {
		return Resolution{}, fmt.Errorf("%w: it is longer than %d bytes", ErrInvalidImage, maxImageName)
	}
	old, f, err := c.find(req)
	switch {
	case err != nil:
		return Resolution{}, err
	case f == nil:
		return old.answer()
	case old.err != nil && old.hasAnswer():
		// The registry was in trouble last time: nobody waits to see if it still is.
		return old.answer()
	}
	switch err := f.wait(ctx, req.Patience); {
	case err == nil:
		return f.result.answer()
	case old.hasAnswer(), errors.Is(old.err, errTimedOut):
		// An image that has timed out once does not hold its pods back a second time.
		return old.answer()
	default:
		return Resolution{}, err
	}
}

// find returns what is known and, unless that is fresh, the look-up that renews it.
func (c *Cache) find(req Request) (entry, *flight, error) {
	key := keyOf(req)
	c.mu.Lock()
	defer c.mu.Unlock()
	old, ok := c.entries.Get(key)
	if ok && c.fresh(old, req) {
		return old, nil, nil
	}
	if f := c.flights[key]; f != nil {
		return old, f, nil
	}
	if c.ctx.Err() != nil {
		return old, nil, fmt.Errorf("%w: the cache is closed", ErrUnavailable)
	}
	f := &flight{began: time.Now(), silentSince: c.silent.begin(req.Image), done: make(chan struct{})}
	c.flights[key] = f
	req.Previous, req.Patience = old.good, 0
	c.wg.Go(func() { c.lookUp(key, req, f) })
	return old, f, nil
}

func (c *Cache) fresh(e entry, req Request) bool {
	age := time.Since(e.checked)
	switch {
	case e.err != nil:
		return age < c.opts.FailureTTL
	case strings.Contains(req.Image, "@"):
		return true
	case req.AlwaysPull:
		return age < min(c.opts.AlwaysPullTTL, c.opts.TTL)
	}
	return age < c.opts.TTL
}

var errTimedOut = fmt.Errorf("%w: no answer", ErrUnavailable)

func (c *Cache) lookUp(key cacheKey, req Request, f *flight) {
	ctx, cancel := context.WithTimeout(c.ctx, c.opts.Timeout)
	defer cancel()
	res, err := resolve(ctx, c.next, req)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		res, err = req.Previous, fmt.Errorf("%w in %v", errTimedOut, c.opts.Timeout)
	case conclusive(err):
		res = Resolution{}
	default:
		res = req.Previous
	}
	f.result = entry{good: res, err: err, checked: time.Now()}

	c.mu.Lock()
	c.entries.Add(key, f.result)
	delete(c.flights, key)
	c.silent.end(req.Image, ctx.Err() == nil)
	c.mu.Unlock()
	defer close(f.done)

	report := Lookup{Image: req.Image, Duration: time.Since(f.began), Err: err, Stale: err != nil && f.result.hasAnswer()}
	if err != nil && c.ctx.Err() == nil {
		c.opts.Logger.Warn("image look-up failed", "image", req.Image, "error", err, "servingLastGood", report.Stale)
	}
	if c.opts.OnLookup != nil {
		c.opts.OnLookup(report)
	}
}

func (f *flight) wait(ctx context.Context, patience time.Duration) error {
	var overdue <-chan time.Time
	if patience > 0 {
		// A registry that has gone quiet costs the full patience once, not once for each image.
		timer := time.NewTimer(max(patience-time.Since(f.silentSince), patience/10-time.Since(f.began)))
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

func (e entry) hasAnswer() bool { return len(e.good.Platforms) > 0 }

func (e entry) answer() (Resolution, error) {
	if e.hasAnswer() {
		return e.good, nil
	}
	return Resolution{}, e.err
}

// keyOf covers all that the resolver behind the cache could log in with.
func keyOf(req Request) cacheKey {
	key := cacheKey{image: req.Image}
	var access []byte
	if len(req.PullSecrets) > 0 {
		access = fmt.Appendf(access, "%q%q", req.Namespace, req.PullSecrets)
	}
	for _, c := range req.Credentials {
		access = fmt.Appendf(access, "%q%q%q%q", c.Username, c.Password, c.IdentityToken, c.RegistryToken)
	}
	if access != nil {
		key.access = sha256.Sum256(access)
	}
	return key
}
