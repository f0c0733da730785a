// Package prefetch resolves the images of a cluster's pending pods before a
// scheduler asks about them.
package prefetch

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/internal/kube/apiserver"
)

// Options configure a [Prefetcher].
type Options struct {
	// SchedulerName, if set, leaves out the pods of other schedulers.
	SchedulerName string
}

// Prefetcher watches unscheduled pods. It needs to list and watch pods.
type Prefetcher struct {
	client  kubernetes.Interface
	decider *arch.Decider
	opts    Options
}

// New returns a Prefetcher. The decider must have an [arch.Cache], in which the
// look-ups run.
func New(client kubernetes.Interface, decider *arch.Decider, opts Options) *Prefetcher {
	return &Prefetcher{client: client, decider: decider, opts: opts}
}

// Start blocks until ctx ends.
func (p *Prefetcher) Start(ctx context.Context) error {
	selector := "spec.nodeName=,status.phase=Pending"
	if p.opts.SchedulerName != "" {
		selector += ",spec.schedulerName=" + p.opts.SchedulerName
	}
	return apiserver.NewInformer(p.client.CoreV1().Pods(""), &v1.Pod{}, apiserver.Source[*v1.Pod]{
		Clientset:     p.client,
		FieldSelector: selector,
		Trim:          func(pod *v1.Pod) *v1.Pod { return imagesOnly(pod, p.decider.VerifiesBinaries()) },
		OnChange:      func(pod *v1.Pod) { p.decider.Prefetch(ctx, pod) },
	}).Start(ctx)
}

// NeedLeaderElection is false, for controller-runtime's manager: each replica has a cache of its own.
func (*Prefetcher) NeedLeaderElection() bool { return false }

// imagesOnly keeps whole containers if their commands matter.
func imagesOnly(pod *v1.Pod, wholeContainers bool) *v1.Pod {
	trim := func(containers []v1.Container) (trimmed []v1.Container) {
		if wholeContainers {
			return containers
		}
		for i := range containers {
			trimmed = append(trimmed, v1.Container{Image: containers[i].Image, ImagePullPolicy: containers[i].ImagePullPolicy})
		}
		return trimmed
	}
	var volumes []v1.Volume
	for i := range pod.Spec.Volumes {
		if image := pod.Spec.Volumes[i].Image; image != nil {
			volumes = append(volumes, v1.Volume{VolumeSource: v1.VolumeSource{Image: image}})
		}
	}
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: pod.ResourceVersion},
		Spec: v1.PodSpec{
			InitContainers: trim(pod.Spec.InitContainers), Containers: trim(pod.Spec.Containers),
			ImagePullSecrets: pod.Spec.ImagePullSecrets, Volumes: volumes,
		},
	}
}
