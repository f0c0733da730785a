package embedding

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/consumer"
	"github.com/kubemoor/kubemoor/consumer/consumertest"
	"github.com/kubemoor/kubemoor/nanny/nannytest"
)

// autoscale is the code under test: every minute, it aims at 100m a replica.
func autoscale(ctx context.Context, cluster *consumertest.Cluster, name string) {
	for ticks := time.Tick(time.Minute); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		var used int64
		for _, use := range cluster.Usage(name) {
			used += use.Millicores
		}
		cluster.Scale(name, max(1, int((used+99)/100)))
	}
}

// The minutes here are fake, and the test takes milliseconds.
func TestAnAutoscalerWithTheFakes(t *testing.T) {
	consumertest.Run(t, func(t *testing.T, cluster *consumertest.Cluster, c *consumer.Consumer) {
		ctx, start := t.Context(), time.Now()
		cluster.AddNode("worker", consumer.Amount{Millicores: 4000})
		web, err := c.Create(ctx, consumer.Spec{Name: "web", Kind: consumer.Deployment})
		require.NoError(t, err)
		go autoscale(ctx, cluster, "web")

		require.NoError(t, web.ConsumeCPU(ctx, consumer.LoadFor(5, 200, 50)))
		require.NoError(t, web.WaitForReplicas(ctx, 5))
		require.NoError(t, web.WaitForUse(ctx, v1.ResourceCPU, 90, 0))
		require.NoError(t, web.Stop(ctx))
		require.NoError(t, web.WaitForReplicas(ctx, 1))
		assert.GreaterOrEqual(t, time.Since(start), 2*time.Minute)
	})
}

func TestAnEstimatorWithItsContractSuite(t *testing.T) {
	nannytest.TestResourceEstimator(t, twoSizes{})
}
