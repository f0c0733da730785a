// Package kube is the [move.Cluster] for a real API server, and the webhook's view of the orders.
package kube

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/move"
	"github.com/kubemoor/kubemoor/internal/kube/apiserver"
)

// Cluster is safe for concurrent use.
type Cluster struct {
	client    kubernetes.Interface
	namespace string
	// platforms has each node's, by its name.
	platforms sync.Map
	// ordering keeps this process's own updates from conflicting.
	ordering sync.Mutex
}

// New returns a Cluster whose orders are in the webhook's namespace.
func New(client kubernetes.Interface, webhookNamespace string) *Cluster {
	return &Cluster{client: client, namespace: webhookNamespace}
}

// Workload implements [move.Cluster].
func (c *Cluster) Workload(ctx context.Context, ref move.Ref) (move.Workload, error) {
	object, err := c.controller(ctx, ref)
	if apierrors.IsNotFound(err) {
		return move.Workload{}, fmt.Errorf("%s: %w", ref, move.ErrGone)
	}
	if err != nil {
		return move.Workload{}, err
	}
	w, labelSelector := move.WorkloadOf(object)
	selector, err := metav1.LabelSelectorAsSelector(labelSelector)
	if err != nil {
		return w, err
	}
	pods, err := c.client.CoreV1().Pods(ref.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return w, err
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if move.RefOf(pod) != ref {
			continue
		}
		platform, err := c.platformOf(ctx, pod.Spec.NodeName)
		if err != nil {
			return w, err
		}
		w.Add(move.Pod{Pod: pod, Platform: platform})
	}
	return w, nil
}

func (c *Cluster) controller(ctx context.Context, ref move.Ref) (runtime.Object, error) {
	apps := c.client.AppsV1()
	switch ref.Kind {
	case "Deployment":
		return apps.Deployments(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	case "StatefulSet":
		return apps.StatefulSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	case "ReplicaSet":
		return apps.ReplicaSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	case "ReplicationController":
		return c.client.CoreV1().ReplicationControllers(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	}
	return nil, fmt.Errorf("a %s cannot be moved", ref.Kind)
}

func (c *Cluster) platformOf(ctx context.Context, name string) (arch.Platform, error) {
	if name == "" {
		return arch.Platform{}, nil
	}
	if known, ok := c.platforms.Load(name); ok {
		return known.(arch.Platform), nil
	}
	node, err := c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return arch.Platform{}, nil
	}
	if err != nil {
		return arch.Platform{}, err
	}
	platform := arch.NodePlatform(node.Labels)
	c.platforms.Store(name, platform)
	return platform, nil
}

// DryRun implements [move.Cluster].
func (c *Cluster) DryRun(ctx context.Context, pod *v1.Pod) (*v1.Pod, error) {
	return c.client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

// Evict implements [move.Cluster].
func (c *Cluster) Evict(ctx context.Context, pod *v1.Pod, force bool) error {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	eviction.DeleteOptions = &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}
	// By itself, the client would wait out each refusal's Retry-After.
	err := c.client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").Body(eviction).MaxRetries(0).Do(ctx).Error()
	if err == nil || apierrors.IsNotFound(err) {
		return nil
	}
	pods := c.client.CoreV1().Pods(pod.Namespace)
	present, getErr := pods.Get(ctx, pod.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(getErr), getErr == nil && present.UID != pod.UID:
		return nil
	case !apierrors.IsTooManyRequests(err):
		return fmt.Errorf("evicting %s: %w", pod.Name, err)
	case getErr != nil || !force || (move.Pod{Pod: present}).Ready():
		return fmt.Errorf("%w of %s", move.ErrBudget, pod.Name)
	}
	// Only as it was just seen, so that a pod which has become Ready since is not deleted.
	unchanged := &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &present.ResourceVersion}
	return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: unchanged})
}

// UpdateOrder implements [move.Cluster].
func (c *Cluster) UpdateOrder(ctx context.Context, ref move.Ref, change func(*move.Order) error) error {
	c.ordering.Lock()
	defer c.ordering.Unlock()
	configMaps := c.client.CoreV1().ConfigMaps(c.namespace)
	backOff := wait.Backoff{Steps: 20, Duration: 10 * time.Millisecond, Factor: 1.2, Jitter: 1}
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(backOff, lostRace, func() error {
		stored, err := configMaps.Get(ctx, move.OrdersConfigMap, metav1.GetOptions{})
		isNew := apierrors.IsNotFound(err)
		if isNew {
			stored = &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: move.OrdersConfigMap}}
		} else if err != nil {
			return err
		}
		data := map[string]string{}
		maps.Copy(data, stored.Data)
		if err := move.ChangeOrder(data, ref, change); err != nil {
			return err
		}
		if maps.Equal(data, stored.Data) {
			return nil
		}
		stored.Data = data
		if isNew {
			_, err = configMaps.Create(ctx, stored, metav1.CreateOptions{})
		} else {
			_, err = configMaps.Update(ctx, stored, metav1.UpdateOptions{})
		}
		return err
	})
}

// RecordEvent says on the workload how its move stands.
func (c *Cluster) RecordEvent(ctx context.Context, e move.Event) error {
	event := apiserver.Event{From: "archmove", Type: v1.EventTypeNormal, Reason: string(e.Outcome), Message: fmt.Sprintf("%.1000s", e.Message)}
	event.About = v1.ObjectReference{APIVersion: "apps/v1", Kind: e.Kind, Namespace: e.Namespace, Name: e.Name, UID: e.UID}
	if e.Kind == "ReplicationController" {
		event.About.APIVersion = "v1"
	}
	if e.Outcome == move.WentBack || e.Outcome == move.Stopped {
		event.Type = v1.EventTypeWarning
	}
	return apiserver.RecordEvent(ctx, c.client, event)
}
