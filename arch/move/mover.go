package move

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemoor/kubemoor/arch"
)

// Options configure a [Mover]. The zero value moves to arm64, carefully.
type Options struct {
	// To is the architecture. A move to [Home] is the way back, and holds each workload there.
	To string
	// MaxUnavailable pods of a workload are replaced at a time, after the first; 1.
	MaxUnavailable int
	// Parallel workloads move at a time; 5.
	Parallel int
	// Settle is how long the first replacement, and the last, must be Ready; a minute.
	Settle time.Duration
	// Timeout bounds each wait: for a replacement, for a budget and for the webhook; 5 minutes.
	Timeout time.Duration
	// These opt in to workloads with one replica, with volumes, and with marks against disruption.
	SingleReplicas, Volumes, Protected bool
	// Room, if set, is given the steps and each one's steered pod. It sets Skip where the pods would not fit.
	Room func(ctx context.Context, snapshot *Snapshot, steps []*Step) error
	// MayEvict, if set, is asked before each eviction but those of a way back after a failure.
	MayEvict func() bool
	// OnEvent is told of each stage of a move, from several goroutines.
	OnEvent func(Event)
}

// Mover moves workloads. It is safe for concurrent use.
type Mover struct {
	cluster Cluster
	opts    Options
	// id tells its claims from those of other runs.
	id string
}

// Step is what is to be done with one workload.
type Step struct {
	Row
	// Skip, if set, says why nothing is.
	Skip string
	// Resumes says that an earlier run left it unfinished.
	Resumes bool
	// Leaving are the pods to replace, and Steered what admission makes of a replacement.
	Leaving []Pod
	Steered *v1.Pod
}

func (s *Step) isToDo() bool { return s.Skip == "" }

// Outcome is how a workload's move ended, or how far it is.
type Outcome string

// The outcomes. Only an [Event] has Moving.
const (
	Moving  Outcome = "Moving"
	Arrived Outcome = "Moved"
	// WentBack failed on the target, and is held where it came from.
	WentBack Outcome = "WentBack"
	// Stopped could not go on, through no fault of the target. A later run resumes it.
	Stopped Outcome = "Stopped"
)

// Event is one stage of a workload's move. The last is its result.
type Event struct {
	Ref
	UID     types.UID
	Outcome Outcome
	Message string
}

// ErrNoSteering means that the webhook would not send replacements to the target.
var ErrNoSteering = errors.New("a server-side dry run shows that the webhook does not steer")

// NewMover returns a Mover.
func NewMover(cluster Cluster, opts Options) (*Mover, error) {
	if cluster == nil {
		return nil, errors.New("a mover needs a cluster")
	}
	if opts.MaxUnavailable < 0 || opts.Parallel < 0 || opts.Settle < 0 || opts.Timeout < 0 {
		return nil, errors.New("a mover's numbers and durations cannot be negative")
	}
	opts.To = cmp.Or(opts.To, "arm64")
	if err := (arch.Platform{OS: "linux", Architecture: opts.To}).Check(); err != nil {
		return nil, err
	}
	opts.MaxUnavailable = cmp.Or(opts.MaxUnavailable, 1)
	opts.Parallel = cmp.Or(opts.Parallel, 5)
	opts.Settle = cmp.Or(opts.Settle, time.Minute)
	opts.Timeout = cmp.Or(opts.Timeout, 5*time.Minute)
	if opts.MayEvict == nil {
		opts.MayEvict = func() bool { return true }
	}
	if opts.OnEvent == nil {
		opts.OnEvent = func(Event) {}
	}
	return &Mover{cluster: cluster, opts: opts, id: rand.Text()[:10]}, nil
}

// Prepare gives a step for each workload that is not yet on the target, and changes nothing.
// Its error wraps [ErrNoSteering] if there is work, but the webhook steers none of it.
func (m *Mover) Prepare(ctx context.Context, status Status) ([]*Step, error) {
	if status.To != m.opts.To {
		return nil, fmt.Errorf("the status is about %s, and the mover about %s", status.To, m.opts.To)
	}
	var steps []*Step
	for _, row := range status.Workloads {
		if step := m.stepFor(row, status.Snapshot); step != nil {
			steps = append(steps, step)
		}
	}
	if err := m.probeAll(ctx, steps, status.Snapshot); err != nil {
		return steps, err
	}
	if m.opts.Room == nil {
		return steps, nil
	}
	fresh := filter(steps, func(s *Step) bool { return s.isToDo() && !s.Resumes })
	return steps, m.opts.Room(ctx, status.Snapshot, fresh)
}

func (m *Mover) stepFor(row Row, snapshot *Snapshot) *Step {
	step := &Step{Row: row}
	step.Leaving = row.Workload.podsWhere(func(p Pod) bool { return p.Spec.NodeName != "" && p.Platform.Architecture != m.opts.To })
	unfinished := snapshot.Orders[row.Ref].Move
	step.Resumes = unfinished != nil && unfinished.To == m.opts.To && unfinished.Images.match(&row.Workload.Template.Spec)
	isWayBack := m.opts.To == Home
	canRun := row.Decision.Allows(arch.Platform{OS: "linux", Architecture: m.opts.To})
	switch {
	case step.Resumes && canRun:
	case row.State == Moved, isWayBack && len(step.Leaving) == 0:
		return nil
	case row.State == Movable, isWayBack && canRun && row.State != Blocked:
		step.Skip = m.whySkipped(row.Workload, snapshot)
	default:
		step.Skip = string(row.State) + ": " + row.Reason
	}
	return step
}

// probeAll asks the webhook about each step that is to be done.
func (m *Mover) probeAll(ctx context.Context, steps []*Step, snapshot *Snapshot) error {
	todo := filter(steps, (*Step).isToDo)
	errs := make([]error, len(todo))
	nodes := snapshot.NodesOf(m.opts.To)
	var group errgroup.Group
	group.SetLimit(16)
	for i, step := range todo {
		group.Go(func() error {
			step.Steered, errs[i] = m.probeAhead(ctx, step.Ref, snapshot.WebhookNamespace)
			if errs[i] == nil && taintsBar(&step.Steered.Spec, nodes) {
				errs[i] = fmt.Errorf("its pods would not tolerate the taints of the %s nodes; see the webhook's --tolerate", m.opts.To)
			}
			if errs[i] != nil {
				step.Skip = errs[i].Error()
			}
			return nil
		})
	}
	_ = group.Wait() // each step has its own error
	if len(todo) > 0 && !slices.Contains(errs, nil) {
		return cmp.Or(ctx.Err(), fmt.Errorf("%w %s: %w", ErrNoSteering, todo[0].Ref, errs[0]))
	}
	return ctx.Err()
}

// Run does the steps that are not skipped, and returns their results. When ctx ends, it stops steering.
func (m *Mover) Run(ctx context.Context, steps []*Step) []Event {
	todo := filter(steps, (*Step).isToDo)
	// What was left unfinished may have a pod down, so it goes first.
	unfinished := filter(todo, func(s *Step) bool { return s.Resumes })
	fresh := filter(todo, func(s *Step) bool { return !s.Resumes })
	todo = slices.Concat(unfinished, fresh)
	results := make([]Event, len(todo))
	var group errgroup.Group
	group.SetLimit(m.opts.Parallel)
	for i, step := range todo {
		group.Go(func() error {
			t := &trip{Mover: m, step: step}
			outcome, message := t.run(ctx)
			results[i] = t.say(outcome, message)
			return nil
		})
	}
	_ = group.Wait() // each has its own result
	return results
}
