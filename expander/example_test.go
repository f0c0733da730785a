package expander_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/expandertest"
)

// A custom preference, chained between a hard rule and a built-in strategy.
func ExampleExpander() {
	reservedFirst := expander.Func(func(_ context.Context, options []expander.Option) (result expander.Result, _ error) {
		for _, option := range options {
			if strings.HasPrefix(option.ID, "reserved-") {
				result.Best = append(result.Best, option)
			} else {
				result.Dropped = append(result.Dropped, expander.Drop{ID: option.ID, Reason: "it is not paid for yet"})
			}
		}
		return result, nil // if that leaves nothing, the chain passes all options on
	})
	chain := expander.Chain(
		expander.Keep("budget", func(o expander.Option) bool { return o.NodeCount <= 50 }),
		expander.Step{Name: "reserved", Expander: reservedFirst},
		expander.LeastNodes(),
	)
	result, _ := chain.BestOptions(context.Background(), []expander.Option{
		{ID: "reserved-small", NodeCount: 80}, {ID: "reserved-large", NodeCount: 5}, {ID: "spot", NodeCount: 2},
	})
	fmt.Println(result.IDs())
	for _, drop := range result.Dropped {
		fmt.Printf("%s dropped %s: %s\n", drop.Step, drop.ID, drop.Reason)
	}
	// Output:
	// [reserved-large]
	// budget dropped reserved-small: it fails the rule budget
	// reserved dropped spot: it is not paid for yet
}

func ExamplePriceSource() {
	prices := new(expandertest.Prices)
	prices.Set("amd64", expander.Price{Hourly: 0.20})
	prices.Set("arm64", expander.Price{Hourly: 0.16})
	cheapest, _ := expander.Cheapest(prices, expander.CheapestOptions{})

	pods := expandertest.Pods(8, "1", "2Gi")
	result, _ := cheapest.BestOptions(context.Background(), []expander.Option{
		expandertest.Option("amd64", 2, pods...), expandertest.Option("arm64", 2, pods...),
	})
	fmt.Println(result.IDs(), result.Dropped[0].Reason)
	// Output: [arm64] it costs 25.0% more than the cheapest, for the work placed
}
