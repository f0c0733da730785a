package testcluster

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Namespace creates a namespace, with the service account that its pods need.
// An empty name makes one up.
func (c *Cluster) Namespace(t testing.TB, name string) string {
	t.Helper()
	if name == "" {
		name = "test-" + strings.ToLower(rand.Text()[:8])
	}
	_, err := c.Client.CoreV1().Namespaces().Create(t.Context(), &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		require.NoError(t, err)
	}
	_, err = c.Client.CoreV1().ServiceAccounts(name).Create(t.Context(), &v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) { // a controller may have been first
		require.NoError(t, err)
	}
	return name
}

// AddNodes creates nodes.
func (c *Cluster) AddNodes(t testing.TB, nodes ...*v1.Node) {
	t.Helper()
	each(t, nodes, func(node *v1.Node) error {
		_, err := c.Client.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})
		return err
	})
}

// AddPods creates pods, and updates them with what the API server made of them.
// They get no grace period, since no kubelet would confirm their end.
func (c *Cluster) AddPods(t testing.TB, pods ...*v1.Pod) {
	t.Helper()
	each(t, pods, func(pod *v1.Pod) error {
		pod.Spec.TerminationGracePeriodSeconds = new(int64(0))
		created, err := c.Client.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod, metav1.CreateOptions{})
		if err == nil {
			*pod = *created
		}
		return err
	})
}

func each[T *v1.Pod | *v1.Node](t testing.TB, objects []T, create func(T) error) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for _, object := range objects {
		group.Go(func() error { return create(object) })
	}
	require.NoError(t, group.Wait())
}

// DeletePods removes every pod of a namespace.
func (c *Cluster) DeletePods(t testing.TB, namespace string) {
	t.Helper()
	require.NoError(t, c.Client.CoreV1().Pods(namespace).DeleteCollection(t.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
}

// DeleteNodes removes every node.
func (c *Cluster) DeleteNodes(t testing.TB) {
	t.Helper()
	require.NoError(t, c.Client.CoreV1().Nodes().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}

// Pod reads a pod again.
func (c *Cluster) Pod(t require.TestingT, pod *v1.Pod) *v1.Pod {
	current, err := c.Client.CoreV1().Pods(pod.Namespace).Get(c.owner.Context(), pod.Name, metav1.GetOptions{})
	require.NoError(t, err)
	return current
}

// WaitForNode waits until the pod is bound, and returns its node's name.
func (c *Cluster) WaitForNode(t testing.TB, pod *v1.Pod) (node string) {
	t.Helper()
	Eventually(t, func(collect *assert.CollectT) {
		current := c.Pod(collect, pod)
		node = current.Spec.NodeName
		assert.NotEmpty(collect, node, "pod %s: %v", pod.Name, current.Status.Conditions)
	})
	return node
}

// WaitForEvent waits for one event about the object that holds all of the texts.
func (c *Cluster) WaitForEvent(t testing.TB, object metav1.Object, texts ...string) {
	t.Helper()
	Eventually(t, func(collect *assert.CollectT) {
		events, err := c.Client.CoreV1().Events(object.GetNamespace()).List(t.Context(), metav1.ListOptions{
			FieldSelector: "involvedObject.uid=" + string(object.GetUID()),
		})
		require.NoError(collect, err)
		var seen []string
		for _, event := range events.Items {
			line := event.Reason + ": " + event.Message
			holdsAll := true
			for _, text := range texts {
				holdsAll = holdsAll && strings.Contains(line, text)
			}
			if holdsAll {
				return
			}
			seen = append(seen, line)
		}
		collect.Errorf("no event holds %q: %q", texts, seen)
	})
}
