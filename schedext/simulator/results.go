package simulator

import (
	"github.com/kubemoor/kubemoor/schedext/simulator/annotations"
	"github.com/kubemoor/kubemoor/schedext/simulator/result"
)

// The types of package [result], which documents them.
type (
	// Result is what happened to a pod.
	Result = result.Result
	// State is where a pod stands.
	State = result.State
	// Verb is a kind of call to an extender.
	Verb = result.Verb
	// Call is one request to an extender, and its reply.
	Call = result.Call
	// Refusal is a node that cannot run the pod.
	Refusal = result.Refusal
	// Rank is a node's points.
	Rank = result.Rank
	// Score is a prioritizer's word on a node.
	Score = result.Score
)

// The states of a pod.
const (
	Waiting       = result.Waiting
	Bound         = result.Bound
	Scheduled     = result.Scheduled
	Unschedulable = result.Unschedulable
	Failed        = result.Failed
	Skipped       = result.Skipped
	Preempted     = result.Preempted
)

// The verbs.
const (
	Filter     = result.Filter
	Prioritize = result.Prioritize
	Preempt    = result.Preempt
	Bind       = result.Bind
)

// The keys of package [annotations].
const (
	FilterAnnotation     = annotations.FilterKey
	PrioritizeAnnotation = annotations.PrioritizeKey
	PreemptAnnotation    = annotations.PreemptKey
	BindAnnotation       = annotations.BindKey
	ShortenedAnnotation  = annotations.ShortenedKey
)
