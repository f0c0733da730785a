package config

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/internal/files/reload"
	"github.com/kubemoor/kubemoor/nanny"
)

// Options configure an [Estimator].
type Options struct {
	// Source overrides the defaults. Nil is no configuration.
	Source Source
	// Period is the time between readings. The default is a second.
	Period time.Duration
	// Build makes the estimator for the resources. The default is linear.
	Build  func([]nanny.Resource) nanny.ResourceEstimator
	Logger *slog.Logger
	// OnReload is called when [Estimator.Start] finds a new configuration, or a new failure.
	OnReload func(err error)
}

// Estimator is the [nanny.ResourceEstimator] for the last good configuration.
type Estimator struct {
	defaults []Setting
	opts     Options

	mu      sync.Mutex
	text    []byte
	unknown map[string]error
	current nanny.ResourceEstimator
	failure error
}

// NewEstimator returns an Estimator, which gives no estimates until a reload has worked.
func NewEstimator(defaults []Setting, opts Options) *Estimator {
	opts.Period = cmp.Or(opts.Period, time.Second)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if opts.Source == nil {
		opts.Source = func(context.Context) ([]byte, error) { return nil, nil }
	}
	if opts.Build == nil {
		opts.Build = func(r []nanny.Resource) nanny.ResourceEstimator { return nanny.LinearEstimator{Resources: r} }
	}
	return &Estimator{defaults: defaults, opts: opts, failure: errors.New("the configuration has not been read yet")}
}

// ScaleWithNodes implements [nanny.ResourceEstimator].
func (e *Estimator) ScaleWithNodes(nodes uint64) (*v1.ResourceRequirements, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current == nil {
		return nil, e.failure
	}
	return e.current.ScaleWithNodes(nodes)
}

// Reload reads the configuration now. On an error it keeps the one that it has.
func (e *Estimator) Reload(ctx context.Context) (changed bool, err error) {
	text, err := e.opts.Source(ctx)
	e.mu.Lock()
	defer e.mu.Unlock()
	text = bytes.TrimRight(text, " \t\n")
	changed = err == nil && (e.current == nil || !bytes.Equal(text, e.text))
	if changed {
		err = e.use(text)
	}
	e.failure = err
	return changed && err == nil, err
}

func (e *Estimator) use(text []byte) error {
	if len(text) == 0 && len(e.text) > 0 {
		return errors.New(Key + " is gone or empty; to go back to the flags, leave its apiVersion and kind")
	}
	d, err := parse(text)
	if err != nil {
		return err
	}
	resources, warnings, err := d.overlay(e.defaults)
	// addon-resizer ignores unknown fields, so those that are there at the start cannot be errors.
	for name, unknown := range d.unknown {
		if e.current != nil && e.unknown[name] == nil {
			return unknown
		}
		warnings = append(warnings, unknown)
	}
	if err != nil {
		return errors.Join(append(warnings, err)...)
	}
	next := e.opts.Build(resources)
	if _, err := next.ScaleWithNodes(1); err != nil {
		return err
	}
	for _, warning := range warnings {
		e.opts.Logger.Warn("check the configuration", "warning", warning)
	}
	e.text = text
	e.unknown = d.unknown
	e.current = next
	return nil
}

// Start reloads until ctx ends.
func (e *Estimator) Start(ctx context.Context) error {
	reload.Loop{
		Wait:   reload.Every(e.opts.Period),
		Read:   e.Reload,
		OnGood: func() { e.opts.Logger.Info("reloaded the configuration") },
		OnBad:  func(err error) { e.opts.Logger.Error("keeping the last good configuration", "error", err) },
		Hook:   e.opts.OnReload,
	}.Run(ctx)
	return nil
}

// NeedLeaderElection is false, for controller-runtime's manager: a replica must have the configuration before it leads.
func (*Estimator) NeedLeaderElection() bool { return false }
