package affinity

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
)

const (
	affinityPath     = "/spec/affinity"
	nodeAffinityPath = affinityPath + "/nodeAffinity"
	requiredPath     = nodeAffinityPath + "/requiredDuringSchedulingIgnoredDuringExecution"
	termsPath        = requiredPath + "/nodeSelectorTerms"
	preferredPath    = nodeAffinityPath + "/preferredDuringSchedulingIgnoredDuringExecution"
	tolerationsPath  = "/spec/tolerations"
)

// Editor changes a pod's spec in place, and writes each change down as a JSON Patch too.
type Editor struct {
	Spec  *v1.PodSpec
	Patch Patch
}

// Patch is a JSON Patch. It names single places, so that fields which this program
// does not know stay as they are.
type Patch []Operation

// Operation is one step of a [Patch].
type Operation struct {
	Op    string `json:"op"`
	From  string `json:"from,omitempty"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// Set adds a step that gives the path a value, whether or not it has one.
func (p *Patch) Set(path string, value any) {
	*p = append(*p, Operation{Op: "add", Path: path, Value: value})
}

// Remove adds a step that removes the path.
func (p *Patch) Remove(path string) { *p = append(*p, Operation{Op: "remove", Path: path}) }

// appendTo adds values to a list that may not exist yet.
func appendTo[T any](p *Patch, path string, list *[]T, values ...T) {
	if len(values) == 0 {
		return
	}
	if len(*list) == 0 {
		p.Set(path, values)
	} else {
		for _, value := range values {
			p.Set(path+"/-", value)
		}
	}
	*list = slices.Concat(*list, values)
}

// removeFrom takes an element out of a list, and the list itself if that was the last.
func removeFrom[T any](p *Patch, path string, list *[]T, i int) {
	if len(*list) == 1 {
		p.Remove(path)
		*list = nil
		return
	}
	p.Remove(fmt.Sprintf("%s/%d", path, i))
	*list = slices.Delete(*list, i, i+1)
}

func termPath(i int) string { return fmt.Sprintf("%s/%d", termsPath, i) }

func expressionsPath(i int) string { return termPath(i) + "/matchExpressions" }

func preferred(spec *v1.PodSpec) []v1.PreferredSchedulingTerm {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
}
