// Package archexp makes an [arch.Decider] a step that chooses node groups.
//
//	chain := expander.Chain(archexp.New(decider), expander.LeastWaste())
package archexp

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/expander"
)

// maxWait leaves most of the autoscaler's 5 seconds for the request and the other steps.
const maxWait = 2 * time.Second

// New returns a hard rule that keeps the groups on which the most pods can run,
// never one on which none can, and of those the preferred architecture. A group
// whose platform or pods are unknown is kept only if no other can run anything.
//
// It waits at most 2 seconds for registries. Give the decider an [arch.Cache], so
// that late answers are there for the autoscaler's next try.
func New(decider *arch.Decider) expander.Step {
	return expander.Step{Name: "arch", Hard: true, Expander: expander.Func(func(ctx context.Context, options []expander.Option) (expander.Result, error) {
		wait := maxWait
		if deadline, ok := ctx.Deadline(); ok {
			wait = min(wait, time.Until(deadline)/2)
		}
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		decisions, warnings := decideAll(ctx, decider, options)
		fits := make([]fit, len(options))
		for i, option := range options {
			fits[i] = measure(option, decisions)
		}
		result := choose(options, fits)
		result.Warnings = warnings
		return result, nil
	})}
}

// fit is how well an option's nodes suit its pods.
type fit struct {
	platform arch.Platform
	unknown  string // why it cannot be told
	runs     int
	score    int64
	refusal  string // why one of the pods cannot run
}

func measure(option expander.Option, decisions map[*expander.Pod]*arch.Decision) fit {
	var f fit
	if option.Node != nil {
		f.platform = arch.NodePlatform(option.Node.Labels)
	}
	counts := map[*arch.Decision]int{}
	var order []*arch.Decision
	for _, pod := range option.Pods {
		if decision := decisions[pod]; decision != nil {
			if counts[decision]++; counts[decision] == 1 {
				order = append(order, decision)
			}
		}
	}
	switch {
	case len(order) == 0:
		f.unknown = "it holds no readable pod"
	case f.platform == arch.Platform{} && slices.ContainsFunc(order, func(d *arch.Decision) bool { return d.Restricted }):
		f.unknown = "its template node is missing, or has no kubernetes.io/arch label"
	default:
		for _, decision := range order {
			if decision.Allows(f.platform) {
				f.runs += counts[decision]
				f.score += int64(counts[decision]) * decision.Score(f.platform)
			} else if f.refusal == "" {
				f.refusal = ": " + decision.Reason(f.platform)
			}
		}
	}
	return f
}

func choose(options []expander.Option, fits []fit) expander.Result {
	var best fit
	for _, f := range fits {
		if f.runs > best.runs || f.runs == best.runs && f.score > best.score {
			best = f
		}
	}
	var result expander.Result
	for i, f := range fits {
		var reason string
		switch {
		case f.unknown != "" && best.runs == 0:
		case f.unknown != "":
			reason = f.unknown
		case f.runs == 0:
			reason = "none of its pods can run there" + f.refusal
		case f.runs < best.runs:
			reason = fmt.Sprintf("it can run %d pods, and another group %d%s", f.runs, best.runs, f.refusal)
		case f.score < best.score:
			reason = best.platform.Architecture + " is preferred, and runs as many pods"
		}
		if reason == "" {
			result.Best = append(result.Best, options[i])
		} else {
			result.Dropped = append(result.Dropped, expander.Drop{ID: options[i].ID, Reason: reason})
		}
	}
	return result
}
