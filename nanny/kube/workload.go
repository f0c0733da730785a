package kube

import (
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemoor/kubemoor/nanny"
)

// workload is the target as it was just read.
type workload struct {
	reference v1.ObjectReference
	selector  *metav1.LabelSelector
	container container
	writer    writer
}

// typedClient is what the clients for all three kinds have in common. L is a list of T.
type typedClient[T metav1.Object, L runtime.Object] interface {
	Get(ctx context.Context, name string, opts metav1.GetOptions) (T, error)
	List(ctx context.Context, opts metav1.ListOptions) (L, error)
	Patch(ctx context.Context, name string, kind types.PatchType, data []byte, opts metav1.PatchOptions, subresources ...string) (T, error)
	Update(ctx context.Context, object T, opts metav1.UpdateOptions) (T, error)
}

func (c *Client) workload(ctx context.Context) (workload, error) {
	apps := c.clientset.AppsV1()
	t := c.target
	switch t.Kind {
	case StatefulSet:
		return read(ctx, apps.StatefulSets(t.Namespace), t, func(s *appsv1.StatefulSet) (*v1.PodSpec, *metav1.LabelSelector) {
			return &s.Spec.Template.Spec, s.Spec.Selector
		})
	case DaemonSet:
		return read(ctx, apps.DaemonSets(t.Namespace), t, func(d *appsv1.DaemonSet) (*v1.PodSpec, *metav1.LabelSelector) {
			return &d.Spec.Template.Spec, d.Spec.Selector
		})
	default:
		return read(ctx, apps.Deployments(t.Namespace), t, func(d *appsv1.Deployment) (*v1.PodSpec, *metav1.LabelSelector) {
			return &d.Spec.Template.Spec, d.Spec.Selector
		})
	}
}

// get lists where it may not get: addon-resizer 2 reads through lists and watches alone.
func get[T metav1.Object, L runtime.Object](ctx context.Context, client typedClient[T, L], t Target) (T, error) {
	object, getErr := client.Get(ctx, t.Name, metav1.GetOptions{})
	if !lacksPermission(getErr) {
		return object, getErr
	}
	list, err := client.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + t.Name})
	if lacksPermission(err) {
		return object, t.missingPermission("get", getErr)
	}
	if err != nil {
		return object, err
	}
	items, err := meta.ExtractList(list)
	if err != nil {
		return object, err
	}
	for _, item := range items {
		listed, ok := item.(T)
		if ok && listed.GetName() == t.Name {
			return listed, nil
		}
	}
	return object, apierrors.NewNotFound(appsv1.Resource(t.resource()), t.Name)
}

func read[T metav1.Object, L runtime.Object](
	ctx context.Context, client typedClient[T, L], t Target, parts func(T) (*v1.PodSpec, *metav1.LabelSelector),
) (workload, error) {
	object, err := get(ctx, client, t)
	if err != nil {
		return workload{}, fmt.Errorf("reading %s: %w", t, err)
	}
	spec, selector := parts(object)
	found, ok := findContainer(spec, t.Container)
	if !ok {
		var names []string
		for _, c := range spec.Containers {
			names = append(names, c.Name)
		}
		return workload{}, fmt.Errorf("%w: %s has %q, but not %q", nanny.ErrNoContainer, t, names, t.Container)
	}
	return workload{
		reference: v1.ObjectReference{
			APIVersion: "apps/v1", Kind: string(t.Kind), Namespace: t.Namespace, Name: t.Name, UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
		},
		selector: selector, container: found, writer: typedWriter[T, L]{client, object},
	}, nil
}

// container is one in a pod's list of that name; sidecars are among the init containers.
type container struct {
	v1.Container
	list string
}

func findContainer(spec *v1.PodSpec, name string) (container, bool) {
	for list, containers := range map[string][]v1.Container{"containers": spec.Containers, "initContainers": spec.InitContainers} {
		for _, c := range containers {
			if c.Name == name {
				return container{c, list}, true
			}
		}
	}
	return container{}, false
}

// patch is a strategic merge patch for a pod spec. It finds the container by name, and touches nothing else.
func (c container) patch(set *v1.ResourceRequirements) []byte {
	data, _ := json.Marshal(map[string][]v1.Container{ // these types always marshal
		c.list: {{Name: c.Name, Resources: v1.ResourceRequirements{Requests: set.Requests, Limits: set.Limits}}},
	})
	return data
}
