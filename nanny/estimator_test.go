package nanny_test

import (
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubemoor/kubemoor/internal/testing/property"
	"github.com/kubemoor/kubemoor/nanny"
	"github.com/kubemoor/kubemoor/nanny/nannytest"
)

func grows(name v1.ResourceName, base, extra string) nanny.Resource {
	return nanny.Resource{Name: name, Base: resource.MustParse(base), ExtraPerNode: resource.MustParse(extra)}
}

func linear(resources ...nanny.Resource) nanny.LinearEstimator {
	return nanny.LinearEstimator{Resources: resources}
}

func TestLinear(t *testing.T) {
	for _, c := range []struct {
		r     nanny.Resource
		nodes uint64
		want  string
	}{
		{grows("cpu", "40m", "0.5m"), 3, "42m"},
		{grows("cpu", "0.1", "0.1"), 2, "300m"},
		{grows("memory", "0", "4.5Mi"), 3, "13824Ki"},
		{grows("memory", "1", "0.1"), 1, "2"},
		{grows("memory", "0", "0"), 9, "0"},
		{grows("memory", "1", "1Ki"), math.MaxUint64, "18889465931478580853761"},
		{grows("cpu", "0", "1k"), 1e19, "10e21"},
	} {
		got, err := linear(c.r).ScaleWithNodes(c.nodes)
		require.NoError(t, err)
		assert.Equal(t, string(c.r.Name)+"="+c.want+" / "+string(c.r.Name)+"="+c.want, nannytest.Format(got))
	}
}

func TestExponentialSteps(t *testing.T) {
	for minimum, want := range map[uint64][]int64{16: {16, 24, 36, 54, 81, 121}, 0: {0, 1, 2, 3, 4, 6, 9, 13, 19, 28, 42, 63, 94, 141}} {
		var steps []int64
		for nodes := range uint64(100) {
			got, err := nanny.ExponentialEstimator{Resources: []nanny.Resource{grows("cpu", "0", "1")}, ScaleFactor: 1.5, MinClusterSize: minimum}.ScaleWithNodes(nodes)
			require.NoError(t, err)
			steps = append(steps, got.Requests.Cpu().Value())
		}
		assert.Equal(t, want, slices.Compact(steps))
	}
}

func TestBadEstimators(t *testing.T) {
	cpu := grows("cpu", "1", "1")
	for want, e := range map[string]nanny.ResourceEstimator{
		"cpu has a negative": linear(grows("cpu", "1", "-1m")),
		"ephemeral-storage":  linear(grows("storage", "1", "1")),
		"twice":              linear(cpu, cpu),
		"no resource":        linear(),
		"factor 1 ":          nanny.ExponentialEstimator{Resources: []nanny.Resource{cpu}, ScaleFactor: 1},
		"factor NaN":         nanny.ExponentialEstimator{Resources: []nanny.Resource{cpu}, ScaleFactor: math.NaN()},
	} {
		_, err := e.ScaleWithNodes(1)
		assert.ErrorContains(t, err, want)
	}
}

func TestEstimatorContract(t *testing.T) {
	resources := []nanny.Resource{grows("cpu", "1", "0.5m"), grows("memory", "1Gi", "1Mi")}
	fake := new(nannytest.Estimator)
	fake.Set(nannytest.Resources("cpu=1", ""))
	for _, e := range []nanny.ResourceEstimator{fake, linear(resources...), nanny.ExponentialEstimator{Resources: resources, ScaleFactor: 1 + 1e-12}} {
		nannytest.TestResourceEstimator(t, e)
	}
}

func drawResource(t *property.T, name v1.ResourceName) nanny.Resource {
	amounts := []string{"0", "1n", "0.3m", "0.5m", "7m", "1", "4.5Mi", "3G"}
	return grows(name, property.OneOf(t, amounts...), property.OneOf(t, amounts...))
}

func TestExponentialStaysWithinItsBounds(t *testing.T) {
	property.Check(t, func(t *property.T) {
		r := drawResource(t, property.OneOf(t, []v1.ResourceName{"cpu", "memory"}...))
		e := nanny.ExponentialEstimator{Resources: []nanny.Resource{r}, ScaleFactor: 1 + 0.001*math.Pow(49_000, t.Float64()), MinClusterSize: uint64(t.Between(0, 200))}
		nodes := t.Uint64N(math.MaxUint64) >> t.IntN(64) // every order of magnitude
		at := func(e nanny.ResourceEstimator, nodes uint64) *big.Rat {
			got, err := e.ScaleWithNodes(nodes)
			require.NoError(t, err)
			q := got.Requests[r.Name]
			stored := resource.MustParse(q.String())
			value, _ := new(big.Rat).SetString(stored.AsDec().String())
			return value
		}
		least := at(linear(r), nodes)
		got := at(e, nodes)
		assert.GreaterOrEqual(t, got.Cmp(least), 0)
		assert.GreaterOrEqual(t, at(e, nodes+1).Cmp(got), 0)
		assert.True(t, nodes < e.MinClusterSize || got.Cmp(least.Mul(least, new(big.Rat).SetFloat64(e.ScaleFactor))) <= 0)
	})
}
