package schedext

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MaxScore is the best score that a [Prioritizer] can give.
const MaxScore int64 = 10

// Filter says which nodes cannot run a pod. Like every plug-in it is called
// concurrently, and must not change its arguments.
type Filter interface {
	// Filter returns a verdict for each node, in order, or nil to pass them all.
	// An error fails this attempt, shows in the pod's events, and makes the
	// scheduler try again after a back-off, or skip an ignorable extender; see [ErrNotYet].
	Filter(ctx context.Context, pod *v1.Pod, nodes []*v1.Node) ([]Verdict, error)
}

// Verdict is a [Filter]'s word on one node. The zero value passes it.
type Verdict struct {
	// Reason refuses the node. Events count nodes by reason, so leave the node's name out.
	Reason string
	// Unresolvable says that evicting pods from the node would not help.
	Unresolvable bool
}

// Passed reports whether the node can run the pod.
func (v Verdict) Passed() bool { return v == Verdict{} }

// Prioritizer rates the nodes that can run a pod.
type Prioritizer interface {
	// Prioritize returns a score from 0 to [MaxScore] for each node, in order, or
	// nil to give them all 0. The scheduler ignores an error.
	Prioritize(ctx context.Context, pod *v1.Pod, nodes []*v1.Node) ([]int64, error)
}

// Preemptor reviews the evictions that the scheduler is considering for a pod.
type Preemptor interface {
	// Preempt returns the candidates that may go ahead, and may change their victims.
	Preempt(ctx context.Context, pod *v1.Pod, candidates []Candidate) ([]Candidate, error)
}

// Candidate is a node, and the pods that would have to leave it.
type Candidate struct {
	// Node has only its name if the handler knows nothing more: the scheduler sends
	// no Node objects with this verb.
	Node          *v1.Node
	Victims       []Victim
	PDBViolations int64
}

// Victim is a pod that would be evicted.
type Victim struct {
	UID types.UID
	// Pod is nil under nodeCacheCapable: true.
	Pod *v1.Pod
}

// Binder binds pods to nodes in the scheduler's place.
type Binder interface {
	Bind(ctx context.Context, binding Binding) error
}

// Binding assigns a pod to a node.
type Binding struct {
	Namespace, Name string
	UID             types.UID
	Node            string
}

// NodeLister supplies the nodes that the scheduler only names.
type NodeLister interface {
	// Nodes returns a node for each name, in order, and nil for one that it has
	// not seen. The nodes are shared, and must not be changed.
	Nodes(ctx context.Context, names []string) ([]*v1.Node, error)
}

// Detail is how much of a node is filled in.
type Detail int

// The details, from the most to the least.
const (
	WholeNodes Detail = iota
	NamesAndLabels
	NamesOnly
)

// Detailer is a plug-in that needs, or a [NodeLister] that keeps, less than
// [WholeNodes]. For such a plug-in, requests are scanned and not decoded, which is
// many times faster.
type Detailer interface {
	NodeDetail() Detail
}

// detailOf gives the most detail that any of the values needs.
func detailOf[T any](values ...T) Detail {
	most := NamesOnly
	for _, value := range values {
		d, ok := any(value).(Detailer)
		if !ok {
			return WholeNodes
		}
		most = min(most, d.NodeDetail())
	}
	return most
}

// FilterFunc makes a plain function a [Filter].
type FilterFunc func(ctx context.Context, pod *v1.Pod, nodes []*v1.Node) ([]Verdict, error)

// Filter calls f.
func (f FilterFunc) Filter(ctx context.Context, pod *v1.Pod, nodes []*v1.Node) ([]Verdict, error) {
	return f(ctx, pod, nodes)
}

// PredicateFunc makes a function of one node a [Filter].
type PredicateFunc func(pod *v1.Pod, node *v1.Node) Verdict

// Filter calls f for each node.
func (f PredicateFunc) Filter(_ context.Context, pod *v1.Pod, nodes []*v1.Node) ([]Verdict, error) {
	verdicts := make([]Verdict, len(nodes))
	for i, node := range nodes {
		verdicts[i] = f(pod, node)
	}
	return verdicts, nil
}

// PrioritizerFunc makes a plain function a [Prioritizer].
type PrioritizerFunc func(ctx context.Context, pod *v1.Pod, nodes []*v1.Node) ([]int64, error)

// Prioritize calls f.
func (f PrioritizerFunc) Prioritize(ctx context.Context, pod *v1.Pod, nodes []*v1.Node) ([]int64, error) {
	return f(ctx, pod, nodes)
}

// PreemptorFunc makes a plain function a [Preemptor].
type PreemptorFunc func(ctx context.Context, pod *v1.Pod, candidates []Candidate) ([]Candidate, error)

// Preempt calls f.
func (f PreemptorFunc) Preempt(ctx context.Context, pod *v1.Pod, candidates []Candidate) ([]Candidate, error) {
	return f(ctx, pod, candidates)
}

// BinderFunc makes a plain function a [Binder].
type BinderFunc func(ctx context.Context, binding Binding) error

// Bind calls f.
func (f BinderFunc) Bind(ctx context.Context, binding Binding) error { return f(ctx, binding) }
