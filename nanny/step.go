package nanny

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
)

// Decision is what one step found and did.
type Decision struct {
	Nodes uint64
	// Changes were made or, in a dry run, would have been.
	Changes []Change
	// Wait is how long a delay still holds a change back.
	Wait time.Duration
	// Fallback is why the template, and not a pod in place, had to be sized.
	Fallback error
}

// Change is one write.
type Change struct {
	// Pod is empty for the template.
	Pod string
	// From has all of the container's resources, and To those that were set.
	From, To v1.ResourceRequirements
}

// String lists the amounts that differ, as in "requests.cpu 100m to 150m".
func (c Change) String() string {
	var parts []string
	for _, name := range managed(&c.To) {
		from, to := amountsOf(&c.From, name), amountsOf(&c.To, name)
		for i, list := range []string{"requests", "limits"} {
			switch {
			case to[i] == nil:
			case from[i] == nil:
				parts = append(parts, fmt.Sprintf("%s.%s to %s", list, name, to[i]))
			case !from[i].Equal(*to[i]):
				parts = append(parts, fmt.Sprintf("%s.%s %s to %s", list, name, from[i], to[i]))
			}
		}
	}
	return strings.Join(parts, ", ")
}

// Step counts, estimates and, if the container is too far off, resizes it. It is
// safe for concurrent use. Beside an error, the Decision has what was done before it.
func (l *Loop) Step(ctx context.Context) (Decision, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	nodes, err := l.client.CountNodes(ctx)
	if err != nil {
		return Decision{}, fmt.Errorf("counting: %w", err)
	}
	d := Decision{Nodes: nodes}
	if nodes == 0 && l.opts.AcceptanceOffset > 0 {
		return d, nil // as in addon-resizer 2
	}
	t, err := newTarget(l.estimator, nodes, &l.opts)
	if err != nil {
		return d, fmt.Errorf("estimating: %w", err)
	}
	since := l.opts.Now().Sub(l.lastChange)
	w := waits{up: l.opts.ScaleUpDelay - since, down: l.opts.ScaleDownDelay - since}
	if l.opts.InPlace != nil {
		if err := l.resizePods(ctx, t, w, &d); err != nil || d.Fallback == nil {
			return d, err
		}
		w = waits{} // the change was already due
	}
	for range 3 {
		if err = l.resizeTemplate(ctx, t, w, &d); !errors.Is(err, ErrConflict) {
			break
		}
	}
	return d, err
}

func (l *Loop) resizeTemplate(ctx context.Context, t target, w waits, d *Decision) error {
	current, err := l.client.ContainerResources(ctx)
	if err != nil {
		return err
	}
	if current == nil {
		current = new(v1.ResourceRequirements)
	}
	p := t.plan(current, w)
	if d.Wait = p.wait; p.set == nil {
		return nil
	}
	if !l.opts.DryRun {
		if err := l.client.UpdateDeployment(ctx, p.set); err != nil {
			return err
		}
		l.lastChange = l.opts.Now()
	}
	d.Changes = append(d.Changes, Change{From: *current, To: *p.set})
	return nil
}
