package move

import (
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// budgetPatience is ample for a pod to be made again, and for a budget's controller to count it.
const budgetPatience = 30 * time.Second

// WhyStuck says why neither a move nor a drain should replace the pod, whatever they are allowed. It is empty if one may.
func (w Workload) WhyStuck(pod Pod) string {
	if w.wouldBeUpgraded(pod) {
		return "it updates OnDelete, and its pods would come back at another revision"
	}
	return w.budgetObjection(pod, w.canStartFirst(pod)).message
}

// BlocksDrain reports whether a disruption budget refuses the pod's eviction for as long as no other pod has started.
func (w Workload) BlocksDrain(pod Pod) bool {
	return w.budgetObjection(pod, false).exists()
}

// IsDownWhileMoved is true for a single replica whose replacement cannot start first.
func (w Workload) IsDownWhileMoved() bool {
	return w.Replaceable() && w.Replicas < 2 && len(w.Pods) > 0 && !w.canStartFirst(w.Pods[0])
}

// budgetObjection finds the budgets that would refuse an eviction even if all of their pods were Ready.
// A replacement that starts first gives a budget one pod more.
func (w Workload) budgetObjection(pod Pod, startsFirst bool) objection {
	covering := filter(w.Budgets, func(b *policyv1.PodDisruptionBudget) bool { return isUnder(b, pod) })
	if len(covering) == 0 {
		return objection{}
	}
	if len(covering) > 1 {
		return objection{Budget, "its pods have two disruption budgets, so the API server refuses to evict them"}
	}
	budget := covering[0]
	expected := int(budget.Status.ExpectedPods)
	if expected == 0 { // its controller has not got to it yet
		return objection{}
	}
	if countsPods(budget) { // its status may still lack a replacement that is here
		expected = max(expected, w.podsUnder(budget))
	}
	spare := expected - int(budget.Status.DesiredHealthy)
	if startsFirst {
		spare++
	}
	if spare <= 0 {
		return objection{Budget, "its disruption budget " + budget.Name + " allows no eviction at all"}
	}
	return objection{}
}

// mayOutwait is true for the objection of a budget that counts pods. It may lack one of another workload that is being replaced.
func (w Workload) mayOutwait(why objection) bool {
	covering := filter(w.Budgets, func(b *policyv1.PodDisruptionBudget) bool { return w.podsUnder(b) > 0 })
	return why.reason == Budget && len(covering) == 1 && countsPods(covering[0])
}

// endUnlessItPasses first waits for a budget that may pass. That wait begins when the last replacement has
// settled, or should have: one that keeps losing its readiness does not prolong it.
func (j journey) endUnlessItPasses(why objection) workloadAction {
	settling := j.w.MinReady + j.goal.Settle
	began := j.m.Stepped
	for _, pod := range filter(j.w.Pods, j.isReplacement) {
		began = latest(began, pod.readySince().Add(settling))
	}
	if j.w.mayOutwait(why) && j.since(began) < budgetPatience {
		return j.waitUpTo(2*j.goal.Timeout+settling+budgetPatience, why)
	}
	return j.end(why)
}

// countsPods is true for a budget whose minAvailable is a number. Its expectedPods is then the pods that
// its controller last saw, so it dips while one is replaced. That of any other budget is the replicas that are wanted.
func countsPods(budget *policyv1.PodDisruptionBudget) bool {
	return budget.Spec.MinAvailable != nil && budget.Spec.MinAvailable.Type == intstr.Int
}

func isUnder(budget *policyv1.PodDisruptionBudget, pod Pod) bool {
	return budget.Namespace == pod.Namespace && selects(budget.Spec.Selector, pod.Labels)
}

func (w Workload) podsUnder(budget *policyv1.PodDisruptionBudget) int {
	return len(filter(w.Pods, func(p Pod) bool { return isUnder(budget, p) }))
}
