//go:build !race

// The race detector would make these take minutes.

package plan_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/arch/move"
	"github.com/kubemoor/kubemoor/arch/move/plan"
)

var seeds = flag.Uint64("seeds", 1, "how many seeded clusters of each size are planned")

func seededStatus(t *testing.T, seed uint64, pods int) move.Status {
	return survey(t, seeded(seed, pods, 8), move.SurveyOptions{})
}

func TestASeededPlanIsNearItsLowerBoundWithAnyList(t *testing.T) {
	for pods, most := range map[int]float64{600: 1.10, 3000: 1.05} {
		for seed := range *seeds {
			t.Run(fmt.Sprintf("%d pods, seed %d", pods, seed), func(t *testing.T) {
				t.Parallel()
				status := seededStatus(t, seed, pods)
				short := makePlan(t, status, shortened(longList(t), tenTypes...), plan.Options{})
				long := makePlan(t, status, longList(t), plan.Options{})
				for _, s := range []plan.Scenario{short.Repacked, short.After, long.Repacked, long.After} {
					t.Logf("%.3f times the bound", s.Monthly/s.LowerBound)
					assert.Greater(t, s.Monthly, s.LowerBound)
					assert.LessOrEqual(t, s.Monthly, most*s.LowerBound)
				}
				t.Logf("%.3f times the short list's", long.After.Monthly/short.After.Monthly)
				assert.LessOrEqual(t, long.After.Monthly, 1.01*short.After.Monthly)
				assert.Positive(t, long.Saving)
			})
		}
	}
}

func TestASeededPlanHoldsWithOtherLuck(t *testing.T) {
	cases := []struct{ pods, rehearsals, mostFailures int }{{60, 1000, 20}, {600, 100, 50}}
	for _, c := range cases {
		for seed := range *seeds {
			t.Run(fmt.Sprintf("%d pods, seed %d", c.pods, seed), func(t *testing.T) {
				t.Parallel()
				source, nodeTypes, err := readPrices(t, longList(t))
				require.NoError(t, err)
				failed, err := plan.FailedRehearsals(t.Context(), seededStatus(t, seed, c.pods), source, plan.Options{Types: nodeTypes}, c.rehearsals)
				require.NoError(t, err)
				t.Logf("a pod finds no room in %d of %d", failed, c.rehearsals)
				assert.LessOrEqual(t, failed, c.mostFailures)
			})
		}
	}
}

func TestEqualPricesSaveASeededClusterNothing(t *testing.T) {
	list := listHeader + awsLike(strings.Fields("c7i m7i r7i c7g m7g r7g"), allSizes, 1)
	for seed := range *seeds {
		p := makePlan(t, seededStatus(t, seed, 600), list, plan.Options{})
		assert.Positive(t, p.TotalSaving, "seed %d", seed)
		assert.Less(t, p.Saving, 0.01*p.Repacked.Monthly, "seed %d", seed)
	}
}

func TestASeededClusterAlwaysGetsTheSamePlan(t *testing.T) {
	list := shortened(longList(t), tenTypes...)
	first := makePlan(t, seededStatus(t, 1, 60), list, plan.Options{})
	assert.Equal(t, first, makePlan(t, seededStatus(t, 1, 60), list, plan.Options{}))
}

// shortened keeps the rows of a list that have one of the words.
func shortened(list string, words ...string) string {
	header, rows, _ := strings.Cut(list, "\n")
	kept := []string{header}
	for row := range strings.SplitSeq(rows, "\n") {
		for _, word := range words {
			if strings.Contains(row, word+",") {
				kept = append(kept, row)
			}
		}
	}
	return strings.Join(kept, "\n")
}

var tenTypes = []string{"m7i.xlarge", "m7i.2xlarge", "m7i.4xlarge", "c7i.2xlarge", "r7i.2xlarge", "m7g.xlarge", "m7g.2xlarge", "m7g.4xlarge", "c7g.2xlarge", "r7g.2xlarge"}
