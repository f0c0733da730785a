package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/internal/testing/e2e/standin"
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
)

// The budget's controller is stopped just when the StatefulSet lacks a pod, so its status stays one pod short.
func TestAMoveOutwaitsALateBudget(t *testing.T) {
	tc.Binary(t, "archmove")
	p := newPlacement(t)
	p.AddNodes(t, pricedNode("amd64-0", "amd64", "m7i"), pricedNode("amd64-1", "amd64", "m7i"))
	p.StartScheduler(t, p.Kubeconfig, nil)
	p.StartControllers(t, []string{"deployment", "replicaset", "serviceaccount"})
	statefulSets := p.StartControllers(t, []string{"statefulset"})
	budgets := p.StartControllers(t, []string{"disruption"})
	f := fleet{p, standin.StartRunner(t, p.Client)}
	status := func() policyv1.PodDisruptionBudgetStatus {
		budget, err := f.Client.PolicyV1().PodDisruptionBudgets("default").Get(t.Context(), "web", metav1.GetOptions{})
		require.NoError(t, err)
		return budget.Status
	}
	f.Kubectl(t, guardedApp("StatefulSet", "web", f.multi, 3, ""), "create", "-f", "-")
	tc.Poll(t, func() bool { return status().DisruptionsAllowed == 1 })
	f.installWebhook(t).start(t)
	f.AddNodes(t, pricedNode("arm64-0", "arm64", "m7g"), pricedNode("arm64-1", "arm64", "m7g"))

	statefulSets.Kill()
	mover := tc.Run(t, tc.Binary(t, "archmove"), f.flags("move", "--yes", "--settle=200ms", "web")...)
	tc.Poll(t, func() bool { return status().ExpectedPods == 2 })
	budgets.Kill()
	p.StartControllers(t, []string{"statefulset"})
	mover.WaitForLog(t, "a replacement works")
	tc.Poll(t, func() bool {
		next := f.Kubectl(t, "", "get", "move/statefulset-web", "-o=jsonpath={.spec.move.leaving}")
		return next != "" || !mover.Running()
	})

	p.StartControllers(t, []string{"disruption"})
	tc.Poll(t, func() bool { return !mover.Running() })
	assert.Contains(t, mover.Log(), "Done: 1. Went back: 0. Stopped: 0.")
	assert.Equal(t, map[string]int{"arm64": 3}, f.status(t)["web"].Pods)
}
