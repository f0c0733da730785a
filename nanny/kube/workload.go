package kube

import (
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemoor/kubemoor/nanny"
)

var patchOptions = metav1.PatchOptions{FieldManager: "kubemoor-nanny"}

// workload is the target as it was just read.
type workload struct {
	reference v1.ObjectReference
	selector  *metav1.LabelSelector
	container container
	patch     func([]byte) error
}

// typedClient is what the clients for all three kinds have in common.
type typedClient[T metav1.Object] interface {
	Get(ctx context.Context, name string, opts metav1.GetOptions) (T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, data []byte, opts metav1.PatchOptions, subresources ...string) (T, error)
}

func (c *Client) workload(ctx context.Context) (workload, error) {
	switch apps, t := c.clientset.AppsV1(), c.target; t.Kind {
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

func read[T metav1.Object](ctx context.Context, client typedClient[T], t Target, parts func(T) (*v1.PodSpec, *metav1.LabelSelector)) (workload, error) {
	object, err := client.Get(ctx, t.Name, metav1.GetOptions{})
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
		selector: selector, container: found,
		patch: func(data []byte) error {
			_, err := client.Patch(ctx, t.Name, types.StrategicMergePatchType, data, patchOptions)
			return err
		},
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
