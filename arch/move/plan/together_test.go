package plan_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch/move"
	"github.com/kubemoor/kubemoor/arch/move/plan"
	"github.com/kubemoor/kubemoor/expander"
)

// spillingCluster has small workloads that move, and one large pod that only one amd64 node takes. Its rollout has
// room by itself. When all restart at once, the small pods that find arm64 full take that room.
func spillingCluster() *cluster {
	c := newCluster(20)
	c.label(v1.LabelTopologyZone, "z0")
	c.snapshot.Nodes[0].Labels["licensed"] = "true"
	c.addDeployment("legacy", 1, "3", appsv1.RollingUpdateDeployment{}, func(p *v1.Pod) {
		p.Spec.Containers[0].Image = "amd"
		p.Spec.NodeSelector = map[string]string{"licensed": "true"}
	})
	for i := range 9 {
		c.addDeployment(fmt.Sprint("app", i), 2, "1", appsv1.RollingUpdateDeployment{}, nil)
	}
	return c
}

func TestASmallClusterCanRestartAllOfItsWorkloadsAtOnce(t *testing.T) {
	source, types, err := readPrices(t, priceList)
	require.NoError(t, err)
	status := survey(t, spillingCluster().snapshot, move.SurveyOptions{})
	failed, err := plan.FailedRehearsals(t.Context(), status, source, plan.Options{Types: types}, 100)
	require.NoError(t, err)
	assert.LessOrEqual(t, failed, 2)
}

func TestWhatFailsOnlyAmongOtherRolloutsIsNoObstacle(t *testing.T) {
	source, types, err := readPrices(t, priceList)
	require.NoError(t, err)
	amd64IsSoldOut := expander.PriceFunc(func(ctx context.Context, option expander.Option) (expander.Price, error) {
		price, err := source.Price(ctx, option)
		price.Unavailable = option.Node.Labels[v1.LabelArchStable] == "amd64"
		return price, err
	})
	c := spillingCluster()
	p, err := plan.Make(t.Context(), survey(t, c.snapshot, move.SurveyOptions{}), amd64IsSoldOut, plan.Options{Types: types})
	require.NoError(t, err)
	assert.Positive(t, p.Saving)
	assert.NotContains(t, fmt.Sprint(p.Warnings), "Pending")
}
