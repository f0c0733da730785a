package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/internal/record"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
)

// poll is the pause between two looks at the cluster.
const poll = 250 * time.Millisecond

// errLate ends a wait that has run out of time.
var errLate = errors.New("timed out")

// until calls check until that is done, or its error is final. After the limit it returns the last trouble.
// The pause grows, so that a long wait does not load the API server.
func until(ctx context.Context, limit time.Duration, check func() (done bool, err error)) error {
	began := time.Now()
	for {
		done, err := check()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case done:
			return err
		case time.Since(began) >= limit:
			return cmp.Or(err, errLate)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(poll+time.Since(began)/20, 2*time.Second)):
		}
	}
}

// probePod is a replacement as the controller would send it.
func probePod(w Workload) *v1.Pod {
	bare := w
	bare.Pods = nil // admission adds the sidecars itself
	pod := bare.NextPod()
	// A StatefulSet's controller adds a volume for each of its claims.
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, mount := range c.VolumeMounts {
			if !slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Name == mount.Name }) {
				pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: mount.Name, VolumeSource: v1.VolumeSource{EmptyDir: new(v1.EmptyDirVolumeSource)}})
			}
		}
	}
	return pod
}

// errGated is a dry run whose images the webhook is still looking up.
var errGated = errors.New("the webhook has not resolved its images yet")

// checkSteered says why a pod, as admitted, is not held to the architecture by an order.
func checkSteered(pod *v1.Pod, architecture string) error {
	r, reviewed := record.Of(pod)
	isOrdered := func(only string) bool {
		return strings.HasPrefix(only, "archmove") && strings.HasSuffix(only, " "+architecture)
	}
	switch {
	case !reviewed:
		return errors.New("no webhook reviewed its pod: it is missing, down or under --dry-run, or it leaves this pod alone")
	case !slices.ContainsFunc(r.Only, isOrdered):
		return errors.New("the webhook followed no order for its pod: check its policy, its version, and --webhook-namespace")
	case slices.Contains(pod.Spec.SchedulingGates, v1.PodSchedulingGate{Name: record.Gate}):
		return errGated
	case architecture != Home && len(r.Unknown) > 0:
		return fmt.Errorf("the webhook cannot resolve %s", r.Unknown[0])
	case !affinity.Admits(&pod.Spec, arch.Platform{OS: "linux", Architecture: architecture}):
		return fmt.Errorf("the webhook finds that its pod cannot run on %s: %s", architecture, r.Warning.Message)
	case r.Verifying && architecture != Home:
		return errGated
	}
	return nil
}

// probeAhead shows what the webhook would do under an order, without leaving one.
func (m *Mover) probeAhead(ctx context.Context, ref Ref, namespace string) (*v1.Pod, error) {
	w, err := m.cluster.Workload(ctx, ref)
	if err != nil {
		return nil, err
	}
	pod := probePod(w)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, probeAnnotation, namespace+"/"+m.opts.To)
	var admitted *v1.Pod
	err = until(ctx, m.opts.Timeout, func() (bool, error) {
		admitted, err = m.cluster.DryRun(ctx, pod)
		if err == nil {
			err = checkSteered(admitted, m.opts.To)
		}
		return !errors.Is(err, errGated), err
	})
	return admitted, err
}

// waitForSteering returns once the webhook follows the workload's present order.
func (m *Mover) waitForSteering(ctx context.Context, w Workload, architecture, avoidNode string) error {
	return until(ctx, m.opts.Timeout, func() (bool, error) {
		admitted, err := m.cluster.DryRun(ctx, probePod(w))
		if err == nil {
			err = checkSteered(admitted, architecture)
		}
		if err == nil && avoidNode != "" && !affinity.Avoids(&admitted.Spec, avoidNode) {
			err = errors.New("the webhook has not seen the latest order")
		}
		return err == nil, err
	})
}
