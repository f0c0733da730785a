package archexp

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/expander"
)

const (
	// maxWait leaves most of the autoscaler's 5 seconds for the request and the other steps.
	maxWait = 2 * time.Second
	// parallel is high so that pods from a silent registry leave room for the others.
	parallel = 1024
)

// decideAll decides once for all pods with the same images. An unreadable pod maps to nil.
func decideAll(ctx context.Context, decider *arch.Decider, options []expander.Option) (map[*expander.Pod]*arch.Decision, []expander.Warning) {
	wait := maxWait
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()

	byPod, byImages := map[*expander.Pod]*arch.Decision{}, map[string]*arch.Decision{}
	var all []*arch.Decision
	var group errgroup.Group
	group.SetLimit(parallel)
	for _, option := range options {
		for _, lazy := range option.Pods {
			if _, seen := byPod[lazy]; seen {
				continue
			}
			pod, err := lazy.Get()
			if err != nil {
				byPod[lazy] = nil
				continue
			}
			key := imageKey(pod)
			if byImages[key] == nil {
				decision := new(arch.Decision)
				byImages[key], all = decision, append(all, decision)
				group.Go(func() error {
					*decision, _ = decider.Decide(ctx, pod) // what is still pending counts as unknown
					return nil
				})
			}
			byPod[lazy] = byImages[key]
		}
	}
	_ = group.Wait()
	for _, decision := range all {
		for _, image := range decision.Images {
			if image.Err != nil {
				return byPod, []expander.Warning{{Err: fmt.Errorf("image %.300q counts as unknown: %w", image.Name, image.Err)}}
			}
		}
	}
	return byPod, nil
}

// imageKey holds all that a decision depends on.
func imageKey(pod *v1.Pod) string {
	parts := append(make([]string, 0, 16), pod.Namespace)
	for _, secret := range pod.Spec.ImagePullSecrets {
		parts = append(parts, secret.Name)
	}
	for _, containers := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			parts = append(parts, "\x01", containers[i].Image, string(containers[i].ImagePullPolicy))
		}
	}
	for i := range pod.Spec.Volumes {
		if image := pod.Spec.Volumes[i].Image; image != nil {
			parts = append(parts, "\x02", image.Reference, string(image.PullPolicy))
		}
	}
	return strings.Join(parts, "\x00")
}
