package e2e

import (
	"context"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/registry"
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
	"github.com/kubemoor/kubemoor/internal/testing/samples"
	"github.com/kubemoor/kubemoor/schedext"
	"github.com/kubemoor/kubemoor/schedext/kube"
	"github.com/kubemoor/kubemoor/schedext/schedexttest"
)

// background runs a Start method until the test ends.
func background(t testing.TB, start func(context.Context) error) {
	done := make(chan error)
	go func() { done <- start(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-done) })
}

func TestRegistryClientAgainstDockerRegistry(t *testing.T) {
	for name, login := range map[string]arch.Credential{"open": {}, "password": {Username: "ci", Password: "s3cret"}} {
		t.Run(name, func(t *testing.T) {
			reg := tc.StartRegistry(t, login.Username, login.Password)
			client, err := registry.New(registry.Options{Insecure: []string{reg.Host}})
			require.NoError(t, err)
			archtest.TestResolver(t, archtest.ResolverHarness{
				Resolver: client, Host: reg.Host, Credential: login,
				Push: func(name string, platforms ...string) (string, error) {
					return reg.Push(t.Context(), name, platforms...)
				},
			})
		})
	}
}

func TestSchedextAdapters(t *testing.T) {
	c := tc.Start(t)
	nodes := c.Client.CoreV1().Nodes()
	slim := kube.NewNodeLister(c.Client, kube.NodeListerOptions{Detail: schedext.NamesAndLabels})
	whole := kube.NewNodeLister(c.Client, kube.NodeListerOptions{})
	_, err := slim.Nodes(t.Context(), []string{"any"})
	require.ErrorContains(t, err, "not listed", "before its first list it must not call every node unseen")
	background(t, slim.Start)
	background(t, whole.Start)

	t.Run("lister contract", func(t *testing.T) {
		schedexttest.TestNodeLister(t, schedexttest.NodeListerHarness{
			Lister: slim,
			SetNode: func(node *v1.Node) error {
				_, err := nodes.Create(t.Context(), node, metav1.CreateOptions{})
				if apierrors.IsAlreadyExists(err) {
					_, err = nodes.Update(t.Context(), node, metav1.UpdateOptions{})
				}
				return err
			},
			DeleteNode: func(name string) error { return nodes.Delete(t.Context(), name, metav1.DeleteOptions{}) },
		})
	})
	t.Run("binder contract", func(t *testing.T) {
		schedexttest.TestBinder(t, schedexttest.BinderHarness{
			Binder: kube.NewBinder(c.Client),
			AddPod: func(name string) (*v1.Pod, error) {
				pod := archtest.Pod(name, "app")
				c.AddPods(t, pod)
				return pod, nil
			},
			NodeOf: func(pod *v1.Pod) (string, error) { return c.Pod(t, pod).Spec.NodeName, nil },
		})
	})
	fleet := samples.MixedNodes(3)
	c.AddNodes(t, fleet...)
	t.Run("a lister keeps only the detail asked for", func(t *testing.T) {
		tc.Eventually(t, func(c *assert.CollectT) {
			for lister, images := range map[*kube.NodeLister]int{slim: 0, whole: len(fleet[0].Status.Images)} {
				got, err := lister.Nodes(t.Context(), []string{fleet[0].Name})
				require.NoError(c, err)
				require.NotNil(c, got[0])
				assert.Equal(c, fleet[0].Labels, got[0].Labels)
				assert.Len(c, got[0].Status.Images, images)
			}
		})
	})
	for name, namesOnly := range map[string]bool{"names": true, "nodes": false} {
		t.Run("the real scheduler filters, scores and binds through a handler, with "+name, func(t *testing.T) {
			plugin := &schedexttest.Plugin{
				Verdicts: map[string]schedext.Verdict{fleet[0].Name: {Reason: "no"}},
				Scores:   map[string]int64{fleet[0].Name: 10, fleet[2].Name: 5},
			}
			bound := make(chan string, 1)
			handler, err := schedext.NewHandler(schedext.Routes{
				Filters:      map[string]schedext.Filter{"filter": plugin},
				Prioritizers: map[string]schedext.Prioritizer{"score": plugin},
				Binders: map[string]schedext.Binder{"bind": schedext.BinderFunc(func(ctx context.Context, b schedext.Binding) error {
					bound <- b.Node
					return kube.NewBinder(c.Client).Bind(ctx, b)
				})},
			}, schedext.HandlerOptions{Nodes: whole})
			require.NoError(t, err)
			server := httptest.NewServer(handler)
			defer server.Close()
			c.StartScheduler(t, c.Kubeconfig, &schedulerv1.KubeSchedulerConfiguration{Extenders: []schedulerv1.Extender{{
				URLPrefix: server.URL, FilterVerb: "filter", PrioritizeVerb: "score", BindVerb: "bind", Weight: 5, NodeCacheCapable: namesOnly,
			}}})
			pod := archtest.Pod(name, "app")
			c.AddPods(t, pod)
			assert.Equal(t, fleet[2].Name, c.WaitForNode(t, pod))
			assert.Equal(t, fleet[2].Name, <-bound)
			assert.NotEmpty(t, plugin.Offered()[0].Status.Images)
		})
	}
}
