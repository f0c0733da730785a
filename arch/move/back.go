package move

import (
	"context"
	"errors"
	"fmt"
)

// goBack holds the workload where it came from, and takes its pods off the target.
func (t *trip) goBack(ctx context.Context, fault failure) error {
	hold := &Hold{On: t.move.From, Reason: fmt.Sprintf("%.200s", string(fault)), Images: t.move.Images, Digests: map[string]string{}}
	for _, image := range t.step.Decision.Images {
		hold.Digests[image.Name] = image.Digest
	}
	err := t.amendPatiently(ctx, func(order *Order) {
		if !t.held {
			order.Hold = hold
		}
	})
	if err != nil {
		return err
	}
	w, err := t.cluster.Workload(ctx, t.step.Ref)
	if err != nil {
		return err
	}
	// If the webhook stays down, the taint keeps replacements off the target just as well.
	_ = t.waitForSteering(ctx, w, t.move.From, "")

	for range len(w.Pods) + maxStrays + 1 {
		isBack := false
		err := until(ctx, t.opts.Timeout, func() (done bool, err error) {
			isBack, err = t.takeOneBack(ctx)
			return err == nil, err
		})
		if err != nil || isBack {
			return err
		}
	}
	return fmt.Errorf("replacements keep landing on %s", t.opts.To)
}

var errNotReady = errors.New("not all of its replicas are Ready")

// takeOneBack evicts a pod from the target: at once if it does not serve, and otherwise when all others do.
func (t *trip) takeOneBack(ctx context.Context) (isBack bool, err error) {
	w, err := t.current(ctx)
	if err != nil {
		return false, err
	}
	isThere := func(p Pod) bool { return p.Platform.Architecture == t.opts.To || waitsAwayFrom(p, t.move.From) }
	there := t.inEvictionOrder(w.podsWhere(isThere))
	if len(there) == 0 && w.healthy() {
		return true, nil
	}
	nextIsDown := len(there) > 0 && !there[0].Ready()
	if !nextIsDown && !w.healthy() {
		return false, errNotReady
	}
	if err := t.cluster.Evict(ctx, there[0].Pod, true); err != nil {
		return false, err
	}
	t.evicted[there[0].UID] = true
	return false, nil
}
