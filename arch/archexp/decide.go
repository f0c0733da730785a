package archexp

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/expander"
)

const (
	// maxWait leaves most of the autoscaler's 5 seconds for the request and the other steps.
	maxWait = 2 * time.Second
	// parallel is high so that pods from a silent registry leave room for the others.
	parallel = 1024
)

// decideAll decides once for all pods with the same images and rule. An unreadable pod maps to nil.
func decideAll(ctx context.Context, decider *arch.Decider, options []expander.Option) (map[*expander.Pod]*arch.Decision, []expander.Warning) {
	wait := maxWait
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()

	byPod := map[*expander.Pod]*arch.Decision{}
	byImages := map[string]*arch.Decision{}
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
			key := decider.Fingerprint(ctx, pod)
			if byImages[key] == nil {
				decision := new(arch.Decision)
				byImages[key] = decision
				all = append(all, decision)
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
