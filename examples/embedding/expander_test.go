package embedding

import (
	"context"
	"fmt"
	"log"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/expandertest"
)

// quota is an Expander that keeps the groups which may still grow by enough.
type quota map[string]int

func (q quota) BestOptions(_ context.Context, options []expander.Option) (result expander.Result, err error) {
	for _, option := range options {
		if left := q[option.ID]; option.NodeCount <= left {
			result.Best = append(result.Best, option)
		} else {
			result.Dropped = append(result.Dropped, expander.Drop{ID: option.ID, Reason: fmt.Sprint("its quota has ", left, " nodes left")})
		}
	}
	return result, nil
}

// An Expander of your own, as a hard rule before a built-in preference. grpcserver.New serves the chain.
func Example_expander() {
	chain := expander.Chain(
		expander.Step{Name: "quota", Hard: true, Expander: quota{"large": 0, "medium": 5, "small": 20}},
		expander.LeastNodes(),
	)
	result, err := chain.BestOptions(context.Background(), []expander.Option{
		expandertest.Option("large", 1), expandertest.Option("medium", 2), expandertest.Option("small", 4),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.IDs(), result.Dropped[0])
	// Output: [medium] {quota large its quota has 0 nodes left}
}
