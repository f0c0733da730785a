package config

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubemoor/kubemoor/internal/textfile"
	"github.com/kubemoor/kubemoor/nanny"
)

const maxBytes = 1 << 20

// ErrUnreachable means that a ConfigMap could not be read, as opposed to being wrong.
var ErrUnreachable = errors.New("the configuration is unreachable")

// Source gives the text of a NannyConfiguration, which is empty if there is none.
type Source func(ctx context.Context) ([]byte, error)

// FromDir reads the file in a directory.
func FromDir(dir string) Source {
	return func(context.Context) ([]byte, error) {
		text, err := textfile.ReadFile(filepath.Join(dir, Key), maxBytes)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return text, err
	}
}

// FromConfigMap reads the key of a ConfigMap.
func FromConfigMap(clientset kubernetes.Interface, namespace, name string) Source {
	return func(ctx context.Context) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		configMap, err := clientset.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
		}
		return textfile.Read(strings.NewReader(configMap.Data[Key]), maxBytes)
	}
}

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
	opts.Period, opts.Logger = cmp.Or(opts.Period, time.Second), cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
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
	e.text, e.unknown, e.current = text, d.unknown, next
	return nil
}

// Start reloads until ctx ends.
func (e *Estimator) Start(ctx context.Context) error {
	for failure := ""; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(e.opts.Period):
		}
		changed, err := e.Reload(ctx)
		switch {
		case ctx.Err() != nil, err != nil && err.Error() == failure, err == nil && !changed && failure == "":
			continue
		case err != nil:
			failure = err.Error()
			e.opts.Logger.Error("keeping the last good configuration", "error", err)
		default:
			failure = ""
			e.opts.Logger.Info("reloaded the configuration")
		}
		if e.opts.OnReload != nil {
			e.opts.OnReload(err)
		}
	}
}
