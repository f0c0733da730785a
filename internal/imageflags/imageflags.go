// Package imageflags has the flags of every binary that reads images, and builds
// the resolver that they describe.
package imageflags

import (
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/kubernetes"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/registry"
	"github.com/kubemoor/kubemoor/internal/cli"
	"github.com/kubemoor/kubemoor/internal/metrics"
)

// Flags are the registry flags.
type Flags struct {
	registry registry.Options
	cache    arch.CacheOptions
}

// Add declares them.
func Add(flags *pflag.FlagSet) *Flags {
	f := new(Flags)
	flags.StringSliceVar(&f.registry.Insecure, "insecure-registry", nil, "`HOST:PORT` that may use plain HTTP and loopback; repeatable")
	flags.IntVar(&f.registry.Concurrency, "registry-concurrency", 16, "look-ups at once on one registry")
	flags.DurationVar(&f.cache.Timeout, "registry-timeout", 15*time.Second, "after this an image counts as unknown")
	flags.DurationVar(&f.cache.TTL, "cache-ttl", 5*time.Minute, "how long a tag's answer is used before it is revalidated")
	flags.IntVar(&f.cache.Size, "cache-size", 10_000, "answers kept")
	return f
}

// AddDecider declares --prefer and --on-unknown.
func AddDecider(flags *pflag.FlagSet) *arch.DeciderOptions {
	opts := new(arch.DeciderOptions)
	flags.StringSliceVar(&opts.Prefer, "prefer", []string{"arm64"}, "architectures, the most wanted first; empty for none")
	flags.Var(&opts.OnUnknown, "on-unknown", "what an image that cannot be resolved means for its pod")
	return opts
}

// Resolver builds the resolver; the caller must call done. The cluster and the
// metrics may be nil.
func (f *Flags) Resolver(_ kubernetes.Interface, log *slog.Logger, m *metrics.Registry) (resolver arch.RegistryResolver, done func(), err error) {
	if f.cache.TTL < 0 || f.cache.Timeout <= 0 || f.cache.Size <= 0 || f.registry.Concurrency <= 0 {
		return nil, nil, cli.BadInputf("--cache-size, --registry-timeout and --registry-concurrency must be above zero, and --cache-ttl not below it")
	}
	client, err := registry.New(f.registry)
	if err != nil {
		return nil, nil, cli.BadInput(err)
	}
	opts := f.cache
	opts.Logger = log
	opts.TTL = max(opts.TTL, time.Millisecond) // zero means "every time" here, and "the default" to the cache
	if m != nil {
		observe := m.Timer("image_lookup_seconds", "Look-ups that reached a registry.", "result")
		opts.OnLookup = func(l arch.Lookup) { observe(l.Duration, result(l)) }
	}
	cache, err := arch.NewCache(client, opts)
	if err != nil {
		return nil, nil, cli.BadInput(err)
	}
	if m != nil {
		m.Gauge("image_cache_entries", "Answers in the cache.", func() float64 { return float64(cache.Len()) })
	}
	return cache, func() { cache.Close(); client.Close() }, nil
}

func result(l arch.Lookup) string {
	switch {
	case l.Err == nil:
		return "ok"
	case l.Stale:
		return "stale"
	case errors.Is(l.Err, arch.ErrNotFound):
		return "not_found"
	case errors.Is(l.Err, arch.ErrDenied):
		return "denied"
	case errors.Is(l.Err, arch.ErrInvalidImage), errors.Is(l.Err, arch.ErrNoPlatform):
		return "no_platform"
	}
	return "unavailable"
}
