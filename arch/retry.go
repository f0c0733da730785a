package arch

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// Bounds on the pause between two tries at one image.
const (
	firstBackOff = 250 * time.Millisecond
	maxBackOff   = 5 * time.Second
)

// backOff is the pause after so many failures in a row. It doubles, but stays within
// a tenth of retryFor, so that a registry which comes back late is still asked in time.
func backOff(failures int, retryFor time.Duration) time.Duration {
	longest := max(firstBackOff, min(retryFor/10, maxBackOff))
	return min(firstBackOff<<min(max(failures-1, 0), 8), longest)
}

// jitter gives a factor from 0.75 to 1, which spreads the retries of many images.
func jitter() float64 { return 1 - rand.Float64()/4 }

// outage is a temporary error from a [Cache], with the time at which the trouble began.
type outage struct {
	error
	since time.Time
}

func (o *outage) Unwrap() error { return o.error }

// FailingFor says for how long the image or its registry had been failing without a
// break, for an error that came through a [Cache]. It is zero for other errors.
func FailingFor(err error) time.Duration {
	if o, ok := errors.AsType[*outage](err); ok {
		return time.Since(o.since)
	}
	return 0
}

// Retry returns a resolver that waits out temporary errors, with back-off, for up to
// limit after the look-up began. It is for programs that can block; a server sets
// [DeciderOptions].RetryFor instead. With a [Cache] in next, a registry that has been
// failing for longer than limit holds up no further image.
func Retry(next RegistryResolver, limit time.Duration) RegistryResolver {
	return ResolverFunc(func(ctx context.Context, req Request) (Resolution, error) {
		req.RetryFor = limit
		deadline := time.Now().Add(limit)
		for failures := 1; ; failures++ {
			res, err := next.Resolve(ctx, req)
			pause := backOff(failures, limit)
			if !Temporary(err) || FailingFor(err) >= limit || time.Until(deadline) < pause {
				return res, err
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return Resolution{}, ctx.Err()
			}
		}
	})
}
