// Package expander chooses which node group Cluster Autoscaler grows.
//
//	open := expander.Keep("not retired", func(o expander.Option) bool { return !strings.HasPrefix(o.ID, "old-") })
//	cheapest, _ := expander.Cheapest(prices, expander.CheapestOptions{Tolerance: 0.05})
//	result, _ := expander.Chain(open, cheapest, expander.LeastWaste()).BestOptions(ctx, options)
//	fmt.Println(result.IDs(), result.Dropped)
//
// Package grpcserver serves an [Expander] to the autoscaler, and package policy
// builds one from a file. Packages prices, celrule and arch/archexp have more parts
// for a chain; expandertest and expandermock have those for tests.
package expander

//go:generate go tool -modfile=../.ci/tools.mod mockgen -write_command_comment=false -typed -package expandermock -destination expandermock/mocks.go . Expander,PriceSource,Rule
