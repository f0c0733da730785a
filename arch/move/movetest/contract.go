package movetest

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/move"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
)

// ClusterContract checks a cluster that has kubemoor's webhook, and two Deployments of two Ready
// replicas on amd64. The first has no disruption budget, and the second one that allows no eviction.
func ClusterContract(t *testing.T, cluster move.Cluster, free, guarded move.Ref) {
	ctx := t.Context()
	workload := func(t require.TestingT, ref move.Ref) move.Workload {
		w, err := cluster.Workload(ctx, ref)
		require.NoError(t, err)
		require.Len(t, w.Pods, 2)
		return w
	}
	t.Run("a snapshot has the workloads of a namespace", func(t *testing.T) {
		for namespace, want := range map[string]bool{"": true, free.Namespace: true, "no-such-namespace": false} {
			snapshot, err := cluster.Snapshot(ctx, namespace)
			require.NoError(t, err)
			assert.NotEmpty(t, snapshot.NodesOf("amd64"))
			assert.Equal(t, want, slices.ContainsFunc(snapshot.Workloads(), func(w move.Workload) bool { return w.Ref == free && len(w.Pods) == 2 }))
		}
	})
	t.Run("a workload has its pods and their platforms, or is gone", func(t *testing.T) {
		assert.Equal(t, "linux/amd64", workload(t, free).Pods[0].Platform.String())
		_, err := cluster.Workload(ctx, move.Ref{Namespace: free.Namespace, Kind: "Deployment", Name: "no-such-workload"})
		assert.ErrorIs(t, err, move.ErrGone)
	})
	t.Run("a budget protects a Ready pod even from force", func(t *testing.T) {
		assert.ErrorIs(t, cluster.Evict(ctx, workload(t, guarded).Pods[0].Pod, true), move.ErrBudget)
	})
	t.Run("an order is stored whole, reaches the webhook, and can be removed", func(t *testing.T) {
		hold := &move.Hold{On: "amd64", Reason: "the contract"}
		refused := errors.New("refused")
		set := func(hold *move.Hold, result error) error {
			return cluster.UpdateOrder(ctx, free, func(order *move.Order) error {
				order.Hold = hold
				return result
			})
		}
		orders := func() map[move.Ref]move.Order {
			snapshot, err := cluster.Snapshot(ctx, "")
			require.NoError(t, err)
			return snapshot.Orders
		}
		require.NoError(t, set(hold, nil))
		require.ErrorIs(t, set(nil, refused), refused)
		assert.Equal(t, hold, orders()[free].Hold)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			admitted, err := cluster.DryRun(ctx, workload(c, free).NextPod())
			require.NoError(c, err)
			assert.False(c, affinity.Admits(&admitted.Spec, arch.Platform{OS: "linux", Architecture: "arm64"}))
		}, time.Minute, 10*time.Millisecond)
		require.NoError(t, set(nil, nil))
		assert.NotContains(t, orders(), free)
	})
	t.Run("an eviction hits one pod, once", func(t *testing.T) {
		pods := workload(t, free).Pods
		successor := pods[1].DeepCopy()
		successor.UID = "another"
		require.NoError(t, errors.Join(cluster.Evict(ctx, pods[0].Pod, false), cluster.Evict(ctx, pods[0].Pod, false), cluster.Evict(ctx, successor, false)))
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			now := workload(c, free).Pods
			assert.NotContains(c, []types.UID{now[0].UID, now[1].UID}, pods[0].UID)
			assert.Contains(c, []types.UID{now[0].UID, now[1].UID}, pods[1].UID)
		}, time.Minute, 10*time.Millisecond)
	})
}
