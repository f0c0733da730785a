package prefetch_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/prefetch"
)

func TestPendingPodsAreResolvedAndASlowSecretHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		private := archtest.Pod("a", "private")
		public := archtest.Pod("b", "public")
		private.Spec.ImagePullSecrets = []v1.LocalObjectReference{{Name: "slow"}}
		public.Spec.Volumes = []v1.Volume{{VolumeSource: v1.VolumeSource{Image: &v1.ImageVolumeSource{Reference: "data"}}}}
		cluster := fake.NewClientset(private, public)

		var mu sync.Mutex
		var asked []string
		decider, err := arch.NewDecider(arch.ResolverFunc(func(_ context.Context, req arch.Request) (arch.Resolution, error) {
			if len(req.PullSecrets) > 0 {
				time.Sleep(5 * time.Second)
			}
			mu.Lock()
			defer mu.Unlock()
			asked = append(asked, req.Image)
			return arch.Resolution{}, arch.ErrPending
		}), arch.DeciderOptions{})
		require.NoError(t, err)
		askedAfter := func(wait time.Duration) []string {
			time.Sleep(wait)
			mu.Lock()
			defer mu.Unlock()
			return slices.Clone(asked)
		}

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() {
			assert.NoError(t, prefetch.New(cluster, decider, prefetch.Options{SchedulerName: "kubemoor"}).Start(ctx))
		}()
		assert.Equal(t, []string{"public", "data"}, askedAfter(time.Second))
		assert.Equal(t, []string{"public", "data", "private"}, askedAfter(5*time.Second))
		selector := cluster.Actions()[0].(clienttesting.ListAction).GetListRestrictions().Fields
		assert.Equal(t, "spec.nodeName=,spec.schedulerName=kubemoor,status.phase=Pending", selector.String())
	})
}
