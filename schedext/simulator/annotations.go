package simulator

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

// The first four annotations are kube-scheduler-simulator's. Each is a JSON object from an extender's urlPrefix to its latest reply.
const (
	FilterAnnotation     = "kube-scheduler-simulator.sigs.k8s.io/extender-filter-result"
	PrioritizeAnnotation = "kube-scheduler-simulator.sigs.k8s.io/extender-prioritize-result"
	PreemptAnnotation    = "kube-scheduler-simulator.sigs.k8s.io/extender-preempt-result"
	BindAnnotation       = "kube-scheduler-simulator.sigs.k8s.io/extender-bind-result"
	// ShortenedAnnotation is there only if the others were shortened, and says how.
	ShortenedAnnotation = "kubemoor/extender-results-shortened"
)

var annotationKeys = []string{FilterAnnotation, PrioritizeAnnotation, PreemptAnnotation, BindAnnotation, ShortenedAnnotation}

// spareBytes leaves room for others to annotate the pod later.
const spareBytes = 16 << 10

func withoutResults(annotations map[string]string) map[string]string {
	others := maps.Clone(annotations)
	maps.DeleteFunc(others, func(key, _ string) bool { return slices.Contains(annotationKeys, key) })
	return others
}

func sizeOf(annotations map[string]string) (size int) {
	for key, value := range annotations {
		size += len(key) + len(value)
	}
	return size
}

// annotations fit beside the pod's others: first nodes lose all but their names, and then the lists are halved.
func (r Result) annotations(pod *v1.Pod) map[string]string {
	room := validation.TotalAnnotationSizeLimitB - spareBytes - sizeOf(withoutResults(pod.Annotations))
	longest, objectBytes := 0, 0
	for _, c := range r.Calls {
		longest = max(longest, len(c.Passed), len(c.Refused), len(c.Scores), len(c.Victims))
		for _, object := range c.objects {
			objectBytes += len(object.json)
		}
	}
	if !r.Shortened && objectBytes < 4*room {
		if whole := r.render(); sizeOf(whole) <= room {
			return whole
		}
	}
	for n := longest; ; n /= 2 {
		short := r.cut(n).render()
		short[ShortenedAnnotation] = "nodes have only their names"
		if n < longest || r.Shortened {
			short[ShortenedAnnotation] += fmt.Sprintf(", and each list at most %d entries", n)
		}
		if sizeOf(short) <= room || n == 0 {
			return short
		}
	}
}

// namedNode is how a node is written when only its name is left.
type namedNode struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
}

// filterResult is extenderv1.ExtenderFilterResult, with nodes that are already encoded.
type filterResult struct {
	Nodes                                   *nodeList
	NodeNames                               *[]string
	FailedNodes, FailedAndUnresolvableNodes extenderv1.FailedNodesMap
	Error                                   string
}

type nodeList struct {
	Metadata struct{}          `json:"metadata"`
	Items    []json.RawMessage `json:"items"`
}

func (r Result) render() map[string]string {
	filters, priorities := map[string]filterResult{}, map[string]extenderv1.HostPriorityList{}
	preemptions, bindings := map[string]extenderv1.ExtenderPreemptionResult{}, map[string]extenderv1.ExtenderBindingResult{}
	for _, c := range r.Calls {
		if !c.shape.Replied {
			continue
		}
		switch c.Verb {
		case Filter:
			filters[c.Extender] = c.filterResult()
		case Prioritize:
			list := emptyIf[extenderv1.HostPriority](c.shape.List)
			for _, s := range c.Scores {
				list = append(list, extenderv1.HostPriority{Host: s.Node, Score: s.Score})
			}
			priorities[c.Extender] = list
		case Preempt:
			if c.Victims == nil && c.shape.List {
				c.Victims = map[string]*extenderv1.MetaVictims{}
			}
			preemptions[c.Extender] = extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: c.Victims}
		case Bind:
			bindings[c.Extender] = extenderv1.ExtenderBindingResult{Error: c.shape.Error}
		}
	}
	return map[string]string{
		FilterAnnotation: string(encode(filters)), PrioritizeAnnotation: string(encode(priorities)),
		PreemptAnnotation: string(encode(preemptions)), BindAnnotation: string(encode(bindings)),
	}
}

func emptyIf[T any](present bool) []T {
	if present {
		return []T{}
	}
	return nil
}

// encode is for types that cannot fail to encode.
func encode[T any](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}

func (c Call) filterResult() filterResult {
	result := filterResult{Error: c.shape.Error}
	if c.shape.Names {
		result.NodeNames = new(append([]string{}, c.Passed...))
	}
	if c.shape.Nodes {
		result.Nodes = &nodeList{Items: emptyIf[json.RawMessage](c.shape.List)}
		for _, object := range c.objects {
			var node v1.Node
			_ = json.Unmarshal(object.json, &node) // as much as the scheduler could read of it
			result.Nodes.Items = append(result.Nodes.Items, encode(node))
		}
		for i := 0; c.objects == nil && i < len(c.Passed); i++ {
			var node namedNode
			node.Metadata.Name = c.Passed[i]
			result.Nodes.Items = append(result.Nodes.Items, encode(node))
		}
	}
	failed := map[bool]extenderv1.FailedNodesMap{false: {}, true: {}}
	for _, refusal := range c.Refused {
		failed[refusal.Unresolvable][refusal.Node] = refusal.Reason
	}
	if c.shape.Failed {
		result.FailedNodes = failed[false]
	}
	if c.shape.Unresolvable {
		result.FailedAndUnresolvableNodes = failed[true]
	}
	return result
}

// pod returns a copy of the given pod as the result leaves it.
func (r Result) pod(given *v1.Pod) *v1.Pod {
	pod := given.DeepCopy()
	pod.APIVersion, pod.Kind, pod.Spec.NodeName = "v1", "Pod", r.Node
	reason, tried := map[State]string{
		Scheduled: "", Unschedulable: v1.PodReasonUnschedulable, Failed: v1.PodReasonSchedulerError, Preempted: v1.PodReasonPreemptionByScheduler,
	}[r.State]
	if tried || len(r.Calls) > 0 {
		pod.Annotations = r.annotations(given)
		maps.Copy(pod.Annotations, withoutResults(given.Annotations))
	}
	if !tried {
		return pod
	}
	condition := v1.PodCondition{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: reason, Message: r.Reason}
	switch r.State {
	case Scheduled:
		condition = v1.PodCondition{Type: v1.PodScheduled, Status: v1.ConditionTrue}
	case Preempted:
		condition.Type, condition.Status, pod.Status.Phase = v1.DisruptionTarget, v1.ConditionTrue, v1.PodFailed
	}
	pod.Status.Conditions = append(slices.DeleteFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == condition.Type }), condition)
	return pod
}
