package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"
)

// Options configure an [Agent]. The caps hold for all requests together.
type Options struct {
	// MaxMillicores defaults to 256 cores.
	MaxMillicores int64
	// MaxBytes of memory defaults to 1 TiB.
	MaxBytes int64
	// MaxDuration refuses a longer request. Without it the cap is a week, and a longer
	// durationSec, which is how resource-consumer's callers say "for ever", is cut to that.
	MaxDuration time.Duration
	// MaxRequests is for CPU and memory, which take a process each. It defaults to 256.
	MaxRequests int
	// MaxBumps is for metrics, and defaults to 100,000.
	MaxBumps int
	// AllowOOM accepts requests past the memory of the cgroup or the machine.
	AllowOOM bool
	// Token, if set, is required of every caller but a scraper of /metrics.
	Token string
	// Name is the pod's, and is part of each reply. It defaults to the host's.
	Name   string
	Logger *slog.Logger
}

// Agent is an http.Handler. It is exact only while [Agent.Start] runs.
type Agent struct {
	opts       Options
	executable string
	cgroup     cgroup
	// cutLong is set when no MaxDuration was given.
	cutLong bool
	// resteer asks for a round of steering before the next tick.
	resteer chan struct{}

	mu     sync.Mutex
	closed bool
	// requests are those for CPU and memory.
	requests []*request
	bumps    bumps
	// workers holds each process until it is reaped, which is after its request has gone.
	workers map[*worker]bool
	meter
}

// New returns an agent. Its workers are copies of this program, whose main must
// begin with the check of [IsWorker].
func New(opts Options) (*Agent, error) {
	if IsWorker() { // otherwise each worker could start workers
		return nil, errors.New("this process is a worker: call agent.Work if agent.IsWorker")
	}
	if opts.MaxMillicores < 0 || opts.MaxBytes < 0 || opts.MaxDuration < 0 || opts.MaxRequests < 0 || opts.MaxBumps < 0 {
		return nil, errors.New("a cap cannot be negative")
	}
	if opts.MaxMillicores > 1<<30 || opts.MaxBytes > 1<<50 {
		return nil, errors.New("a cap cannot be above a million cores or 1 PiB")
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // only a label in replies
	cutLong := opts.MaxDuration == 0
	opts.MaxMillicores = cmp.Or(opts.MaxMillicores, 256_000)
	opts.MaxBytes = cmp.Or(opts.MaxBytes, 1<<40)
	opts.MaxDuration = cmp.Or(opts.MaxDuration, 7*24*time.Hour)
	opts.MaxRequests = cmp.Or(opts.MaxRequests, 256)
	opts.MaxBumps = cmp.Or(opts.MaxBumps, 100_000)
	opts.Name = cmp.Or(opts.Name, host)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	return &Agent{
		opts:       opts,
		executable: executable,
		cgroup:     findCgroup(os.DirFS("/"), os.Getpid()),
		cutLong:    cutLong,
		resteer:    make(chan struct{}, 1),
		bumps:      newBumps(opts.MaxRequests),
		workers:    map[*worker]bool{},
	}, nil
}

// Start measures and steers until ctx ends, and then ends every worker.
func (a *Agent) Start(ctx context.Context) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	a.measure()
	for {
		select {
		case <-ticker.C:
			a.measure()
		case <-a.resteer:
			a.mu.Lock()
			a.measureMemory()
			a.steer(false)
			a.mu.Unlock()
		case <-ctx.Done():
			a.mu.Lock()
			a.closed = true
			a.mu.Unlock()
			_, err := a.stop("")
			return err
		}
	}
}

// NeedLeaderElection is false, for controller-runtime's manager: every replica makes its own load.
func (*Agent) NeedLeaderElection() bool { return false }
