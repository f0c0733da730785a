package kube_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/schedext"
	"github.com/kubemoor/kubemoor/schedext/kube"
	"github.com/kubemoor/kubemoor/schedext/schedexttest"
)

func TestTheListerKeepsOnlyWhatItIsAskedTo(t *testing.T) {
	node := archtest.Node("a", "linux/arm64")
	node.Annotations = map[string]string{"large": "value"}
	for detail, annotations := range map[schedext.Detail]int{schedext.WholeNodes: 1, schedext.NamesAndLabels: 0} {
		synctest.Test(t, func(t *testing.T) {
			clientset := fake.NewClientset(node)
			lister := kube.NewNodeLister(clientset, kube.NodeListerOptions{Detail: detail})
			_, err := lister.Nodes(t.Context(), []string{"a"})
			require.ErrorContains(t, err, "not listed")

			go func() { assert.NoError(t, lister.Start(t.Context())) }()
			synctest.Wait()
			nodes, err := lister.Nodes(t.Context(), []string{"unknown", "a"})
			require.NoError(t, err)
			assert.Nil(t, nodes[0])
			assert.Equal(t, node.Labels, nodes[1].Labels)
			assert.Len(t, nodes[1].Annotations, annotations)

			require.NoError(t, clientset.CoreV1().Nodes().Delete(t.Context(), "a", metav1.DeleteOptions{}))
			synctest.Wait()
			nodes, err = lister.Nodes(t.Context(), []string{"a"})
			require.NoError(t, err)
			assert.Nil(t, nodes[0])
		})
	}
}

func TestTheBinderNamesThePodByItsUID(t *testing.T) {
	cluster := new(schedexttest.Cluster)
	cluster.AddPod(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p", UID: "new"}})
	binder := kube.NewBinderWith(cluster)
	binding := schedext.Binding{Namespace: "ns", Name: "p", UID: "old", Node: "a"}
	require.ErrorContains(t, binder.Bind(t.Context(), binding), "binding pod ns/p to node a")
	binding.UID = "new"
	require.NoError(t, binder.Bind(t.Context(), binding))
}
