package move

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// budgetOf covers every pod, and has the status that its controller wrote when it saw so many.
func budgetOf(minAvailable intstr.IntOrString, expected, desired int32) []*policyv1.PodDisruptionBudget {
	return []*policyv1.PodDisruptionBudget{{
		Spec:   policyv1.PodDisruptionBudgetSpec{MinAvailable: &minAvailable, Selector: new(metav1.LabelSelector)},
		Status: policyv1.PodDisruptionBudgetStatus{ExpectedPods: expected, DesiredHealthy: desired},
	}}
}

var patientGoal = intent{To: "arm64", By: "this run", Began: noon, MaxUnavailable: 1, Settle: time.Minute, Timeout: 5 * time.Minute}

func TestABudgetThatIsOnePodShortForAMomentEndsNoMove(t *testing.T) {
	cases := map[string]struct {
		budgets []*policyv1.PodDisruptionBudget
		waited  time.Duration
		want    string
	}{
		"its controller has not seen the replacement": {budgetOf(intstr.FromInt32(1), 1, 1), 0, "evict old"},
		"another workload's pod is being replaced":    {budgetOf(intstr.FromInt32(3), 3, 3), 0, "wait DisruptionBudget"},
		"that was the other workload's only pod":      {budgetOf(intstr.FromInt32(2), 2, 2), 0, "wait DisruptionBudget"},
		"no such pod comes":                           {budgetOf(intstr.FromInt32(2), 2, 2), time.Minute, "save DisruptionBudget"},
		"it wants a share that is all of the pods":    {budgetOf(intstr.FromString("100%"), 2, 2), 0, "save DisruptionBudget"},
		"there are two budgets":                       {slices.Repeat(budgetOf(intstr.FromInt32(1), 3, 1), 2), 0, "save DisruptionBudget"},
	}
	for name, c := range cases {
		replacement := podOn("arm64", "new", 90*time.Second)
		replacement.Status.Conditions[0].LastTransitionTime.Time = noon.Add(-patientGoal.Settle - c.waited)
		s := underWay(podOn(Home, "old", time.Hour), replacement)
		s.Workload.Kind = "StatefulSet"
		s.Workload.Surges = false
		s.Workload.Budgets = c.budgets
		s.Record.Move.Proven = true
		s.Record.Move.Replaced = 1
		s.Record.Move.Leaving = "old"
		s.Record.Move.Stepped = noon.Add(-2 * time.Minute)
		s.Trials = []podTrial{{Of: "old", Admission: steeredTo("arm64"), Room: map[string]roominess{"arm64": roomNow, Home: roomNow}}}
		assert.Equal(t, c.want, summary(nextAction(s, patientGoal)), name)
	}
}

func TestASharedBudgetThatIsShortIsWaitedForAtEveryStep(t *testing.T) {
	old := podOn(Home, "old", time.Hour)
	other := podOn(Home, "other", 2*time.Hour)

	beginning := underWay(old, other)
	beginning.Record.Move = nil
	beginning.Workload.Budgets = budgetOf(intstr.FromInt32(4), 3, 4)
	assert.Equal(t, "wait DisruptionBudget", summary(nextAction(beginning, patientGoal)))
	beginning.Now = noon.Add(time.Hour)
	assert.Equal(t, "leave DisruptionBudget", summary(nextAction(beginning, patientGoal)))

	detached := underWay(other, podOn("arm64", "new", 90*time.Second))
	detached.Record.Move.Proven = true
	detached.Workload.Detached = []Pod{old}
	detached.Workload.Budgets = budgetOf(intstr.FromInt32(5), 4, 5)
	assert.Equal(t, "wait DisruptionBudget", summary(nextAction(detached, patientGoal)))

	quotaIsFull := underWay(old, other)
	quotaIsFull.Record.Move.Leaving = "old"
	quotaIsFull.Workload.Budgets = budgetOf(intstr.FromInt32(3), 3, 3)
	quotaIsFull.Trials = []podTrial{{Of: "old", Admission: Admission{Decision: steeredTo("arm64").Decision, QuotaIsFull: true}}}
	assert.Equal(t, "wait DisruptionBudget", summary(nextAction(quotaIsFull, patientGoal)))
}

func TestAPodThatKeepsLosingItsReadinessDoesNotProlongTheWaitForABudget(t *testing.T) {
	stray := podOn(Home, "stray", time.Minute)
	stray.Status.Conditions[0].LastTransitionTime.Time = noon
	s := underWay(podOn(Home, "old", 2*time.Hour), stray)
	s.Workload.Budgets = budgetOf(intstr.FromInt32(5), 4, 5)
	s.Record.Move.Stepped = noon.Add(-time.Hour)
	assert.Equal(t, "save DisruptionBudget", summary(nextAction(s, patientGoal)))
}
