package expander

import (
	"fmt"
	"math"
)

// ranking keeps the options with the lowest score.
type ranking struct {
	// score fails for an option that cannot be compared, which then loses to any that can.
	score func(Option) (float64, error)
	// worse gives the reason for dropping an option.
	worse func(score, best float64) string
	// tolerance also keeps scores within this fraction of the best.
	tolerance float64
}

func (r ranking) apply(options []Option) (Result, error) {
	scores := make([]float64, len(options))
	errs := make([]error, len(options))
	best := math.Inf(1)
	var failed []int
	for i, option := range options {
		scores[i], errs[i] = r.score(option)
		if errs[i] != nil {
			failed = append(failed, i)
		} else {
			best = min(best, scores[i])
		}
	}
	var warnings []Warning
	if len(failed) > 0 {
		err := fmt.Errorf("%d of %d options cannot be compared, such as %.200q: %w", len(failed), len(options), options[failed[0]].ID, errs[failed[0]])
		if len(failed) == len(options) {
			return Result{}, err
		}
		warnings = []Warning{{Err: err}}
	}
	result := partition(options, func(i int) string {
		switch {
		case errs[i] != nil:
			return errs[i].Error()
		case scores[i] > best+math.Abs(best)*r.tolerance:
			return r.worse(scores[i], best)
		}
		return ""
	})
	result.Warnings = warnings
	return result, nil
}
