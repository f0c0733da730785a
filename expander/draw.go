package expander

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"sync"
)

// RandomOptions configure the steps that draw lots.
type RandomOptions struct {
	// Rand makes draws repeatable. The step locks around it, so give each step its own.
	Rand rand.Source
}

// uniform returns a function for numbers in [0, 1).
func (o RandomOptions) uniform() func() float64 {
	if o.Rand == nil {
		return rand.Float64
	}
	var mu sync.Mutex
	random := rand.New(o.Rand)
	return func() float64 {
		mu.Lock()
		defer mu.Unlock()
		return random.Float64()
	}
}

// Random keeps one option.
func Random(opts RandomOptions) Step {
	uniform := opts.uniform()
	return Step{Name: "random", Expander: Func(func(_ context.Context, options []Option) (Result, error) {
		drawn := int(uniform() * float64(len(options)))
		return partition(options, func(i int) string {
			if i == drawn {
				return ""
			}
			return fmt.Sprintf("it was not drawn, at odds of 1 in %d", len(options))
		}), nil
	})}
}

// Tier is a set of node groups that are drawn from together.
type Tier []Share

// Share gives a weight to the node groups that match.
type Share struct {
	// Match is an unanchored regular expression for IDs.
	Match string
	// Weight is above zero and at most a billion. The options that match divide it
	// equally, and an option that matches several shares gets a part of each.
	Weight float64
}

// Validate reports a bad pattern or weight.
func (s Share) Validate() error {
	if _, err := regexp.Compile(s.Match); err != nil {
		return err
	}
	if valid := s.Weight > 0 && s.Weight <= 1e9; !valid {
		return fmt.Errorf("weight %v is not above zero and at most a billion", s.Weight)
	}
	return nil
}

type weightedPattern struct {
	*regexp.Regexp
	weight float64
}

// Tiers draws one option, by weight, from the first tier that matches any. With no
// match it keeps them all.
func Tiers(tiers []Tier, opts RandomOptions) (Step, error) {
	if len(tiers) == 0 {
		return Step{}, errors.New("there are no tiers")
	}
	compiled := make([][]weightedPattern, len(tiers))
	for i, tier := range tiers {
		if len(tier) == 0 {
			return Step{}, fmt.Errorf("tier %d is empty", i+1)
		}
		for j, share := range tier {
			if err := share.Validate(); err != nil {
				return Step{}, fmt.Errorf("tier %d, share %d: %w", i+1, j+1, err)
			}
			compiled[i] = append(compiled[i], weightedPattern{regexp.MustCompile(share.Match), share.Weight})
		}
	}
	uniform := opts.uniform()
	return Step{Name: "tiers", Expander: Func(func(_ context.Context, options []Option) (Result, error) {
		for number, tier := range compiled {
			weights, total := weigh(tier, options)
			if total == 0 {
				continue
			}
			drawn := draw(weights, uniform()*total)
			return partition(options, func(i int) string {
				switch {
				case i == drawn:
					return ""
				case weights[i] == 0:
					return fmt.Sprintf("it is not in tier %d, the first with a match", number+1)
				}
				return fmt.Sprintf("it was not drawn from tier %d, at a chance of %.3g%%", number+1, 100*weights[i]/total)
			}), nil
		}
		return Result{Best: options}, nil
	})}, nil
}

func weigh(tier []weightedPattern, options []Option) (weights []float64, total float64) {
	weights = make([]float64, len(options))
	for _, share := range tier {
		var matches []int
		for i, option := range options {
			if share.MatchString(option.ID) {
				matches = append(matches, i)
			}
		}
		for _, i := range matches {
			part := share.weight / float64(len(matches))
			weights[i] += part
			total += part
		}
	}
	return weights, total
}

// draw finds the weight that covers the point, or the last one if rounding leaves none.
func draw(weights []float64, point float64) (drawn int) {
	for i, weight := range weights {
		if weight == 0 {
			continue
		}
		drawn = i
		point -= weight
		if point < 0 {
			break
		}
	}
	return drawn
}
