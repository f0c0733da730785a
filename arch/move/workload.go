package move

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/internal/record"
	"github.com/kubemoor/kubemoor/internal/kube/podspec"
)

// Ref names a workload.
type Ref struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
}

func (r Ref) String() string { return r.Kind + " " + r.Namespace + "/" + r.Name }

func compareRefs(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

// RefOf gives a pod's workload from the pod alone, as the webhook must. A bare pod is its own.
func RefOf(pod *v1.Pod) Ref {
	ref := Ref{Namespace: cmp.Or(pod.Namespace, metav1.NamespaceDefault), Kind: "Pod", Name: pod.Name}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind == "Node" {
		return ref
	}
	ref.Kind = owner.Kind
	ref.Name = owner.Name
	deployment, hasHash := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if owner.Kind == "ReplicaSet" && hasHash {
		ref.Kind = "Deployment"
		ref.Name = deployment
	}
	return ref
}

// Workload is a controller and its pods.
type Workload struct {
	Ref
	UID    types.UID
	Labels map[string]string
	// Replicas is how many pods it wants.
	Replicas   int
	Template   v1.PodTemplateSpec
	RollingOut bool
	// Pods leaves out those that have finished or are being deleted.
	Pods []Pod
	// Failed are those that have ended in failure.
	Failed []Pod
}

// Pod is a pod and the platform of its node, which is zero while it has none. Treat it as read-only.
type Pod struct {
	*v1.Pod
	Platform arch.Platform
}

// Ready reports whether the pod serves.
func (p Pod) Ready() bool {
	isReady := func(c v1.PodCondition) bool { return c.Type == v1.PodReady && c.Status == v1.ConditionTrue }
	return slices.ContainsFunc(p.Status.Conditions, isReady)
}

// Requests gives the pod's millicores and bytes.
func (p Pod) Requests() (milliCPU, memory int64) {
	requests := resourcehelper.PodRequests(p.Pod, resourcehelper.PodResourcesOptions{})
	bounded := func(amount float64) int64 {
		const most = 1 << 46 // so that no cluster's sum overflows
		return int64(min(max(amount, 0), most))
	}
	milliCPU = bounded(math.Round(requests.Cpu().AsApproximateFloat64() * 1000))
	memory = bounded(requests.Memory().AsApproximateFloat64())
	return milliCPU, memory
}

// AuthorsSpec is the pod's spec without what the webhook added.
func (p Pod) AuthorsSpec() v1.PodSpec { return record.AuthorsSpec(p.Pod) }

// Add notes one of the workload's pods.
func (w *Workload) Add(pod Pod) {
	switch {
	case pod.Status.Phase == v1.PodFailed:
		w.Failed = append(w.Failed, pod)
	case !podspec.Ended(pod.Pod) && pod.DeletionTimestamp == nil:
		w.Pods = append(w.Pods, pod)
	}
}

// podsWhere gives the pods for which keep is true.
func (w Workload) podsWhere(keep func(Pod) bool) []Pod { return filter(w.Pods, keep) }

// filter gives a new list of the items for which keep is true.
func filter[T any](items []T, keep func(T) bool) []T {
	kept := []T{}
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func (w Workload) on(architecture string) []Pod {
	return w.podsWhere(func(p Pod) bool { return p.Platform.Architecture == architecture })
}

func (w Workload) healthy() bool {
	return len(w.Pods) >= w.Replicas && !slices.ContainsFunc(w.Pods, func(p Pod) bool { return !p.Ready() })
}

// NodeCount is the number of nodes that some pods are on.
func NodeCount(pods []Pod) int {
	names := map[string]bool{}
	for _, p := range pods {
		names[p.Spec.NodeName] = true
	}
	delete(names, "")
	return len(names)
}

// NextPod is the pod that the controller would make next. It has the sidecars and the pull
// secrets that admission gave a present one.
func (w Workload) NextPod() *v1.Pod {
	pod := &v1.Pod{ObjectMeta: *w.Template.ObjectMeta.DeepCopy(), Spec: *w.Template.Spec.DeepCopy()}
	pod.Namespace = w.Namespace
	pod.Name = ""
	pod.GenerateName = fmt.Sprintf("%.50s-", w.Name)
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: w.Kind, Name: w.Name, UID: cmp.Or(w.UID, "none"), Controller: new(true)},
	}
	if len(w.Pods) == 0 {
		return pod
	}
	present := w.Pods[0]
	if len(pod.Spec.ImagePullSecrets) == 0 {
		pod.Spec.ImagePullSecrets = present.Spec.ImagePullSecrets
	}
	own := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, c := range slices.Concat(present.Spec.InitContainers, present.Spec.Containers) {
		if !slices.ContainsFunc(own, func(other v1.Container) bool { return other.Name == c.Name }) {
			pod.Spec.Containers = append(pod.Spec.Containers, c)
		}
	}
	return pod
}

// WorkloadOf reads a Deployment, StatefulSet, DaemonSet, ReplicaSet or ReplicationController, without its pods.
func WorkloadOf(object runtime.Object) (w Workload, selector *metav1.LabelSelector) {
	fill := func(kind string, meta metav1.ObjectMeta, replicas *int32, template v1.PodTemplateSpec) {
		w.Ref = Ref{Namespace: cmp.Or(meta.Namespace, metav1.NamespaceDefault), Kind: kind, Name: meta.Name}
		w.UID = meta.UID
		w.Labels = meta.Labels
		w.Replicas = int(*cmp.Or(replicas, new(int32(1))))
		w.Template = template
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		fill("Deployment", o.ObjectMeta, o.Spec.Replicas, o.Spec.Template)
		w.RollingOut = o.Status.ObservedGeneration < o.Generation || o.Status.UpdatedReplicas < o.Status.Replicas
		selector = o.Spec.Selector
	case *appsv1.StatefulSet:
		fill("StatefulSet", o.ObjectMeta, o.Spec.Replicas, o.Spec.Template)
		hasOldPods := o.Status.UpdateRevision != o.Status.CurrentRevision && o.Status.UpdatedReplicas < o.Status.Replicas
		w.RollingOut = o.Status.ObservedGeneration < o.Generation || hasOldPods
		selector = o.Spec.Selector
	case *appsv1.DaemonSet:
		fill("DaemonSet", o.ObjectMeta, &o.Status.DesiredNumberScheduled, o.Spec.Template)
		selector = o.Spec.Selector
	case *appsv1.ReplicaSet:
		fill("ReplicaSet", o.ObjectMeta, o.Spec.Replicas, o.Spec.Template)
		selector = o.Spec.Selector
	case *v1.ReplicationController:
		fill("ReplicationController", o.ObjectMeta, o.Spec.Replicas, *cmp.Or(o.Spec.Template, new(v1.PodTemplateSpec)))
		selector = &metav1.LabelSelector{MatchLabels: o.Spec.Selector}
	}
	return w, selector
}
