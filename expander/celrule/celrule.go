// Package celrule makes a hard rule for node groups from a CEL expression.
//
//	rule, err := celrule.New(`!id.startsWith("gpu-") || now.getHours() < 18`, celrule.Options{})
//
// The expression sees id (string), nodeCount (int), now (timestamp), and node and
// pods, shaped like their YAML. Beside CEL's standard functions it has optional
// values, the string, list and set extensions, and quantity("4Gi"), which is a double.
package celrule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
	_ "time/tzdata" // for now.getHours("Europe/Paris") in an image without zone files

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/internal/files/quantity"
)

const maxExpressionLength = 8 << 10

// Options configure a rule.
type Options struct {
	// CostLimit bounds the operations for one option. The default, a million, is
	// the API server's for one expression.
	CostLimit uint64
	// Now replaces the clock.
	Now func() time.Time
}

// New compiles the expression. It refuses one that is not boolean, names a field
// that pods or nodes do not have, or would pass the cost limit at ordinary sizes.
//
// An option on which it cannot be evaluated, such as one without a template, is
// kept with a warning: a fault must not stop a scale-up.
func New(expression string, opts Options) (expander.Step, error) {
	program, checked, err := compile(expression, cmp.Or(opts.CostLimit, 1_000_000))
	if err != nil {
		return expander.Step{}, err
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return expander.Step{Name: "keep", Hard: true, Expander: rule{expression, program, opts.Now, judgesSize(checked)}}, nil
}

// JudgesSize reports whether a step from [New] reads nodeCount or the number of pods. Such a
// rule can refuse every option of a large backlog, and the autoscaler never asks for less.
func JudgesSize(step expander.Step) bool {
	r, ok := step.Expander.(rule)
	return ok && r.judgesSize
}

func compile(expression string, costLimit uint64) (cel.Program, *cel.Ast, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	env, err := cel.NewEnv(
		cel.Variable("id", cel.StringType), cel.Variable("nodeCount", cel.IntType), cel.Variable("now", cel.TimestampType),
		cel.Variable("node", object), cel.Variable("pods", cel.ListType(object)),
		cel.Function("quantity", cel.Overload("quantity_string", []*cel.Type{cel.StringType}, cel.DoubleType, cel.UnaryBinding(parseQuantity))),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings(), ext.Lists(), ext.Sets(),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		cel.ParserExpressionSizeLimit(maxExpressionLength), cel.ParserRecursionLimit(64),
	)
	if err != nil {
		return nil, nil, err
	}
	checked, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, nil, fmt.Errorf("column %d of the expression: %s", first.Location.Column()+1, first.Message)
	}
	if output := checked.OutputType(); !output.IsExactType(cel.BoolType) && !output.IsExactType(cel.DynType) {
		return nil, nil, fmt.Errorf("the expression gives %s, not true or false", output)
	}
	if err := checkFields(checked); err != nil {
		return nil, nil, err
	}
	if cost, err := env.EstimateCost(checked, ordinarySizes{}); err != nil {
		return nil, nil, err
	} else if cost.Max > costLimit {
		return nil, nil, fmt.Errorf("the expression would cost about %d operations for %d pods, and the cost limit is %d", cost.Max, ordinaryPods, costLimit)
	}
	program, err := env.Program(checked, cel.CostLimit(costLimit), cel.InterruptCheckFrequency(100), cel.EvalOptions(cel.OptOptimize))
	return program, checked, err
}

func parseQuantity(text ref.Val) ref.Val {
	s, _ := text.Value().(string)
	q, err := quantity.Parse(s)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.Double(q.AsApproximateFloat64())
}

type rule struct {
	expression string
	program    cel.Program
	now        func() time.Time
	judgesSize bool
}

func (r rule) BestOptions(ctx context.Context, options []expander.Option) (expander.Result, error) {
	var result expander.Result
	var failures []error
	shared := &request{now: r.now()}
	for _, option := range options {
		keep, err := r.evaluate(ctx, variables{shared, option})
		if err != nil {
			failures = append(failures, fmt.Errorf("%.200q: %w", option.ID, err))
		}
		if keep || err != nil {
			result.Best = append(result.Best, option)
		} else {
			result.Dropped = append(result.Dropped, expander.Drop{ID: option.ID, Reason: "it fails the rule " + r.expression})
		}
	}
	if len(failures) > 0 {
		result.Warnings = []expander.Warning{{
			Err: fmt.Errorf("kept %d of %d options on which the rule cannot be evaluated, such as %w", len(failures), len(options), failures[0]),
		}}
	}
	return result, nil
}

func (r rule) evaluate(ctx context.Context, v variables) (bool, error) {
	value, _, err := r.program.ContextEval(ctx, v)
	if err != nil {
		return false, err
	}
	keep, ok := value.Value().(bool)
	if !ok {
		return false, errors.New("the result is not true or false")
	}
	return keep, nil
}
