package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/mock/gomock"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/consumer"
	"github.com/kubemoor/kubemoor/consumer/consumermock"
	"github.com/kubemoor/kubemoor/consumer/consumertest"
)

type fake = consumertest.Cluster

var nodeSize = consumer.Amount{Millicores: 4000, Bytes: 8 << 30}

func cpus(cluster *fake) (each []int64, total int64) {
	for _, use := range cluster.Usage("web") {
		each = append(each, use.Millicores)
		total += use.Millicores
	}
	return each, total
}

// withWeb runs the test for each way to spread a load, on two replicas that use 600m.
func withWeb(t *testing.T, test func(*testing.T, *fake, *consumer.Workload)) {
	for name, spread := range map[string]consumer.Spread{"equal": consumer.EqualShares, "service": consumer.ThroughService} {
		t.Run(name, func(t *testing.T) {
			consumertest.Run(t, func(t *testing.T, cluster *fake, c *consumer.Consumer) {
				cluster.AddNode("a", nodeSize)
				w, err := c.Create(t.Context(), consumer.Spec{Name: "web", Kind: consumer.Deployment, Replicas: 2, Spread: spread, Resources: v1.ResourceRequirements{
					Requests: consumer.Amount{Millicores: 200}.ResourceList(), Limits: consumer.Amount{Bytes: 256 << 20}.ResourceList(),
				}})
				require.NoError(t, err)
				require.NoError(t, w.ConsumeCPU(t.Context(), 600))
				test(t, cluster, w)
			})
		})
	}
}

// steady looks at the total ten times a second.
func steady(t *testing.T, cluster *fake, span time.Duration, want int64) {
	t.Helper()
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		synctest.Wait()
		each, total := cpus(cluster)
		require.Equal(t, want, total, each)
	}
}

func TestALoadHoldsAndFollowsTheReplicas(t *testing.T) {
	withWeb(t, func(t *testing.T, cluster *fake, w *consumer.Workload) {
		steady(t, cluster, 2*time.Minute, 600)
		cluster.Scale("web", 3)
		steady(t, cluster, time.Minute, 600)
		if strings.HasSuffix(t.Name(), "equal") { // the Service's spread has a test of its own
			require.NoError(t, w.WaitForUse(t.Context(), v1.ResourceCPU, 200, 0))
		}
		for _, total := range []int64{7, 100_001, 90} {
			require.NoError(t, w.ConsumeCPU(t.Context(), total))
			steady(t, cluster, time.Minute, total)
		}
		cluster.Scale("web", 1)
		time.Sleep(time.Second)
		steady(t, cluster, time.Minute, 90)
		cluster.Restart("web-00001")
		time.Sleep(time.Second)
		steady(t, cluster, time.Minute, 90)
		require.NoError(t, w.Stop(t.Context()))
		steady(t, cluster, time.Minute, 0)
	})
}

// With n requests on r replicas, a replica's share has a standard deviation of √((r−1)/n) of the mean.
func TestAServiceSpreadsByChance(t *testing.T) {
	const replicas, seeds = 3, 200
	for total, want := range map[int64]float64{600: 0.26, 6400: 0.18} {
		var squares float64
		for seed := range uint64(seeds) {
			consumertest.Run(t, func(t *testing.T, cluster *fake, c *consumer.Consumer) {
				cluster.Seed = seed
				cluster.AddNode("a", nodeSize)
				w, err := c.Create(t.Context(), consumer.Spec{Name: "web", Kind: consumer.Deployment, Replicas: replicas, Spread: consumer.ThroughService})
				require.NoError(t, err)
				require.NoError(t, w.ConsumeCPU(t.Context(), total))
				each, sum := cpus(cluster)
				require.Len(t, each, replicas)
				require.Equal(t, total, sum, "the total is exact")
				for _, share := range each {
					off := float64(share*replicas)/float64(total) - 1
					squares += off * off
				}
			})
		}
		assert.InDelta(t, want, math.Sqrt(squares/(replicas*seeds)), 0.025, "%dm", total)
	}
}

func TestAClosedWorkloadIsReleased(t *testing.T) {
	consumertest.Run(t, func(t *testing.T, _ *fake, c *consumer.Consumer) {
		w, err := c.Create(t.Context(), consumer.Spec{Name: "x"})
		require.NoError(t, err)
		reference := weak.Make(w)
		require.NoError(t, w.Close(t.Context()))
		synctest.Wait()
		runtime.GC()
		assert.Nil(t, reference.Value())
	})
}

func TestAPodThatCannotBeReachedCostsNoLoad(t *testing.T) {
	withWeb(t, func(t *testing.T, cluster *fake, _ *consumer.Workload) {
		cluster.Scale("web", 3)
		cluster.SetUnreachable("web-00003", true)
		steady(t, cluster, 2*time.Minute, 600)
	})
}

func TestALoadRunsOutWithoutItsTestAndComesBack(t *testing.T) {
	withWeb(t, func(t *testing.T, cluster *fake, _ *consumer.Workload) {
		cluster.Fail(errors.New("cut off"))
		steady(t, cluster, 15*time.Second, 600)
		time.Sleep(16 * time.Second)
		steady(t, cluster, time.Minute, 0)
		cluster.Fail(nil)
		time.Sleep(time.Second)
		steady(t, cluster, time.Minute, 600)
	})
}

func TestBadLoadsChangeNothing(t *testing.T) {
	withWeb(t, func(t *testing.T, cluster *fake, w *consumer.Workload) {
		ctx := t.Context()
		require.NoError(t, w.ConsumeMemory(ctx, 128<<20))
		require.ErrorIs(t, w.ConsumeMemory(ctx, 1<<30), consumer.ErrRefused)
		require.ErrorIs(t, w.ConsumePercentOfRequest(ctx, v1.ResourceMemory, 50), consumer.ErrNoRequest)
		require.ErrorContains(t, w.ConsumePercentOfRequest(ctx, v1.ResourceCPU, math.NaN()), "not a percentage")
		require.ErrorContains(t, w.ConsumePercentOfRequest(ctx, "gpu", 1), "neither cpu nor memory")
		require.ErrorContains(t, w.ConsumeCPU(ctx, -1), "not an amount")
		steady(t, cluster, time.Minute, 600)
		usage := cluster.Usage("web")
		assert.EqualValues(t, 128<<20, usage[0].Bytes+usage[1].Bytes)
		require.NoError(t, w.ConsumePercentOfRequest(ctx, v1.ResourceCPU, 50))
		steady(t, cluster, time.Second, 200)
	})
}

func TestWaitsSayWhatTheyLastSaw(t *testing.T) {
	withWeb(t, func(t *testing.T, cluster *fake, w *consumer.Workload) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		cluster.Scale("web", 21)
		err := w.WaitForReplicas(ctx, 21)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "20 of 21 pods are ready; web-00021 is not ready: no node has room")
		cluster.Scale("web", 1)
		assert.ErrorContains(t, w.WaitForUse(t.Context(), v1.ResourceCPU, 100, 5), "web-00001 uses 600m CPU")
		assert.ErrorContains(t, w.WaitForLimitAbove(t.Context(), v1.ResourceMemory, 256<<20), "memory=256Mi")
		cluster.Resize("web", v1.ResourceRequirements{Limits: consumer.Amount{Bytes: 257 << 20}.ResourceList()})
		assert.NoError(t, w.WaitForLimitAbove(t.Context(), v1.ResourceMemory, 256<<20))
	})
}

func TestStaticLoadsAndClosing(t *testing.T) {
	consumertest.Run(t, func(t *testing.T, cluster *fake, c *consumer.Consumer) {
		ctx := t.Context()
		cluster.AddNode("a", nodeSize)
		w, err := c.ConsumePercentOfNode(ctx, "a", v1.ResourceMemory, 25)
		require.NoError(t, err)
		assert.Equal(t, []consumer.Amount{{Bytes: 2 << 30}}, cluster.Usage(w.Name()))
		_, err = c.ConsumePercentOfNode(ctx, "b", v1.ResourceCPU, 25)
		require.ErrorContains(t, err, `no ready node is named "b"`)
		_, err = c.Reserve(ctx, "hold", 2, consumer.Amount{Millicores: 3000}.ResourceList())
		require.NoError(t, err)
		assert.Equal(t, 1, cluster.Pending())
		require.ErrorContains(t, c.WaitForNodes(ctx, 2, 3), "last seen: 1 nodes")

		ended, cancel := context.WithCancel(ctx)
		cancel()
		require.NoError(t, c.Close(ended))
		assert.Empty(t, cluster.Usage(w.Name()))
		require.ErrorIs(t, w.ConsumeCPU(ctx, 1), consumer.ErrClosed)
		_, err = c.Reserve(ctx, "late", 1, consumer.Amount{Millicores: 9000}.ResourceList())
		require.ErrorIs(t, err, consumer.ErrClosed)
		assert.Zero(t, cluster.Pending())
	})
}

func TestCloseTriesAgainAndDeletesOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mocks := gomock.NewController(t)
		cluster := consumermock.NewMockCluster(mocks)
		anything := gomock.Any()
		gomock.InOrder(
			cluster.EXPECT().Create(anything, anything), cluster.EXPECT().Delete(anything, anything).Return(errors.New("busy")),
			cluster.EXPECT().Delete(anything, anything), cluster.EXPECT().Pods(anything, "x"),
		)
		c, err := consumer.New(cluster, consumermock.NewMockAgents(mocks), consumer.Options{})
		require.NoError(t, err)
		w, err := c.Create(t.Context(), consumer.Spec{Name: "x"})
		require.NoError(t, err)
		require.NoError(t, errors.Join(w.Close(t.Context()), c.Close(t.Context())))
	})
}

func TestTheFakeKeepsTheContract(t *testing.T) {
	consumertest.Run(t, func(t *testing.T, cluster *fake, _ *consumer.Consumer) {
		cluster.AddNode("a", nodeSize)
		cluster.AddNode("b", nodeSize)
		consumertest.TestCluster(t, cluster)
		consumertest.TestAgents(t, cluster, cluster)
	})
}

func TestLoadForIsInTheMiddleOfTheBand(t *testing.T) {
	for replicas := 1; replicas < 50; replicas++ {
		assert.InDelta(t, float64(replicas)-0.5, float64(consumer.LoadFor(replicas, 500, 20))/100, 0.01, fmt.Sprint(replicas))
	}
}
