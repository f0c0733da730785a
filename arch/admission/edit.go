package admission

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/internal/affinity"
)

const (
	nodeAffinityPath = "/spec/affinity/nodeAffinity"
	requiredPath     = nodeAffinityPath + "/requiredDuringSchedulingIgnoredDuringExecution"
	preferredPath    = nodeAffinityPath + "/preferredDuringSchedulingIgnoredDuringExecution"
	gatesPath        = "/spec/schedulingGates"

	// maxTerms bounds the copies that a pod's terms can be split into. Past it they
	// are narrowed in place, like those of a stored pod.
	maxTerms = 1024
)

// patch is a JSON Patch. It names single places, so that fields which this program
// does not know stay as they are.
type patch []operation

type operation struct {
	Op    string `json:"op"`
	From  string `json:"from,omitempty"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func add(path string, value any) operation { return operation{Op: "add", Path: path, Value: value} }

// appendTo adds values to a list that may not exist yet.
func appendTo[T any](path string, existing int, values ...T) (p patch) {
	if existing == 0 && len(values) > 0 {
		return patch{add(path, values)}
	}
	for _, value := range values {
		p = append(p, add(path+"/-", value))
	}
	return p
}

// affinityPatch holds the pod to the decision, and is empty if it already is. A
// stored pod cannot gain terms, so each keeps the one group of platforms that it
// can express, Linux if possible.
func affinityPatch(spec *v1.PodSpec, d arch.Decision, stored bool) patch {
	p := append(requiredPatch(spec, d, stored), preferredPatch(spec, d)...)
	switch {
	case len(p) == 0:
		return nil
	case spec.Affinity == nil:
		return append(patch{add("/spec/affinity", v1.Affinity{NodeAffinity: &v1.NodeAffinity{}})}, p...)
	case spec.Affinity.NodeAffinity == nil:
		return append(patch{add(nodeAffinityPath, v1.NodeAffinity{})}, p...)
	}
	return p
}

func requiredPatch(spec *v1.PodSpec, d arch.Decision, stored bool) (p patch) {
	if !d.Restricted {
		return nil
	}
	required := affinity.Required(spec)
	if required == nil {
		var fresh v1.NodeSelector
		for _, expressions := range affinity.Narrow(spec.NodeSelector, nil, d.Platforms) {
			fresh.NodeSelectorTerms = append(fresh.NodeSelectorTerms, v1.NodeSelectorTerm{MatchExpressions: expressions})
		}
		if len(fresh.NodeSelectorTerms) == 0 {
			return nil
		}
		return patch{add(requiredPath, fresh)}
	}
	count := len(required.NodeSelectorTerms)
	termPath := func(i int) string { return fmt.Sprintf("%s/nodeSelectorTerms/%d", requiredPath, i) }
	for i, term := range required.NodeSelectorTerms {
		if affinity.IsEmpty(term) {
			continue
		}
		additions := affinity.Narrow(spec.NodeSelector, term.MatchExpressions, d.Platforms)
		if len(additions) == 0 {
			continue
		}
		extend := func(at int, with affinity.Expressions) {
			p = append(p, appendTo(termPath(at)+"/matchExpressions", len(term.MatchExpressions), with...)...)
		}
		for _, more := range additions[1:] {
			if !stored && count < maxTerms {
				p = append(p, operation{Op: "copy", From: termPath(i), Path: requiredPath + "/nodeSelectorTerms/-"})
				extend(count, more)
				count++
			}
		}
		extend(i, additions[0])
	}
	return p
}

func preferredPatch(spec *v1.PodSpec, d arch.Decision) patch {
	var existing, wanted []v1.PreferredSchedulingTerm
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		existing = spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	// A preference for an architecture is the author's own, or from an earlier call.
	for _, term := range existing {
		if slices.ContainsFunc(term.Preference.MatchExpressions, func(e v1.NodeSelectorRequirement) bool { return e.Key == v1.LabelArchStable }) {
			return nil
		}
	}
	for _, want := range d.Preferred {
		wanted = append(wanted, v1.PreferredSchedulingTerm{
			Weight:     int32(want.Score * 10),
			Preference: v1.NodeSelectorTerm{MatchExpressions: affinity.Expressions{affinity.In(v1.LabelArchStable, want.Architecture)}},
		})
	}
	return appendTo(preferredPath, len(existing), wanted...)
}

func gateIndex(spec *v1.PodSpec) int {
	return slices.Index(spec.SchedulingGates, v1.PodSchedulingGate{Name: Gate})
}

func gatePatch(spec *v1.PodSpec) patch {
	if gateIndex(spec) >= 0 {
		return nil
	}
	return appendTo(gatesPath, len(spec.SchedulingGates), v1.PodSchedulingGate{Name: Gate})
}

func ungatePatch(spec *v1.PodSpec) patch {
	if i := gateIndex(spec); i >= 0 {
		return patch{{Op: "remove", Path: fmt.Sprintf("%s/%d", gatesPath, i)}}
	}
	return nil
}
