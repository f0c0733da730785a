// Package archexp makes an [arch.Decider] a step that chooses node groups.
//
//	chain := expander.Chain(archexp.Protect(decider), cheapest, archexp.Prefer(decider), expander.LeastWaste())
//
// Each step waits at most 2 seconds for registries. Give the decider an [arch.Cache],
// so that late answers are there for the autoscaler's next try.
package archexp

import (
	"context"
	"fmt"
	"math"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/expander"
)

// New returns a hard rule that drops the groups which were offered pods that cannot run
// there. Without the webhook that can be every group, and then those with the fewest such pods
// stay, but never one that can run none. A group whose platform or pods are unknown is kept
// only if no other can run anything.
//
// If the decider has a preference, only the preferred of those groups are kept, whatever
// they cost. To let price decide first, use [Protect] and [Prefer].
func New(decider *arch.Decider) expander.Step {
	return expander.Step{Name: "arch", Hard: true, Expander: judge(decider, func(fits []fit) {
		refuseMisfits(fits)
		keepPreferred(fits)
	})}
}

// Protect is [New] without the preference, whatever the decider or its policy prefers.
func Protect(decider *arch.Decider) expander.Step {
	return expander.Step{Name: "arch", Hard: true, Expander: judge(decider, refuseMisfits)}
}

// Prefer returns a preference for the groups of the decider's most wanted architecture
// that all of their pods are known to support. After [expander.Cheapest] it breaks ties.
func Prefer(decider *arch.Decider) expander.Step {
	return expander.Step{Name: "prefer", Expander: judge(decider, keepPreferred)}
}

// judge measures each option, and drops those to which choose gives a reason.
func judge(decider *arch.Decider, choose func([]fit)) expander.Func {
	return func(ctx context.Context, options []expander.Option) (expander.Result, error) {
		decisions, warnings := decideAll(ctx, decider, options)
		fits := make([]fit, len(options))
		for i, option := range options {
			fits[i] = measure(option, decisions)
		}
		choose(fits)
		result := expander.Result{Warnings: warnings}
		for i, f := range fits {
			if f.dropped == "" {
				result.Best = append(result.Best, options[i])
			} else {
				result.Dropped = append(result.Dropped, expander.Drop{ID: options[i].ID, Reason: f.dropped})
			}
		}
		return result, nil
	}
}

// fit is how well an option's nodes suit its pods.
type fit struct {
	platform arch.Platform
	// unknown says why it cannot be told.
	unknown string
	// runs and misfits count the pods that can and cannot run there, and refusal says why one cannot.
	runs, misfits int
	refusal       string
	// score is the lowest preference among the pods that can.
	score int64
	// dropped is the reason, once there is one.
	dropped string
}

func measure(option expander.Option, decisions map[*expander.Pod]*arch.Decision) fit {
	var f fit
	if option.Node != nil {
		f.platform = arch.NodePlatform(option.Node.Labels)
	}
	counts := map[*arch.Decision]int{}
	var distinct []*arch.Decision
	for _, pod := range option.Pods {
		decision := decisions[pod]
		if decision == nil {
			continue
		}
		counts[decision]++
		if counts[decision] == 1 {
			distinct = append(distinct, decision)
		}
	}
	if len(distinct) == 0 {
		return fit{unknown: "it holds no readable pod"}
	}
	for _, decision := range distinct {
		switch {
		case decision.Restricted && f.platform == arch.Platform{}:
			return fit{unknown: "its template node is missing, or has no kubernetes.io/arch label"}
		case !decision.Allows(f.platform):
			f.misfits += counts[decision]
			if f.refusal == "" {
				f.refusal = decision.Reason(f.platform)
			}
		case f.runs == 0:
			f.runs = counts[decision]
			f.score = decision.Score(f.platform)
		default:
			f.runs += counts[decision]
			f.score = min(f.score, decision.Score(f.platform))
		}
	}
	return f
}

func refuseMisfits(fits []fit) {
	fewest := math.MaxInt
	for _, f := range fits {
		if f.runs > 0 {
			fewest = min(fewest, f.misfits)
		}
	}
	anyRuns := fewest != math.MaxInt
	for i, f := range fits {
		switch {
		case f.unknown != "" && !anyRuns:
		case f.unknown != "":
			fits[i].dropped = f.unknown
		case f.runs == 0:
			fits[i].dropped = "none of its pods can run there: " + f.refusal
		case f.misfits > fewest:
			fits[i].dropped = fmt.Sprintf("it can run %d pods of the %d that it would be bought for: %s", f.runs, f.runs+f.misfits, f.refusal)
		}
	}
}

func keepPreferred(fits []fit) {
	var best fit
	for _, f := range fits {
		if f.dropped == "" && f.score > best.score {
			best = f
		}
	}
	for i, f := range fits {
		if f.dropped == "" && f.score < best.score {
			fits[i].dropped = best.platform.Architecture + " is preferred"
		}
	}
}
