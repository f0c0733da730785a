// Package expander chooses which node group Cluster Autoscaler grows.
//
//	small := expander.Keep("at most 50 nodes", func(o expander.Option) bool { return o.NodeCount <= 50 })
//	cheapest, _ := expander.Cheapest(prices, expander.CheapestOptions{Tolerance: 0.05})
//	result, _ := expander.Chain(small, cheapest, expander.LeastWaste()).BestOptions(ctx, options)
//	fmt.Println(result.IDs(), result.Dropped)
//
// Package grpcserver serves an [Expander] to the autoscaler, and package policy
// builds one from a file. Packages prices, celrule and arch/archexp have more parts
// for a chain; expandertest and expandermock have those for tests.
package expander

//go:generate go tool -modfile=../.ci/tools.mod mockgen -write_command_comment=false -typed -package expandermock -destination expandermock/mocks.go . Expander,PriceSource
