package schedexttest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/schedext"
)

// NodeListerHarness is a lister under test, and the cluster behind it.
type NodeListerHarness struct {
	Lister schedext.NodeLister
	// SetNode adds or replaces a node.
	SetNode    func(node *v1.Node) error
	DeleteNode func(name string) error
}

// TestNodeLister checks what every [schedext.NodeLister] must do.
func TestNodeLister(t *testing.T, h NodeListerHarness) {
	set := func(name, zone string) {
		require.NoError(t, h.SetNode(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"zone": zone}}}))
	}
	expect := func(want ...string) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			nodes, err := h.Lister.Nodes(t.Context(), []string{"contract-b", "contract-unseen", "contract-a"})
			require.NoError(c, err)
			got := make([]string, len(nodes))
			for i, node := range nodes {
				if node != nil {
					got[i] = node.Name + "=" + node.Labels["zone"]
				}
			}
			assert.Equal(c, want, got)
		}, 30*time.Second, 10*time.Millisecond)
	}
	set("contract-a", "east")
	set("contract-b", "west")
	expect("contract-b=west", "", "contract-a=east")
	set("contract-a", "north")
	require.NoError(t, h.DeleteNode("contract-b"))
	expect("", "", "contract-a=north")
	require.NoError(t, h.DeleteNode("contract-a"))
	expect("", "", "")
}

// BinderHarness is a binder under test, and the cluster behind it.
type BinderHarness struct {
	Binder schedext.Binder
	// AddPod creates an unbound pod, and returns it with its UID.
	AddPod func(name string) (*v1.Pod, error)
	NodeOf func(pod *v1.Pod) (string, error)
}

// TestBinder checks what every [schedext.Binder] must do.
func TestBinder(t *testing.T, h BinderHarness) {
	pod, err := h.AddPod("contract-bind")
	require.NoError(t, err)
	binding := schedext.Binding{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Node: "contract-a"}
	missing := binding
	namesake := binding
	again := binding
	missing.Name = "contract-missing"
	namesake.UID = "another-uid"
	again.Node = "contract-b"

	require.Error(t, h.Binder.Bind(t.Context(), missing), "a pod that does not exist")
	require.Error(t, h.Binder.Bind(t.Context(), namesake), "another pod of the same name")
	require.NoError(t, h.Binder.Bind(t.Context(), binding))
	require.Error(t, h.Binder.Bind(t.Context(), again), "a pod that is already bound")
	node, err := h.NodeOf(pod)
	require.NoError(t, err)
	assert.Equal(t, "contract-a", node)
}
