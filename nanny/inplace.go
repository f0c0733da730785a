package nanny

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
)

// podState is what the loop remembers of a pod.
type podState struct {
	// behind is set for a pod that came from the template and has not caught up.
	// It waits for no delay, and its resize starts none.
	behind bool
	// refused is a change that is not asked for again, and refusal the answer to it.
	refused string
	refusal error
}

func (l *Loop) resizePods(ctx context.Context, t target, w waits, d *Decision) error {
	pods, err := l.opts.InPlace.Pods(ctx)
	if err != nil {
		return err
	}
	states := make(map[types.UID]*podState, len(pods))
	var errs []error
	for _, pod := range pods {
		state := cmp.Or(l.pods[pod.UID], &podState{behind: l.pods != nil})
		states[pod.UID] = state
		errs = append(errs, l.resizePod(ctx, pod, state, t, w, d))
	}
	l.pods = states
	return errors.Join(errs...)
}

func (l *Loop) resizePod(ctx context.Context, pod Pod, state *podState, t target, w waits, d *Decision) error {
	if state.behind {
		w = waits{}
	}
	p := t.plan(&pod.Resources, w)
	if p.wait > 0 {
		d.Wait = min(cmp.Or(d.Wait, p.wait), p.wait)
	}
	if p.set == nil {
		if state.behind = false; pod.Infeasible && p.wait == 0 {
			d.Fallback = fmt.Errorf("pod %s: %w: its node reports it infeasible", pod.Name, ErrResizeRefused)
		}
		return nil
	}
	change := Change{Pod: pod.Name, From: pod.Resources, To: *p.set}
	if state.refused == change.String() {
		d.Fallback = state.refusal
		return nil
	}
	if !l.opts.DryRun {
		if err := l.opts.InPlace.ResizePod(ctx, pod, p.set); errors.Is(err, ErrResizeRefused) {
			state.refused, state.refusal, d.Fallback = change.String(), err, err
			return nil
		} else if err != nil {
			return err
		}
		if !state.behind {
			l.lastChange = l.opts.Now()
		}
		state.behind = false
	}
	d.Changes = append(d.Changes, change)
	return nil
}
