package simulator

import (
	"time"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/kubemoor/kubemoor/schedext/simulator/internal/annotations"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/result"
)

// The first four annotations are kube-scheduler-simulator's. Each is a JSON object from an extender's urlPrefix to its latest reply.
const (
	FilterAnnotation     = annotations.FilterKey
	PrioritizeAnnotation = annotations.PrioritizeKey
	PreemptAnnotation    = annotations.PreemptKey
	BindAnnotation       = annotations.BindKey
	// ShortenedAnnotation is there only if the others were shortened, and says how.
	ShortenedAnnotation = annotations.ShortenedKey
)

// State is where a pod stands.
type State string

// The states of a pod.
const (
	// Waiting has not been tried.
	Waiting = State(result.Waiting)
	// Bound came with its node.
	Bound         = State(result.Bound)
	Scheduled     = State(result.Scheduled)
	Unschedulable = State(result.Unschedulable)
	// Failed met an error, such as an extender that is down.
	Failed = State(result.Failed)
	// Skipped is gated, finished, or another scheduler's.
	Skipped   = State(result.Skipped)
	Preempted = State(result.Preempted)
)

// Verb is a kind of call to an extender.
type Verb string

// The verbs.
const (
	Filter     = Verb(result.Filter)
	Prioritize = Verb(result.Prioritize)
	Preempt    = Verb(result.Preempt)
	Bind       = Verb(result.Bind)
)

// Result is what happened to a pod. Its slices are shared, and must not be changed.
type Result struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	State     State  `json:"state"`
	Node      string `json:"node,omitempty"`
	// Reason explains the state.
	Reason string `json:"reason,omitempty"`
	// Warnings name what was not modelled, and the errors that the scheduler ignores.
	Warnings []string `json:"warnings,omitempty"`
	// Refused are the nodes that the scheduler's own filters refused.
	Refused []Refusal `json:"refused,omitempty"`
	Calls   []Call    `json:"calls,omitempty"`
	// Ranking has the ten best nodes, the winner first.
	Ranking []Rank `json:"ranking,omitempty"`
	// Victims are the pods that were evicted for this one, as NAMESPACE/NAME.
	Victims  []string      `json:"victims,omitempty"`
	Duration time.Duration `json:"duration,omitempty"`
	// Shortened is set once the history has cut the lists to make room.
	Shortened bool `json:"shortened,omitempty"`
}

// Refusal is a node that cannot run the pod.
type Refusal struct {
	Node   string `json:"node"`
	Reason string `json:"reason"`
	// Unresolvable says that evicting pods would not help.
	Unresolvable bool `json:"unresolvable,omitempty"`
}

// Rank is a node's points: the scheduler's own, and the extenders' score × weight × 10.
type Rank struct {
	Node      string `json:"node"`
	Own       int64  `json:"own"`
	Extenders int64  `json:"extenders"`
}

// Score is a prioritizer's word on a node, before its weight.
type Score struct {
	Node  string `json:"node"`
	Score int64  `json:"score"`
}

// Call is one request to an extender, and its reply.
type Call struct {
	// Extender is its urlPrefix, without a password.
	Extender string        `json:"extender"`
	Verb     Verb          `json:"verb"`
	Weight   int64         `json:"weight,omitempty"`
	Offered  int           `json:"offered"`
	Duration time.Duration `json:"duration"`
	// Error is the reply's own, or what was wrong with the call.
	Error   string    `json:"error,omitempty"`
	Passed  []string  `json:"passed,omitempty"`
	Refused []Refusal `json:"refused,omitempty"`
	Scores  []Score   `json:"scores,omitempty"`
	// Victims is the reply to [Preempt].
	Victims map[string]*extenderv1.MetaVictims `json:"victims,omitempty"`
	// Node is the one to [Bind] to.
	Node string `json:"node,omitempty"`
}

// The model and the recorder have their own forms of these types, since they cannot import this package.

func publicResults(results []result.Result) []Result {
	all := make([]Result, len(results))
	for i, r := range results {
		all[i] = publicResult(r)
	}
	return all
}

func publicResult(r result.Result) Result {
	return Result{
		Namespace: r.Namespace,
		Name:      r.Name,
		State:     State(r.State),
		Node:      r.Node,
		Reason:    r.Reason,
		Warnings:  r.Warnings,
		Refused:   convert(r.Refused, publicRefusal),
		Calls:     convert(r.Calls, publicCall),
		Ranking:   convert(r.Ranking, func(r result.Rank) Rank { return Rank(r) }),
		Victims:   r.Victims,
		Duration:  r.Duration,
		Shortened: r.Shortened,
	}
}

func publicCall(c result.Call) Call {
	return Call{
		Extender: c.Extender,
		Verb:     Verb(c.Verb),
		Weight:   c.Weight,
		Offered:  c.Offered,
		Duration: c.Duration,
		Error:    c.Error,
		Passed:   c.Passed,
		Refused:  convert(c.Refused, publicRefusal),
		Scores:   convert(c.Scores, func(s result.Score) Score { return Score(s) }),
		Victims:  c.Victims,
		Node:     c.Node,
	}
}

func publicRefusal(r result.Refusal) Refusal { return Refusal(r) }

// convert keeps nil as nil.
func convert[From, To any](list []From, each func(From) To) []To {
	if list == nil {
		return nil
	}
	converted := make([]To, len(list))
	for i := range list {
		converted[i] = each(list[i])
	}
	return converted
}
