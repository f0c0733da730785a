package archtest

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch"
)

// Policy is an [arch.Policy] that answers from tables. Set its fields before use.
type Policy struct {
	// Rules are by namespace.
	Rules map[string]arch.Rule
	// Images are by the name that pods spell. One with no platforms suits every node.
	Images map[string][]arch.Platform
}

// RuleFor implements [arch.Policy].
func (p Policy) RuleFor(_ context.Context, pod *v1.Pod) arch.Rule { return p.Rules[pod.Namespace] }

// PlatformsOf implements [arch.Policy].
func (p Policy) PlatformsOf(image string) (platforms []arch.Platform, known bool) {
	platforms, known = p.Images[image]
	return platforms, known
}
