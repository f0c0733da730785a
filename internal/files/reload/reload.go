// Package reload follows something that may change, and keeps the last good version of it.
package reload

import (
	"context"
	"time"
)

// Loop reads again and again, and reports only news: a new version, a new failure, or the end of a failure.
type Loop struct {
	// Wait gives the time until the next reading. It is told whether the last one failed.
	Wait func(failing bool) time.Duration
	// Read takes the current version into use if it is good, and reports whether it differs from the last.
	Read func(ctx context.Context) (changed bool, err error)
	// OnGood and OnBad are for the log. Hook, which may be nil, is called after either.
	OnGood func()
	OnBad  func(error)
	Hook   func(error)
}

// Every is a [Loop].Wait that is always the same.
func Every(period time.Duration) func(bool) time.Duration {
	return func(bool) time.Duration { return period }
}

// Run blocks until ctx ends.
func (l Loop) Run(ctx context.Context) {
	failure := ""
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(l.Wait(failure != "")):
		}
		changed, err := l.Read(ctx)
		sameFailure := err != nil && err.Error() == failure
		sameVersion := err == nil && !changed && failure == ""
		if ctx.Err() != nil || sameFailure || sameVersion {
			continue
		}
		if err != nil {
			failure = err.Error()
			l.OnBad(err)
		} else {
			failure = ""
			l.OnGood()
		}
		if l.Hook != nil {
			l.Hook(err)
		}
	}
}
