package move

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"
)

// restAfterStop is how long a watcher leaves a workload alone after its move has stopped, so that it never evicts in a loop.
const restAfterStop = time.Hour

// WatchOptions configure a [Watcher].
type WatchOptions struct {
	// Survey gives the present status.
	Survey func(ctx context.Context) (Status, error)
	// Interval is the pause between two surveys; a minute.
	Interval time.Duration
	// OnlySurvey moves nothing.
	OnlySurvey bool
	// OnStatus is given each status, while moves are under way too.
	OnStatus func(Status)
	Logger   *slog.Logger
}

// Watcher moves each workload as soon as it can be moved.
type Watcher struct {
	mover *Mover
	opts  WatchOptions
	tried map[Ref]time.Time
}

// NewWatcher returns a Watcher.
func NewWatcher(mover *Mover, opts WatchOptions) (*Watcher, error) {
	if mover == nil || opts.Survey == nil || opts.Interval < 0 {
		return nil, errors.New("a watcher needs a mover, a survey and an interval that is not negative")
	}
	opts.Interval = cmp.Or(opts.Interval, time.Minute)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if opts.OnStatus == nil {
		opts.OnStatus = func(Status) {}
	}
	return &Watcher{mover: mover, opts: opts, tried: map[Ref]time.Time{}}, nil
}

// NeedLeaderElection is true, for controller-runtime's manager.
func (*Watcher) NeedLeaderElection() bool { return true }

// Start blocks until ctx ends, and the moves under way have stopped steering.
func (w *Watcher) Start(ctx context.Context) error {
	// It takes a status only while it is idle.
	latest := make(chan Status)
	var moving sync.WaitGroup
	moving.Go(func() {
		for status := range latest {
			if !w.opts.OnlySurvey {
				w.moveWhatCanMove(ctx, status)
			}
		}
	})
	defer moving.Wait()
	defer close(latest)
	for ctx.Err() == nil {
		status, err := w.opts.Survey(ctx)
		offer := latest
		if err == nil {
			w.opts.OnStatus(status)
		} else {
			offer = nil
			w.opts.Logger.Warn("cannot survey the cluster", "error", err)
		}
		next := time.After(w.opts.Interval)
		select {
		case offer <- status:
		case <-next:
			continue
		case <-ctx.Done():
		}
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
	return nil
}

func (w *Watcher) moveWhatCanMove(ctx context.Context, status Status) {
	maps.DeleteFunc(w.tried, func(_ Ref, at time.Time) bool { return time.Since(at) > restAfterStop })
	mayBegin := w.mover.opts.MayEvict()
	status.Workloads = filter(status.Workloads, func(r Row) bool {
		_, rests := w.tried[r.Ref]
		isUnfinished := status.Snapshot.Orders[r.Ref].Move != nil
		return !rests && (mayBegin || isUnfinished)
	})
	steps, err := w.mover.Prepare(ctx, status)
	if err != nil {
		w.opts.Logger.Warn("nothing is moved", "error", err)
		return
	}
	for _, step := range steps {
		if step.Skip != "" {
			w.opts.Logger.Debug("skipping", "workload", step.Ref, "why", step.Skip)
		}
	}
	for _, result := range w.mover.Run(ctx, steps) {
		if result.Outcome == Stopped && w.mover.opts.MayEvict() {
			w.tried[result.Ref] = time.Now()
		}
	}
}
