package nanny

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	stepTimeout = time.Minute
	// wakeSpacing turns a burst of new nodes into few rollouts.
	wakeSpacing = time.Second
)

// Loop keeps a container at its estimate.
type Loop struct {
	client    KubernetesClient
	estimator ResourceEstimator
	opts      Options

	mu         sync.Mutex
	lastChange time.Time
	pods       map[types.UID]*podState
}

// NewLoop returns a Loop, whose delays start now.
func NewLoop(client KubernetesClient, estimator ResourceEstimator, opts Options) (*Loop, error) {
	if client == nil || estimator == nil {
		return nil, errors.New("a loop needs a client and an estimator")
	}
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	opts.roundBounds()
	opts.Period, opts.Logger = cmp.Or(opts.Period, 10*time.Second), cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Loop{client: client, estimator: estimator, opts: opts, lastChange: opts.Now()}, nil
}

// PollAPIServer keeps the container within threshold percent of its estimate until
// ctx ends, and logs to the default logger. It fails only on a bad argument.
func PollAPIServer(ctx context.Context, k8s KubernetesClient, est ResourceEstimator, contName string, pollPeriod time.Duration, threshold uint64) error {
	if threshold > 100 {
		return fmt.Errorf("threshold %d is not a percentage from 0 to 100", threshold)
	}
	opts := Options{Period: pollPeriod, Threshold: int(threshold), Logger: slog.With("container", contName)}
	loop, err := NewLoop(k8s, est, opts)
	if err != nil {
		return err
	}
	if _, err := Estimate(est, 1, opts); err != nil {
		return err
	}
	return loop.Start(ctx)
}

// Start steps until ctx ends. After a failure it waits a second, and twice as long
// after each further one, up to 30 seconds.
func (l *Loop) Start(ctx context.Context) error {
	var backOff time.Duration
	var last string
	for wake := l.opts.Wake; ; {
		stepCtx, cancel := context.WithTimeout(ctx, stepTimeout)
		d, err := l.Step(stepCtx)
		if cancel(); ctx.Err() != nil {
			return nil
		}
		last = l.report(d, err, last)
		wait := min(l.opts.Period, cmp.Or(d.Wait, l.opts.Period))
		if backOff = min(max(2*backOff, time.Second), 30*time.Second); err != nil {
			wait = backOff
		} else {
			backOff = 0
		}
		due, spaced := time.After(wait), time.After(min(wait, wakeSpacing))
		select {
		case <-ctx.Done():
		case <-due:
		case _, open := <-wake:
			if !open {
				wake = nil
			}
			select {
			case <-ctx.Done():
			case <-spaced:
			}
		}
		if ctx.Err() != nil {
			return nil
		}
	}
}

// report logs a step, but not a dry run's or a delay's repeats of the last one.
func (l *Loop) report(d Decision, err error, last string) string {
	if l.opts.OnStep != nil {
		defer l.opts.OnStep(d, err)
	}
	log, summary := l.opts.Logger, fmt.Sprint(d.Nodes, d.Changes, d.Wait > 0, d.Fallback)
	if err != nil {
		log.Error("the step failed, and will be tried again", "error", err)
	}
	if summary == last && (l.opts.DryRun || len(d.Changes) == 0) {
		return summary
	}
	if d.Fallback != nil {
		log.Warn("falling back on the template", "reason", d.Fallback)
	}
	for _, change := range d.Changes {
		message := "resized"
		if l.opts.DryRun {
			message = "dry run: would resize"
		}
		log.Info(message, "nodes", d.Nodes, "target", cmp.Or(change.Pod, "template"), "change", change.String())
	}
	if d.Wait > 0 {
		log.Info("a change waits for its delay", "nodes", d.Nodes, "wait", d.Wait.Round(time.Second))
	} else if len(d.Changes) == 0 && err == nil {
		log.Info("no change is needed", "nodes", d.Nodes)
	}
	return summary
}
