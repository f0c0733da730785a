// Package imageflags has the flags of every binary that reads images, and builds
// the resolver that they describe.
package imageflags

import (
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/kubernetes"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/credentials"
	"github.com/kubemoor/kubemoor/arch/registry"
	"github.com/kubemoor/kubemoor/internal/cli"
	"github.com/kubemoor/kubemoor/internal/metrics"
	"github.com/kubemoor/kubemoor/internal/textfile"
)

// Flags are the registry flags.
type Flags struct {
	registry registry.Options
	cache    arch.CacheOptions
	mirrors  []string
	caFile   string
	logins   logins
	arm32    bool
}

// Add declares them.
func Add(flags *pflag.FlagSet) *Flags {
	f := new(Flags)
	flags.StringSliceVar(&f.registry.Insecure, "insecure-registry", nil, "`HOST:PORT` that may use plain HTTP and loopback; repeatable")
	flags.StringSliceVar(&f.mirrors, "registry-mirror", nil, "`FROM=TO`: ask TO first for images from FROM; repeatable")
	flags.StringVar(&f.caFile, "registry-ca-file", "", "certificate authorities to trust beside the system's")
	f.logins.add(flags)
	flags.IntVar(&f.registry.Concurrency, "registry-concurrency", 16, "look-ups at once on one registry")
	flags.DurationVar(&f.cache.Timeout, "registry-timeout", 15*time.Second, "how long one look-up may take, once it has its turn")
	flags.DurationVar(&f.cache.TTL, "cache-ttl", 5*time.Minute, "how long a tag's answer is used before it is revalidated")
	flags.IntVar(&f.cache.Size, "cache-size", 10_000, "answers kept")
	flags.BoolVar(&f.arm32, "arm32-on-arm64", false, "count 32-bit arm images as running on arm64; many arm64 servers cannot run them")
	return f
}

// Timeout is how long one look-up may take.
func (f *Flags) Timeout() time.Duration { return f.cache.Timeout }

// Concurrency is the number of look-ups that may run at once on one registry.
func (f *Flags) Concurrency() int { return f.registry.Concurrency }

// AddDecider declares --prefer and --on-unknown.
func AddDecider(flags *pflag.FlagSet) *arch.DeciderOptions {
	opts := new(arch.DeciderOptions)
	flags.StringSliceVar(&opts.Prefer, "prefer", []string{"arm64"}, "architectures, the most wanted first; empty for none")
	flags.Var(&opts.OnUnknown, "on-unknown", "what an image that cannot be resolved means for its pod")
	return opts
}

// NewDecider returns the decider of [AddDecider]'s flags, and warns of misspelt architectures.
func NewDecider(resolver arch.RegistryResolver, opts arch.DeciderOptions, log *slog.Logger) (*arch.Decider, error) {
	decider, err := arch.NewDecider(resolver, opts)
	if err != nil {
		return nil, cli.BadInputf("--prefer: %w", err)
	}
	for _, warning := range opts.Warnings() {
		log.Warn("check the flags", "warning", warning)
	}
	return decider, nil
}

// Resolver builds the resolver; the caller must call done. The cluster, the log and the
// metrics may be nil.
func (f *Flags) Resolver(cluster kubernetes.Interface, log *slog.Logger, m *metrics.Registry) (resolver arch.RegistryResolver, done func(), err error) {
	if f.cache.TTL < 0 || f.cache.Timeout <= 0 || f.cache.Size <= 0 || f.registry.Concurrency <= 0 {
		return nil, nil, cli.BadInputf("--cache-size, --registry-timeout and --registry-concurrency must be above zero, and --cache-ttl not below it")
	}
	client, err := f.client()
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
	var secrets *credentials.Secrets
	if cluster != nil {
		secrets = credentials.NewSecrets(cluster, credentials.SecretsOptions{TTL: min(opts.TTL, credentials.DefaultSecretTTL), Logger: log})
	}
	// Logins that every pod shares go behind the cache, and a pod's own in front, where they are part of the key.
	shared, err := f.logins.sources(secrets)
	if err != nil {
		return nil, nil, cli.BadInput(err)
	}
	cache, err := arch.NewCache(credentials.Use(client, shared...), opts)
	if err != nil {
		return nil, nil, cli.BadInput(err)
	}
	if m != nil {
		m.Gauge("image_cache_entries", "Answers in the cache.", func() float64 { return float64(cache.Len()) })
	}
	if resolver, err = f.mirror(secrets.ForPods(cache)); err != nil {
		return nil, nil, cli.BadInputf("--registry-mirror: %w", err)
	}
	if f.arm32 {
		resolver = arch.Arm32OnArm64(resolver)
	}
	return resolver, func() { cache.Close(); client.Close() }, nil
}

func (f *Flags) client() (*registry.Client, error) {
	opts := f.registry
	if f.caFile != "" {
		pem, err := textfile.ReadFile(f.caFile, 4<<20)
		if err != nil {
			return nil, fmt.Errorf("--registry-ca-file: %w", err)
		}
		if opts.RootCAs, err = x509.SystemCertPool(); err != nil {
			opts.RootCAs = x509.NewCertPool()
		}
		if !opts.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--registry-ca-file: %s holds no PEM certificate", f.caFile)
		}
	}
	return registry.New(opts)
}

func (f *Flags) mirror(next arch.RegistryResolver) (arch.RegistryResolver, error) {
	var mirrors []registry.Mirror
	for _, text := range f.mirrors {
		from, to, ok := strings.Cut(text, "=")
		if !ok {
			return nil, fmt.Errorf("%q is not FROM=TO", text)
		}
		mirrors = append(mirrors, registry.Mirror{From: from, To: to})
	}
	return registry.UseMirrors(next, mirrors...)
}

func result(l arch.Lookup) string {
	switch {
	case l.Err == nil:
		return "ok"
	case l.Stale:
		return "stale"
	case errors.Is(l.Err, arch.ErrPending):
		return "queue_full"
	case errors.Is(l.Err, arch.ErrNotFound):
		return "not_found"
	case errors.Is(l.Err, arch.ErrDenied):
		return "denied"
	case errors.Is(l.Err, arch.ErrInvalidImage), errors.Is(l.Err, arch.ErrNoPlatform):
		return "no_platform"
	}
	return "unavailable"
}
