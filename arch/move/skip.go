package move

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The marks against disruption.
const (
	safeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	doNotDisrupt = "karpenter.sh/do-not-disrupt"
)

// Protected reports whether the pod is marked as not to be disrupted.
func (p Pod) Protected() bool {
	mark, marked := p.Annotations[doNotDisrupt]
	karpenterForbids := marked && mark != "false"
	return karpenterForbids || p.Annotations[safeToEvict] == "false"
}

// HasData reports whether the pod has a volume whose content is lost, or must be carried over, when it moves.
func (p Pod) HasData() bool {
	return slices.ContainsFunc(p.Spec.Volumes, func(v v1.Volume) bool { return !isConfiguration(v) && v.Image == nil })
}

// Replaceable reports whether a controller is known to make an evicted pod again.
func (r Ref) Replaceable() bool {
	return slices.Contains([]string{"Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"}, r.Kind)
}

// whyNotReplaceable is for a workload that is not.
func whyNotReplaceable(kind string) string {
	switch kind {
	case "Pod":
		return "it is a bare pod, which nothing would make again"
	case "Job":
		return "it is a Job, whose work would be lost"
	case "DaemonSet":
		return "it is a DaemonSet, which follows the nodes"
	}
	return "it is not known how a " + kind + " replaces its pods"
}

// whySkipped says why a workload is left alone although it could run on the target, and is empty if it is not.
func (m *Mover) whySkipped(w Workload, s *Snapshot) string {
	switch {
	case !w.Replaceable():
		return whyNotReplaceable(w.Kind)
	case len(w.Pods) == 0:
		return "it has no pods"
	case w.Replicas < 2 && !m.opts.SingleReplicas:
		return "it has a single replica, and would be down meanwhile (--allow-single-replica)"
	case slices.ContainsFunc(w.Pods, Pod.HasData) && !m.opts.Volumes:
		return "its pods have volumes (--allow-volumes)"
	case slices.ContainsFunc(w.Pods, Pod.Protected) && !m.opts.Protected:
		return "its pods are marked as not to be disrupted (--allow-do-not-disrupt)"
	case m.opts.To == Home: // trouble is a reason to go back, not to stay
	case w.RollingOut:
		return "it is rolling out"
	case !w.healthy():
		return "it is unhealthy: not all of its replicas are Ready"
	}
	return budgetObstacle(w.Pods[0], s.Budgets)
}

// budgetObstacle finds the budgets that waiting would not satisfy.
func budgetObstacle(pod Pod, budgets []*policyv1.PodDisruptionBudget) string {
	var covering []*policyv1.PodDisruptionBudget
	for _, budget := range budgets {
		if budget.Namespace != pod.Namespace {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err == nil && selector.Matches(labels.Set(pod.Labels)) {
			covering = append(covering, budget)
		}
	}
	switch len(covering) {
	case 0:
		return ""
	case 1:
		status := covering[0].Status
		if status.ExpectedPods > 0 && status.DesiredHealthy >= status.ExpectedPods {
			return "its disruption budget " + covering[0].Name + " allows no eviction at all"
		}
		return ""
	}
	return "its pods have two disruption budgets, so the API server refuses to evict them"
}
