package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// maxStrays is how many replacements may miss the target, as when the webhook is down, before a move stops.
const maxStrays = 2

// trip is one workload's move.
type trip struct {
	*Mover
	step *Step
	move Move
	// resumed says that an earlier run began the move, and held that this one had to send it back.
	resumed, held bool
	// underWay is set while a replacement has not proved itself.
	underWay bool
	// old has the pods that were there before the move.
	old     map[types.UID]bool
	evicted map[types.UID]bool
}

// failure is the fault of a replacement on the target.
type failure string

func (f failure) Error() string { return string(f) }

var errWindowClosed = errors.New("evictions are not allowed at this time")

func (t *trip) say(outcome Outcome, message string) Event {
	event := Event{Ref: t.step.Ref, UID: t.step.Workload.UID, Outcome: outcome, Message: message}
	t.opts.OnEvent(event)
	return event
}

func (t *trip) run(ctx context.Context) (Outcome, string) {
	mayBegin := t.step.Resumes || t.opts.MayEvict()
	if ctx.Err() != nil || !mayBegin {
		return Stopped, "it was not begun"
	}
	err := t.claim(ctx)
	if errors.Is(err, errHeld) {
		return WentBack, err.Error()
	}
	if err != nil {
		return Stopped, err.Error()
	}
	t.underWay = t.resumed
	t.evicted = map[types.UID]bool{}
	claimed, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { stop(t.renew(claimed)) })
	outcome, message := t.travel(claimed)
	stop(nil)
	renewing.Wait()
	err = t.leave(ctx, !t.underWay)
	if err != nil && !errors.Is(err, errOusted) {
		message += "; tidying up: " + err.Error()
	}
	return outcome, message
}

func (t *trip) travel(ctx context.Context) (Outcome, string) {
	var err error
	if t.held {
		err = failure("it failed in an earlier run")
	} else {
		err = t.advance(ctx)
	}
	fault, hasFailed := errors.AsType[failure](err)
	switch {
	case err == nil:
		return Arrived, "all of its pods are on " + t.opts.To
	case !hasFailed || t.opts.To == Home:
		return Stopped, err.Error()
	}
	t.say(Moving, fmt.Sprintf("%s; going back to %s", fault, t.move.From))
	if err := t.goBack(ctx, fault); err != nil {
		return WentBack, fmt.Sprintf("%s; the way back to %s is unfinished: %v", fault, t.move.From, err)
	}
	t.underWay = false
	return WentBack, fmt.Sprintf("%s; it is held on %s", fault, t.move.From)
}

func (t *trip) isAway(p Pod) bool {
	return p.Spec.NodeName != "" && p.Platform.Architecture != t.opts.To
}

// advance replaces pods until all are on the target: one, and then several at a time.
func (t *trip) advance(ctx context.Context) error {
	w, err := t.start(ctx)
	if err != nil {
		return err
	}
	// What an earlier run left on the target has just settled.
	isProven := t.resumed && len(w.on(t.opts.To)) > 0
	allowed := len(w.podsWhere(t.isAway)) + maxStrays
	strays := 0
	for {
		away := w.podsWhere(t.isAway)
		count := min(len(away), t.opts.MaxUnavailable)
		avoid := t.nodeToAvoid(w)
		switch {
		case len(away) == 0:
			return nil
		case strays > maxStrays || len(t.evicted) >= allowed:
			return fmt.Errorf("replacements keep landing elsewhere than on %s", t.opts.To)
		case !t.opts.MayEvict():
			return errWindowClosed
		case !isProven:
			count = 1
		}
		count, err = t.replace(ctx, w, away, count, avoid)
		if err != nil {
			return err
		}
		before := len(w.on(t.opts.To))
		w, err = t.await(ctx, !isProven || count == len(away))
		if err != nil {
			return err
		}
		arrived := len(w.on(t.opts.To)) - before
		strays += max(0, count-arrived)
		isProven = isProven || arrived > 0
	}
}

// start notes how the pods stand before the first eviction, and sees to a replacement that an earlier run left.
func (t *trip) start(ctx context.Context) (Workload, error) {
	w, err := t.cluster.Workload(ctx, t.step.Ref)
	if err != nil {
		return w, err
	}
	t.old = map[types.UID]bool{}
	for _, pod := range slices.Concat(w.Pods, w.Failed) {
		if !t.resumed || pod.CreationTimestamp.Time.Before(t.move.Since) {
			t.old[pod.UID] = true
		}
	}
	switch {
	case t.resumed:
		t.say(Moving, "resuming an earlier run")
		return t.await(ctx, true)
	case t.opts.To == Home || len(w.podsWhere(t.isAway)) == 0:
	case w.RollingOut || !w.healthy():
		return w, errors.New("it is no longer healthy, or has begun to roll out")
	}
	return w, nil
}

// nodeToAvoid is the one that has all of the pods that have moved, if they were spread before.
func (t *trip) nodeToAvoid(w Workload) string {
	arrived := w.on(t.opts.To)
	if t.move.Spread && NodeCount(arrived) == 1 {
		return arrived[0].Spec.NodeName
	}
	return ""
}

// replace evicts up to count of the pods, and returns how many. It waits for a budget only for the first.
func (t *trip) replace(ctx context.Context, w Workload, away []Pod, count int, avoid string) (int, error) {
	if avoid != t.move.AvoidNode {
		if err := t.amendPatiently(ctx, func(order *Order) { order.Move.AvoidNode = avoid }); err != nil {
			return 0, err
		}
		t.move.AvoidNode = avoid
	}
	for i, pod := range t.inEvictionOrder(away)[:count] {
		isFirst := i == 0
		err := until(ctx, t.opts.Timeout, func() (bool, error) {
			if err := t.waitForSteering(ctx, w, t.opts.To, avoid); err != nil {
				return true, err
			}
			err := t.cluster.Evict(ctx, pod.Pod, t.opts.To == Home)
			triesAgain := err != nil && isFirst
			return !triesAgain, err
		})
		if err != nil && isFirst {
			return 0, err
		}
		if err != nil {
			return i, nil
		}
		t.underWay = true
		t.evicted[pod.UID] = true
		t.say(Moving, fmt.Sprintf("evicted %s from %s; %d to go", pod.Name, pod.Spec.NodeName, len(away)-i-1))
	}
	return count, nil
}

// inEvictionOrder puts first the pods that do not serve, then replacements, and then the others, each the
// newest first. So if a replacement misses the target, the next try costs no second pod of those that ran before.
func (t *trip) inEvictionOrder(pods []Pod) []Pod {
	rank := func(p Pod) int {
		switch {
		case !p.Ready():
			return 0
		case !t.old[p.UID]:
			return 1
		}
		return 2
	}
	return slices.SortedStableFunc(slices.Values(pods), func(a, b Pod) int {
		newerFirst := b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
		return cmp.Or(cmp.Compare(rank(a), rank(b)), newerFirst)
	})
}

// current reads the workload without the pods that this run has evicted, which a list may still show.
func (t *trip) current(ctx context.Context) (Workload, error) {
	w, err := t.cluster.Workload(ctx, t.step.Ref)
	w.Pods = w.podsWhere(func(p Pod) bool { return !t.evicted[p.UID] })
	return w, err
}
