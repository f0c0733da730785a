package admission

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch/internal/record"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
)

// editAfresh begins an edit by taking back what an earlier call for this very request
// added, so that the pod is judged as its author and the other webhooks left it.
//
// An annotation that came with the request is a copy or a forgery, and takes nothing
// back. The API server tells them apart: before it calls any webhook, it lists every
// field that the request set in managedFields.
func editAfresh(pod *v1.Pod) *edit {
	e := newEdit(pod)
	if _, annotated := pod.Annotations[DecisionAnnotation]; !annotated {
		return e
	}
	if claims := claimsOnAnnotation(pod); len(claims) > 0 {
		// The annotation is about to be replaced, and a further call must see that it is ours.
		for _, path := range claims {
			e.Patch.Remove(path)
		}
		e.foreign = true
		return e
	}
	earlier, ok := record.Of(pod)
	if !ok {
		return e
	}
	complete := e.Remove(earlier.Added)
	if !complete && len(pod.ManagedFields) == 0 {
		// Nothing vouches for the annotation, and the pod does not bear it out.
		e = newEdit(pod)
		e.foreign = true
	}
	return e
}

// claimsOnAnnotation gives the places in managedFields that list the annotation.
func claimsOnAnnotation(pod *v1.Pod) (paths []string) {
	for i, entry := range pod.ManagedFields {
		if entry.FieldsV1 == nil {
			continue
		}
		var fields struct {
			Metadata struct {
				Annotations map[string]json.RawMessage `json:"f:annotations"`
			} `json:"f:metadata"`
		}
		text, _ := entry.FieldsV1.MarshalJSON()
		_ = json.Unmarshal(text, &fields) // what cannot be read lists nothing
		if _, listed := fields.Metadata.Annotations["f:"+DecisionAnnotation]; listed {
			key := strings.ReplaceAll(DecisionAnnotation, "/", "~1")
			paths = append(paths, fmt.Sprintf("/metadata/managedFields/%d/fieldsV1/f:metadata/f:annotations/f:%s", i, key))
		}
	}
	return paths
}

// dropNoChange leaves out the steps on affinity and tolerations if they only put back
// what they took out.
func (e *edit) dropNoChange() {
	if !reflect.DeepEqual(e.Spec.Affinity, e.pod.Spec.Affinity) || !reflect.DeepEqual(e.Spec.Tolerations, e.pod.Spec.Tolerations) {
		return
	}
	e.Patch = slices.DeleteFunc(e.Patch, func(op affinity.Operation) bool {
		return strings.HasPrefix(op.Path, "/spec/affinity") || strings.HasPrefix(op.Path, "/spec/tolerations")
	})
}
