package move

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
)

const (
	// A claim steers for so long after it was last renewed. That is long enough for clocks that differ.
	claimLife = time.Minute
	// It is renewed this often, and another run takes it over once it has stood still for the longer time.
	renewEvery, abandonedAfter = 3 * time.Second, 12 * time.Second
)

var (
	errClaimed = errors.New("another run is moving it")
	errOusted  = errors.New("another run has taken it over")
)

// claim makes the workload this run's. It waits for another run that has it to finish or to die.
func (t *trip) claim(ctx context.Context) error {
	var seenExpires, seenAt time.Time
	take := func(w Workload, order *Order) error {
		other := order.Move
		if other != nil && other.By != t.id && time.Now().Before(other.Expires) {
			if !other.Expires.Equal(seenExpires) {
				seenExpires = other.Expires
				seenAt = time.Now()
			}
			if time.Since(seenAt) < abandonedAfter {
				return errClaimed
			}
		}
		return t.begin(w, order)
	}
	return until(ctx, t.opts.Timeout+abandonedAfter, func() (bool, error) {
		w, err := t.cluster.Workload(ctx, t.step.Ref)
		if err == nil {
			err = t.cluster.UpdateOrder(ctx, w.Ref, func(order *Order) error { return take(w, order) })
		}
		return !errors.Is(err, errClaimed), err
	})
}

// errHeld is a workload that another run has sent back since this one was prepared.
var errHeld = errors.New("it is held")

// begin writes this run into the order, and goes on from where an earlier run stopped.
func (t *trip) begin(w Workload, order *Order) error {
	earlier := order.Move
	t.resumed = earlier != nil && earlier.To == t.opts.To && earlier.Images.match(&w.Template.Spec)
	t.held = order.Hold.applies(&w.Template.Spec, t.step.Decision) && order.Hold.On != t.opts.To
	switch {
	case t.opts.To == Home:
		t.held = false
		order.Hold = &Hold{On: Home, Reason: "it was moved back"}
	case !t.held:
		order.Hold = nil
	case !t.resumed:
		return fmt.Errorf("%w on %s: %s", errHeld, order.Hold.On, order.Hold.Reason)
	}

	move := Move{To: t.opts.To, From: Home, Spread: NodeCount(w.Pods) > 1, Images: imagesOf(w)}
	for _, pod := range w.Pods {
		if pod.CreationTimestamp.After(move.Since) {
			move.Since = pod.CreationTimestamp.Time
		}
		if architecture := pod.Platform.Architecture; architecture != "" && architecture != move.To {
			move.From = architecture
		}
	}
	if t.resumed {
		move = *earlier
	}
	move.By = t.id
	move.Expires = time.Now().Add(claimLife)
	t.move = move
	order.Move = &move
	return nil
}

// amend changes the order, if it is still this run's.
func (t *trip) amend(ctx context.Context, change func(*Order)) error {
	return t.cluster.UpdateOrder(ctx, t.step.Ref, func(order *Order) error {
		if order.Move == nil || order.Move.By != t.id {
			return errOusted
		}
		change(order)
		return nil
	})
}

// amendPatiently waits out an API server that is in trouble.
func (t *trip) amendPatiently(ctx context.Context, change func(*Order)) error {
	return until(ctx, t.opts.Timeout, func() (bool, error) {
		err := t.amend(ctx, change)
		return err == nil || errors.Is(err, errOusted), err
	})
}

// renew keeps the claim until ctx ends, or returns why it could not.
func (t *trip) renew(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(renewEvery):
		}
		err := t.amend(ctx, func(order *Order) { order.Move.Expires = time.Now().Add(claimLife) })
		if errors.Is(err, errOusted) {
			return err
		}
	}
}

// leave ends the steering. A move that has a replacement under way stays marked, so that the next run
// sees to it. A pod that still waits for the target is deleted, so that it can start anywhere.
func (t *trip) leave(ctx context.Context, finished bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	err := t.amendPatiently(ctx, func(order *Order) {
		order.Move.Expires = time.Time{}
		if finished {
			order.Move = nil
		}
	})
	if err != nil || finished || t.opts.To == Home {
		return err
	}
	w, err := t.cluster.Workload(ctx, t.step.Ref)
	stuck := w.podsWhere(func(p Pod) bool { return waitsAwayFrom(p, t.move.From) })
	if err != nil || len(stuck) == 0 {
		return err
	}
	_ = until(ctx, 3*time.Second, func() (bool, error) { // at worst the pod is steered once more
		admitted, err := t.cluster.DryRun(ctx, probePod(w))
		return err == nil && checkSteered(admitted, t.opts.To) != nil, err
	})
	for _, pod := range stuck {
		err = errors.Join(err, t.cluster.Evict(ctx, pod.Pod, true))
	}
	return err
}

// waitsAwayFrom is true for a pod that has no node, and may not go to the architecture.
func waitsAwayFrom(p Pod, architecture string) bool {
	return p.Spec.NodeName == "" && !affinity.Admits(&p.Spec, arch.Platform{OS: "linux", Architecture: architecture})
}
