package arch

import (
	"context"
	"errors"
	"strings"
	"time"
)

const (
	maxHosts = 1024
	// maxRetrySpacing holds the retries at a registry that is down to ten a second, for all of its images.
	maxRetrySpacing = 100 * time.Millisecond
	// A failing registry is probed until it answers, or has not been wanted for probeFor.
	minProbePeriod = time.Second
	maxProbePeriod = 10 * time.Second
	probeFor       = time.Hour
	// maxProbeBytes bounds the logins that are kept for probing one registry.
	maxProbeBytes = 16 << 10
)

// host is what a [Cache] knows of one registry's health. The cache's lock guards it.
type host struct {
	running    int
	quietSince time.Time
	asked      time.Time

	// failingSince is zero unless every look-up since then has failed.
	failingSince time.Time
	lastFailure  time.Time
	lastAnswer   time.Time
	// hanging says that the last failure was a timeout.
	hanging bool
	// retrySpacing grows with each failure and shrinks with each answer, and so settles
	// near what a rate limit allows.
	retrySpacing time.Duration
	nextRetry    time.Time

	// probe is the last request that succeeded, so that one broken image cannot make
	// the whole registry count as down. Without one it is the first that failed.
	probe       Request
	cancelProbe context.CancelFunc
	// probeFailed confirms an outage, and recovered is when the last such one ended.
	probeFailed bool
	recovered   time.Time
}

// host returns the image's registry. The caller holds c.mu.
func (c *Cache) host(image string) *host {
	name := registryOf(image)
	h, ok := c.hosts.Get(name)
	if !ok {
		h = new(host)
		c.hosts.Add(name, h)
	}
	return h
}

// registryOf is empty for a name without a host.
func registryOf(image string) string {
	name, _, ok := strings.Cut(image, "/")
	if ok && strings.ContainsAny(name, ".:") {
		return name
	}
	return ""
}

// failing is false once nothing has been tried for so long that the registry may have been fine.
func (h *host) failing() bool {
	watched := h.running > 0 || h.cancelProbe != nil || time.Since(h.lastFailure) < streakGap
	return !h.failingSince.IsZero() && watched
}

// begin notes a new look-up, and says since when the registry has kept others waiting.
func (h *host) begin() (quietSince time.Time) {
	if !h.failing() {
		h.failingSince = time.Time{}
		h.hanging = false
	}
	if h.running == 0 && !h.hanging {
		h.quietSince = time.Now()
	}
	h.running++
	return h.quietSince
}

func (h *host) answered(req Request, err error) {
	if errors.Is(err, ErrInvalidImage) {
		return // nobody was asked
	}
	h.quietSince = time.Now()
	h.lastAnswer = time.Now()
	h.retrySpacing = h.retrySpacing * 3 / 4
	h.failingSince = time.Time{}
	h.hanging = false
	if h.probeFailed {
		h.probeFailed = false
		h.recovered = time.Now()
	}
	h.stopProbing()
	if err == nil {
		h.setProbe(req)
	}
}

// failed notes a temporary error of a look-up that got its turn at began.
func (h *host) failed(req Request, err error, began time.Time) {
	h.lastFailure = time.Now()
	h.retrySpacing = min(h.retrySpacing*5/4+time.Millisecond, maxRetrySpacing)
	h.hanging = errors.Is(err, errTimedOut)
	if !h.hanging {
		h.quietSince = time.Now()
	}
	if h.failingSince.IsZero() {
		h.failingSince = began
		if h.lastAnswer.After(began) {
			h.failingSince = h.lastAnswer
		}
	}
	if h.probe.Image == "" {
		h.setProbe(req)
	}
	if req.Image == h.probe.Image {
		h.probeFailed = true
	}
}

func (h *host) setProbe(req Request) {
	if sizeOf(req) <= maxProbeBytes {
		h.probe = req
	}
}

// takeRetry reports whether an image that has failed may be tried again now.
func (h *host) takeRetry() bool {
	if time.Now().Before(h.nextRetry) {
		return false
	}
	h.nextRetry = time.Now().Add(h.retrySpacing)
	return true
}

func (h *host) stopProbing() {
	if h.cancelProbe != nil {
		h.cancelProbe()
		h.cancelProbe = nil
	}
}

// keepProbing makes sure that a failing registry is watched, if the request that
// failed cares how long that lasts. The caller holds c.mu.
func (c *Cache) keepProbing(h *host, failed Request) {
	evicted := !c.hosts.Contains(registryOf(failed.Image))
	needsProbe := failed.RetryFor != 0 && h.cancelProbe == nil && h.probe.Image != ""
	if !needsProbe || evicted || c.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(c.ctx)
	h.cancelProbe = cancel
	c.wg.Go(func() {
		for period := minProbePeriod; ; period = min(2*period, maxProbePeriod) {
			select {
			case <-time.After(period):
				c.probeOnce(ctx, h)
			case <-ctx.Done():
				return
			}
		}
	})
}

func (c *Cache) probeOnce(ctx context.Context, h *host) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := keyOf(h.probe)
	switch {
	case ctx.Err() != nil:
	case time.Since(h.asked) > probeFor:
		h.stopProbing()
	case c.flights[key] == nil:
		_, _ = c.launch(key, h.probe, h) // if there is no room, the next probe may find some
	}
}
