package affinity

import (
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func notOn(node string) v1.NodeSelectorRequirement {
	return v1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpNotIn, Values: []string{node}}
}

func avoids(term v1.NodeSelectorTerm, node string) bool {
	return slices.ContainsFunc(term.MatchFields, func(r v1.NodeSelectorRequirement) bool { return reflect.DeepEqual(r, notOn(node)) })
}

// Avoids reports whether [Editor.Avoid] has kept the pod off the node.
func Avoids(spec *v1.PodSpec, node string) bool {
	required := Required(spec)
	return required != nil && slices.ContainsFunc(required.NodeSelectorTerms, func(term v1.NodeSelectorTerm) bool { return avoids(term, node) })
}

// Avoid keeps a pod that has required node affinity off one node.
func (e *Editor) Avoid(node string) {
	required := Required(e.Spec)
	if required == nil || node == "" {
		return
	}
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		if !IsEmpty(*term) && !avoids(*term, node) {
			appendTo(&e.Patch, termPath(i)+"/matchFields", &term.MatchFields, notOn(node))
		}
	}
}
