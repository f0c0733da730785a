package expander_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/expandertest"
	"github.com/kubemoor/kubemoor/internal/testing/property"
)

func groups(ids ...string) (options []expander.Option) {
	for i, id := range ids {
		options = append(options, expandertest.Option(id, i+1))
	}
	return options
}

func run(t *testing.T, e expander.Expander, options ...expander.Option) expander.Result {
	t.Helper()
	result, err := e.BestOptions(t.Context(), options)
	require.NoError(t, err)
	return result
}

func must(step expander.Step, err error) expander.Step {
	if err != nil {
		panic(err)
	}
	return step
}

func answer(best ...string) expander.Func {
	return func(context.Context, []expander.Option) (expander.Result, error) {
		return expander.Result{Best: groups(best...)}, nil
	}
}

func not(id string) expander.Step {
	return expander.Keep("not "+id, func(o expander.Option) bool { return o.ID != id })
}

func TestChain(t *testing.T) {
	failing := new(expandertest.Expander)
	failing.Fail(errors.New("down"))
	panicking := expander.Keep("bug", func(expander.Option) bool { panic("oops") })
	rule := not("a")
	for _, c := range []struct {
		name    string
		steps   []expander.Expander
		want    []string
		warning string
	}{
		{"an empty chain keeps all", nil, []string{"a", "b", "c"}, ""},
		{"each step gets what the last left", []expander.Expander{not("a"), expander.LeastNodes()}, []string{"b"}, ""},
		{"a hard rule runs on the last option", []expander.Expander{expander.LeastNodes(), not("a")}, []string{}, ""},
		{"a rule stays hard in a nested chain", []expander.Expander{expander.LeastNodes(), expander.Chain(&rule)}, []string{}, ""},
		{"a preference is not asked about the last option", []expander.Expander{expander.LeastNodes(), failing}, []string{"a"}, ""},
		{"a preference never leaves nothing", []expander.Expander{answer()}, []string{"a", "b", "c"}, "only a hard rule"},
		{"a failure is skipped and the rules hold", []expander.Expander{not("a"), failing, not("b")}, []string{"c"}, "down"},
		{"a panic is skipped", []expander.Expander{panicking, not("b")}, []string{"a", "c"}, "oops"},
		{"a nil step is skipped", []expander.Expander{nil, not("b")}, []string{"a", "c"}, "skipped"},
		{"a step cannot bring an option back", []expander.Expander{not("a"), answer("c", "a")}, []string{"c"}, ""},
		{"an invented answer is no refusal", []expander.Expander{expander.Step{Hard: true, Expander: answer("x")}}, []string{"a", "b", "c"}, "not offered"},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := run(t, expander.Chain(c.steps...), groups("a", "b", "c")...)
			assert.Equal(t, c.want, result.IDs())
			assert.Len(t, result.Dropped, 3-len(c.want))
			if c.warning == "" {
				assert.Empty(t, result.Warnings)
			} else {
				assert.ErrorContains(t, result.Warnings[0].Err, c.warning)
			}
		})
	}
}

func TestTheLastOfDuplicateIDsCounts(t *testing.T) {
	result := run(t, expander.Chain(), groups("a", "b", "a")...)
	assert.Equal(t, []string{"a", "b"}, result.IDs())
	assert.Equal(t, 3, result.Best[0].NodeCount)
}

func TestHardRulesRunAfterAStepTookAllTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := new(expandertest.Expander)
		rule := new(expandertest.Expander)
		slow.Stall()
		rule.Drop("a", "forbidden")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		result, err := expander.Chain(slow, expander.Step{Name: "rule", Hard: true, Expander: rule}).BestOptions(ctx, groups("a", "b"))
		require.NoError(t, err)
		assert.Equal(t, []expander.Drop{{Step: "rule", ID: "a", Reason: "forbidden"}}, result.Dropped)
	})
}

func preferences() []expander.Expander {
	prices := new(expandertest.Prices)
	prices.Set("a", expander.Price{Hourly: 1})
	prices.Set("b", expander.Price{Hourly: 2})
	seeded := func() expander.RandomOptions { return expander.RandomOptions{Rand: rand.NewPCG(1, 2)} }
	return []expander.Expander{
		expander.LeastWaste(), expander.MostPods(), expander.LeastNodes(), expander.Random(seeded()),
		must(expander.Priority(map[int][]string{1: {"a|c"}})), must(expander.Cheapest(prices, expander.CheapestOptions{})),
		must(expander.Tiers([]expander.Tier{{{Match: "[bc]", Weight: 1}}}, seeded())),
	}
}

func TestEveryStrategyKeepsTheContract(t *testing.T) {
	for i, e := range append(preferences(), not("a"), new(expandertest.Expander)) {
		t.Run(fmt.Sprint(i), func(t *testing.T) { expandertest.TestExpander(t, e) })
	}
	expandertest.TestPriceSource(t, func(_ *testing.T, hourly map[string]float64) expander.PriceSource {
		prices := new(expandertest.Prices)
		for id, price := range hourly {
			prices.Set(id, expander.Price{Hourly: price})
		}
		return prices
	})
}

func TestTheResultIsAlwaysASubset(t *testing.T) {
	property.Check(t, func(t *property.T) {
		options := make([]expander.Option, t.Between(1, 6))
		for i := range options {
			o := expandertest.Option(property.OneOf(t, "a", "b", "c", "d", ""), t.Between(-1, 3),
				expandertest.Pods(t.Between(0, 3), "1", "1Gi")...)
			if t.Bool() {
				o.Node = nil
			}
			options[i] = o
		}
		pool := append(preferences(), answer("x", "a"), answer())
		hard := t.Bool()
		if hard {
			pool = append(pool, not("a"), not("b"))
		}
		steps := property.SomeOf(t, 0, 5, pool...)
		result, err := expander.Chain(steps...).BestOptions(context.Background(), options)
		require.NoError(t, err)
		assert.Subset(t, options, result.Best)
		assert.True(t, hard || len(result.Best) > 0)
	})
}
