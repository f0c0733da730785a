package expandertest

import (
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/expander"
)

// TestExpander checks that e accounts for every option, changes none, and copes
// with what the autoscaler may leave out. Run it with the race detector.
func TestExpander(t *testing.T, e expander.Expander) {
	pods := Pods(4, "500m", "1Gi")
	broken := expander.LazyPod(func() (*v1.Pod, error) { return nil, errors.New("undecodable") })
	cases := map[string]func() []expander.Option{
		"no options": func() []expander.Option { return nil },
		"one option": func() []expander.Option { return []expander.Option{Option("a", 1, pods...)} },
		"several options": func() []expander.Option {
			return []expander.Option{Option("a", 1, pods...), Option("b", 2, pods[:2]...)}
		},
		"no template":      func() []expander.Option { return []expander.Option{{ID: "a", NodeCount: 1}, Option("b", 1, pods...)} },
		"no pods or nodes": func() []expander.Option { return []expander.Option{Option("a", 0), Option("b", 0)} },
		"an undecodable pod": func() []expander.Option {
			options := []expander.Option{Option("a", 1, pods...), Option("b", 1)}
			options[1].Pods = []*expander.Pod{broken}
			return options
		},
	}
	for name, build := range cases {
		t.Run(name, func(t *testing.T) {
			options := build()
			var wg sync.WaitGroup
			for range 4 {
				wg.Go(func() {
					result, err := e.BestOptions(t.Context(), options)
					assert.NoError(t, err)
					accounted := result.IDs()
					for _, drop := range result.Dropped {
						assert.NotEmpty(t, drop.Reason)
						accounted = append(accounted, drop.ID)
					}
					assert.ElementsMatch(t, expander.Result{Best: options}.IDs(), accounted)
				})
			}
			wg.Wait()
			for i, fresh := range build() {
				assert.Equal(t, fresh.ID, options[i].ID)
				assert.Equal(t, fresh.Node, options[i].Node)
			}
			assert.Equal(t, Pods(4, "500m", "1Gi"), pods)
		})
	}
}

// TestPriceSource checks a source that newSource makes from hourly prices by node group.
func TestPriceSource(t *testing.T, newSource func(t *testing.T, hourly map[string]float64) expander.PriceSource) {
	hourly := map[string]float64{"small": 0.0416, "large": 12.5, "reserved": 0}
	source := newSource(t, hourly)
	t.Run("a listed group has its price, with or without a template", func(t *testing.T) {
		for id, want := range hourly {
			for _, option := range []expander.Option{Option(id, 3), {ID: id}} {
				price, err := source.Price(t.Context(), option)
				require.NoError(t, err)
				assert.InDelta(t, want, price.Hourly, 1e-12)
			}
		}
	})
	t.Run("another group has none", func(t *testing.T) {
		for _, id := range []string{"smal", "small-2", ""} {
			_, err := source.Price(t.Context(), Option(id, 1))
			assert.ErrorIs(t, err, expander.ErrNoPrice)
		}
	})
}
