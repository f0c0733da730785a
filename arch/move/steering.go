package move

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
)

// probeAnnotation, with the value NAMESPACE/ARCHITECTURE, asks a webhook that follows the
// orders in that namespace to steer a pod as if there were one. It is for dry runs.
const probeAnnotation = "kubemoor/steer-probe"

// Steering is an [arch.Policy] that adds the orders of moves to another.
type Steering struct {
	// Policy may be nil.
	Policy arch.Policy
	// Namespace is where the orders are.
	Namespace string
	// Orders gives the present ones from memory, and false while they are not known yet.
	// A nil map means that they cannot be read, and are not followed.
	Orders func() (orders map[Ref]Order, known bool)
}

// PlatformsOf implements [arch.Policy].
func (s Steering) PlatformsOf(image string) (platforms []arch.Platform, known bool) {
	if s.Policy == nil {
		return nil, false
	}
	return s.Policy.PlatformsOf(image)
}

// RuleFor implements [arch.Policy]. An order only ever narrows the rule, and never to nothing.
func (s Steering) RuleFor(ctx context.Context, pod *v1.Pod) arch.Rule {
	var rule arch.Rule
	if s.Policy != nil {
		rule = s.Policy.RuleFor(ctx, pod)
	}
	orders, known := s.Orders()
	if !known {
		return rule.Doubt("it is not known yet which workloads are held, so nothing is preferred or tolerated")
	}
	order := orders[RefOf(pod)]
	isMoving := order.Move != nil && time.Now().Before(order.Move.Expires) && order.Move.Images.match(&pod.Spec)
	probed, isProbe := strings.CutPrefix(pod.Annotations[probeAnnotation], s.Namespace+"/")
	switch {
	case isProbe && orders != nil:
		return narrow(rule, pod, probed, "archmove")
	case order.Hold != nil && order.Hold.Images.match(&pod.Spec):
		rule = narrow(rule, pod, order.Hold.On, "archmove's hold")
		if isMoving && order.Move.To == order.Hold.On {
			rule.AvoidNode = order.Move.AvoidNode
		}
	case isMoving:
		rule = narrow(rule, pod, order.Move.To, "archmove")
		rule.AvoidNode = order.Move.AvoidNode
	}
	return rule
}

func narrow(rule arch.Rule, pod *v1.Pod, architecture, by string) arch.Rule {
	p := arch.Platform{OS: "linux", Architecture: architecture}
	if p.Check() != nil || !affinity.Admits(&pod.Spec, p) || policyObstacle(rule.Narrow(pod.Annotations, "the pod"), architecture) != "" {
		return rule
	}
	rule.Only = append(slices.Clip(rule.Only), arch.Only{Architectures: []string{architecture}, By: by})
	return rule
}

// policyObstacle says why a rule keeps some of its pods off an architecture, and is empty if it does not.
func policyObstacle(rule arch.Rule, architecture string) string {
	for _, only := range rule.Only {
		if !slices.Contains(only.Architectures, architecture) {
			return only.String()
		}
	}
	switch {
	case !rule.Acts():
		return fmt.Sprintf("%s has the mode %s", rule.Name, rule.Mode)
	case architecture == Home: // which needs no toleration
		return ""
	case rule.Problem != "":
		return rule.Problem
	case rule.Mode == arch.ModeProtect:
		return rule.Name + " has the mode protect"
	case rule.Share != nil && rule.Share.Percent < 100:
		return fmt.Sprintf("%s is for %g%% of its pods", rule.Name, rule.Share.Percent)
	}
	return ""
}
