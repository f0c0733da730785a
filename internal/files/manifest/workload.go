package manifest

import (
	"cmp"
	"encoding/json"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/internal/kube/podspec"
)

// Workload is a built-in object that stands for pods.
type Workload struct {
	Template v1.PodTemplateSpec
	// Replicas is how many pods it wants at once.
	Replicas int64
	// Finished is set for a pod or Job that has ended.
	Finished bool
}

var workloadKinds = []string{
	"Pod", "PodTemplate", "ReplicationController", "ReplicaSet", "Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob",
}

// IsWorkload reports whether [Object.Workload] applies.
func (o Object) IsWorkload() bool {
	return slices.Contains([]string{"", "apps", "batch", "extensions"}, o.Group()) && slices.Contains(workloadKinds, o.Kind)
}

// Workload decodes the object's pod template.
func (o Object) Workload() (Workload, error) {
	if o.Kind == "Pod" {
		var pod struct {
			v1.PodTemplateSpec
			Status struct{ Phase v1.PodPhase }
		}
		err := Decode(o, &pod)
		return Workload{pod.PodTemplateSpec, 1, podspec.PhaseEnded(pod.Status.Phase)}, err
	}
	type podSet struct {
		Replicas    *int32              `json:"replicas"`
		Parallelism *int32              `json:"parallelism"`
		Completions *int32              `json:"completions"`
		Template    *v1.PodTemplateSpec `json:"template"`
	}
	var object struct {
		Template *v1.PodTemplateSpec `json:"template"`
		Spec     struct {
			podSet
			JobTemplate struct {
				Spec podSet `json:"spec"`
			} `json:"jobTemplate"`
		} `json:"spec"`
		Status struct {
			DesiredNumberScheduled *int32
			CompletionTime         *metav1.Time
		} `json:"status"`
	}
	if err := Decode(o, &object); err != nil {
		return Workload{}, err
	}
	s := object.Spec.podSet
	if o.Kind == "CronJob" {
		s = object.Spec.JobTemplate.Spec
	}
	replicas := *cmp.Or(s.Replicas, s.Parallelism, object.Status.DesiredNumberScheduled, new(int32(1)))
	if s.Completions != nil {
		replicas = min(replicas, *s.Completions)
	}
	if replicas < 0 {
		return Workload{}, o.Errorf("%s %q: its number of replicas is negative", o.Kind, o.Name())
	}
	template := cmp.Or(s.Template, object.Template, &v1.PodTemplateSpec{})
	return Workload{*template, int64(replicas), object.Status.CompletionTime != nil}, nil
}

// DefaultRequests does what the API server does: a limit stands in for a missing request.
func DefaultRequests(spec *v1.PodSpec) {
	for _, containers := range [][]v1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			r := &containers[i].Resources
			for name, limit := range r.Limits {
				if r.Requests == nil {
					r.Requests = v1.ResourceList{}
				}
				if _, ok := r.Requests[name]; !ok {
					r.Requests[name] = limit
				}
			}
		}
	}
}

// Owners finds, for each object, the topmost of the objects that control it.
type Owners struct {
	objects []Object
	index   map[ownerKey]int
}

type ownerKey struct{ kind, namespace, name string }

// NewOwners indexes the objects.
func NewOwners(objects []Object) Owners {
	index := make(map[ownerKey]int, len(objects))
	for i, o := range objects {
		if o.IsWorkload() {
			index[ownerKey{o.Kind, string(o.Metadata.Namespace), o.Name()}] = i
		}
	}
	return Owners{objects, index}
}

// Top gives the index of object i's topmost built-in owner that is among the objects, or i.
func (o Owners) Top(i int) int {
	at := i
	for range 8 {
		meta := o.objects[at].Metadata
		owner := slices.IndexFunc(meta.OwnerReferences, func(r metav1.OwnerReference) bool {
			_, ok := o.index[ownerKey{r.Kind, string(meta.Namespace), r.Name}]
			return ok
		})
		if owner < 0 {
			return at
		}
		at = o.index[ownerKey{meta.OwnerReferences[owner].Kind, string(meta.Namespace), meta.OwnerReferences[owner].Name}]
	}
	return i // a cycle
}

// FromJSON reads a list that an API server sent.
func FromJSON(source string, data json.RawMessage) ([]Object, error) {
	p := &parser{file: source}
	p.value(data, 0, false, metav1.TypeMeta{}, 0)
	if len(p.errs) > 0 {
		return p.objects, p.errs[0]
	}
	return p.objects, nil
}
