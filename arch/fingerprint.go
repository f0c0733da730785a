package arch

import (
	"context"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch/internal/start"
)

// Fingerprint is equal for pods that get the same platforms, preferences and tolerations, such
// as most replicas of a workload. It asks no registry, so that a caller can decide once for them all.
func (d *Decider) Fingerprint(ctx context.Context, pod *v1.Pod) string {
	parts := append(make([]string, 0, 16), pod.Namespace)
	for _, secret := range pod.Spec.ImagePullSecrets {
		parts = append(parts, secret.Name)
	}
	for _, containers := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			parts = append(parts, "\x01", containers[i].Image, string(containers[i].ImagePullPolicy))
			if d.verifier != nil {
				parts = append(parts, start.Of(&containers[i]).Key())
			}
		}
	}
	for i := range pod.Spec.Volumes {
		if image := pod.Spec.Volumes[i].Image; image != nil {
			parts = append(parts, "\x02", image.Reference, string(image.PullPolicy))
		}
	}

	rule := d.RuleFor(ctx, pod)
	parts = append(parts, "\x03", rule.Name, string(rule.Mode), rule.Problem)
	if rule.Prefer != nil || rule.Only != nil {
		parts = append(parts, fmt.Sprint(rule.Prefer == nil, rule.Prefer, rule.Only))
	}
	if !rule.Share.Chosen() || d.verifier != nil { // then it matters where else the pod may run
		parts = append(parts, fmt.Sprint(pod.Spec.NodeSelector), pod.Spec.Affinity.String())
	}
	return strings.Join(parts, "\x00")
}
