package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
)

func statusesOf(p Pod) []v1.ContainerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

// crashOf says how a pod has failed, and is empty if it has not.
func crashOf(p Pod) string {
	for _, status := range statusesOf(p) {
		ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		switch {
		case ended != nil && (ended.ExitCode != 0 || status.RestartCount > 0):
			return fmt.Sprintf("its container %s exited with %d", status.Name, ended.ExitCode)
		case status.RestartCount > 0, status.State.Waiting != nil && status.State.Waiting.Reason == "CrashLoopBackOff":
			return fmt.Sprintf("its container %s restarted", status.Name)
		}
	}
	if p.Status.Phase == v1.PodFailed {
		return cmp.Or(p.Status.Reason, "it failed")
	}
	return ""
}

// await waits until the workload has all of its replicas Ready again and, with settle, until they have been for a while.
func (t *trip) await(ctx context.Context, settle bool) (w Workload, err error) {
	began := time.Now()
	var readySince time.Time
	err = until(ctx, t.opts.Timeout+2*t.opts.Settle, func() (bool, error) {
		w, err = t.current(ctx)
		if err != nil {
			return errors.Is(err, ErrGone), err
		}
		if !t.move.Images.match(&w.Template.Spec) {
			t.underWay = false
			return true, errors.New("its images have changed")
		}
		if err := t.findCrash(w); err != nil {
			return true, err
		}
		if err := t.findUnready(w); err != nil {
			readySince = time.Time{}
			return time.Since(began) > t.opts.Timeout, err
		}
		if readySince.IsZero() {
			readySince = time.Now()
		}
		return !settle || time.Since(readySince) >= t.opts.Settle, nil
	})
	if err == nil {
		t.underWay = false
	}
	return w, err
}

func (t *trip) findCrash(w Workload) error {
	for _, pod := range slices.Concat(w.Pods, w.Failed) {
		isReplacement := !t.old[pod.UID] && pod.Platform.Architecture == t.opts.To && pod.DeletionTimestamp == nil
		if !isReplacement {
			continue
		}
		if crash := crashOf(pod); crash != "" {
			return failure(fmt.Sprintf("pod %s crashed on %s: %s", pod.Name, t.opts.To, crash))
		}
	}
	return nil
}

// findUnready gives a failure for a replacement that is on the target or waits for it. Any other pod is not the target's fault.
func (t *trip) findUnready(w Workload) error {
	for _, pod := range w.Pods {
		if !pod.Ready() && !t.old[pod.UID] && !t.isAway(pod) {
			return failure(fmt.Sprintf("pod %s was not Ready on %s within %v", pod.Name, t.opts.To, t.opts.Timeout))
		}
	}
	// On the way back, the pods that are still to go may be the very ones that do not work.
	isWholeOnTheWayBack := t.opts.To == Home && len(w.Pods) >= w.Replicas
	if w.healthy() || isWholeOnTheWayBack {
		return nil
	}
	return errNotReady
}
