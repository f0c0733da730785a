package expander

import (
	"context"

	v1 "k8s.io/api/core/v1"
)

// The most node groups and distinct pods in one request, whether it is served or read from a file.
const (
	MaxOptions = 10_000
	MaxPods    = 200_000
)

// Expander narrows the autoscaler's options. Implementations are safe for
// concurrent use, and change none of their arguments.
type Expander interface {
	BestOptions(ctx context.Context, options []Option) (Result, error)
}

// Func makes a plain function an [Expander]. In a [Chain] it is a preference,
// even if it calls a hard rule; use [Wrap] for that.
type Func func(ctx context.Context, options []Option) (Result, error)

// BestOptions calls f.
func (f Func) BestOptions(ctx context.Context, options []Option) (Result, error) {
	return f(ctx, options)
}

// Option is one way to make room for pending pods.
type Option struct {
	// ID names the node group.
	ID string
	// NodeCount is how many nodes would be added.
	NodeCount int
	// Node is the group's template, without DaemonSet or static pods. It may be nil.
	Node *v1.Node
	// Pods would fit on the new nodes. Options may hold different pods, or none.
	Pods []*Pod
}

// Result is what an [Expander] chose, and why.
type Result struct {
	// Best are some of the options given. None means "do not scale up".
	Best []Option
	// Dropped has the reason for each of the others.
	Dropped []Drop
	// Warnings tell of steps that could not do all of their work.
	Warnings []Warning
}

// IDs lists the best options' node groups.
func (r Result) IDs() []string {
	ids := make([]string, len(r.Best))
	for i, option := range r.Best {
		ids[i] = option.ID
	}
	return ids
}

// Drop is why an option was not chosen. A [Step] fills in its own name.
type Drop struct {
	Step, ID, Reason string
}

// Warning is a failure that a step worked around. A [Step] fills in its own name.
type Warning struct {
	Step string
	Err  error
}

// partition keeps the options for which reason is empty.
func partition(options []Option, reason func(i int) string) Result {
	var result Result
	for i, option := range options {
		if why := reason(i); why != "" {
			result.Dropped = append(result.Dropped, Drop{ID: option.ID, Reason: why})
		} else {
			result.Best = append(result.Best, option)
		}
	}
	return result
}
