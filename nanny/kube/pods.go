package kube

import (
	"context"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemoor/kubemoor/internal/kube/podspec"
	"github.com/kubemoor/kubemoor/nanny"
)

func (c *Client) podSelector(ctx context.Context) (string, error) {
	w, err := c.workload(ctx)
	if err != nil {
		return "", err
	}
	selector, err := metav1.LabelSelectorAsSelector(w.selector)
	if err != nil {
		return "", err
	}
	return selector.String(), nil
}

// Pods implements [nanny.PodResizer]. It needs list on the namespace's pods.
func (c *Client) Pods(ctx context.Context) ([]nanny.Pod, error) {
	selector, err := c.podSelector(ctx)
	if err != nil {
		return nil, err
	}
	var pods []nanny.Pod
	_, err = c.eachPod(ctx, c.target.Namespace, selector, func(pod *v1.Pod) {
		found, ok := findContainer(&pod.Spec, c.target.Container)
		if !ok || pod.DeletionTimestamp != nil || podspec.Ended(pod) || !c.target.owns(pod) {
			return
		}
		described := resizeStatus(pod)
		described.Resources = found.Resources
		pods = append(pods, described)
	})
	return pods, err
}

// owns keeps out the pods of another workload whose labels overlap.
func (t Target) owns(pod *v1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return true
	}
	if t.Kind != Deployment {
		return owner.Kind == string(t.Kind) && owner.Name == t.Name
	}
	hash, ok := strings.CutPrefix(owner.Name, t.Name+"-")
	return owner.Kind == "ReplicaSet" && ok && !strings.Contains(hash, "-")
}

// resizeStatus reads what the kubelet says of the pod's last resize.
func resizeStatus(pod *v1.Pod) nanny.Pod {
	status := nanny.Pod{Name: pod.Name, UID: pod.UID}
	for _, c := range pod.Status.Conditions {
		if c.Status != v1.ConditionTrue {
			continue
		}
		// A pending resize may be an earlier one. One in progress keeps its first generation, so that tells nothing.
		pending := c.Type == v1.PodResizePending && (c.ObservedGeneration == 0 || c.ObservedGeneration >= pod.Generation)
		failed := c.Type == v1.PodResizeInProgress && c.Reason == v1.PodReasonError
		switch {
		case pending && c.Reason == v1.PodReasonInfeasible:
			status.Infeasible = true
		case pending || failed:
			status.Stalled = strings.TrimSuffix(c.Reason+": "+c.Message, ": ")
			status.StalledSince = c.LastTransitionTime.Time
		}
	}
	return status
}

// ResizePod implements [nanny.PodResizer]. It needs get on pods and patch on pods/resize.
func (c *Client) ResizePod(ctx context.Context, pod nanny.Pod, set *v1.ResourceRequirements) error {
	pods := c.clientset.CoreV1().Pods(c.target.Namespace)
	current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
	wasReplaced := err == nil && current.UID != pod.UID
	if apierrors.IsNotFound(err) || wasReplaced {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading pod %s: %w", pod.Name, err)
	}
	found, ok := findContainer(&current.Spec, c.target.Container)
	if !ok {
		return fmt.Errorf("%w: pod %s does not have %q", nanny.ErrNoContainer, pod.Name, c.target.Container)
	}
	_, err = pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, fmt.Appendf(nil, `{"spec":%s}`, found.patch(set)), patchOptions, "resize")
	switch {
	case err == nil:
		about := v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: c.target.Namespace, Name: pod.Name, UID: pod.UID}
		c.record(ctx, about, "ResizedInPlace", nanny.Change{From: found.Resources, To: *set}.String())
		return nil
	case apierrors.IsNotFound(err):
		if _, again := pods.Get(ctx, pod.Name, metav1.GetOptions{}); apierrors.IsNotFound(again) {
			return nil
		} else if again != nil {
			return again
		}
		fallthrough // a cluster without the subresource
	case apierrors.IsInvalid(err), apierrors.IsForbidden(err), apierrors.IsBadRequest(err), apierrors.IsMethodNotSupported(err):
		return fmt.Errorf("pod %s: %w: %w", pod.Name, nanny.ErrResizeRefused, err)
	}
	return fmt.Errorf("resizing pod %s: %w", pod.Name, err)
}

// eachPod lists in small pages, to stay inside a sidecar's memory.
func (c *Client) eachPod(ctx context.Context, namespace, selector string, visit func(*v1.Pod)) (resourceVersion string, err error) {
	opts := metav1.ListOptions{LabelSelector: selector, Limit: 100}
	for {
		page, err := c.clientset.CoreV1().Pods(namespace).List(ctx, opts)
		if err != nil {
			return "", fmt.Errorf("listing pods: %w", err)
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		opts.Continue = page.Continue
		if opts.Continue == "" {
			return page.ResourceVersion, nil
		}
	}
}
