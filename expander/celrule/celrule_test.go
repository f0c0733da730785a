package celrule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/celrule"
	"github.com/kubemoor/kubemoor/expander/expandertest"
)

func TestRules(t *testing.T) {
	small := expandertest.Option("small", 60, expandertest.Pods(2, "1", "1Gi")...)
	large := expandertest.Option("large", 3, expandertest.Pods(1000, "2", "1Gi")...)
	large.Node.Labels["tier"] = "gold"
	noon := func() time.Time { return time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC) }
	for expression, c := range map[string]struct{ want, warning string }{
		`nodeCount <= 50`:                    {"large", ""},
		`id.startsWith("sm")`:                {"small", ""},
		`size(pods) > 2`:                     {"large", ""},
		`now.getHours("Asia/Tokyo") == 12`:   {"", ""},
		`"tier" in node.metadata.labels`:     {"large", ""},
		`!("x" in pods[0].metadata.labels)`:  {"small large", ""},
		`node.metadata.labels["tier"] == ""`: {"small", "no such key"},

		`node.metadata.labels[?"tier"].orValue("") == "gold"`:                            {"large", ""},
		`quantity(node.status.capacity.memory) >= quantity("16Gi")`:                      {"small large", ""},
		`pods.all(p, p.spec.containers.all(c, quantity(c.resources.requests.cpu) < 2))`:  {"small", ""},
		`pods.all(p, p.spec.containers.all(c, c.image.matches("^registry[.]example/")))`: {"small large", ""},
	} {
		t.Run(expression, func(t *testing.T) {
			rule, err := celrule.New(expression, celrule.Options{Now: noon})
			require.NoError(t, err)
			result, err := rule.BestOptions(t.Context(), []expander.Option{small, large})
			require.NoError(t, err)
			assert.Equal(t, c.want, strings.Join(result.IDs(), " "))
			if c.warning == "" {
				assert.Empty(t, result.Warnings)
			} else {
				assert.ErrorContains(t, result.Warnings[0].Err, c.warning)
			}
			expandertest.TestExpander(t, rule)
		})
	}
}

func TestBadExpressionsFailAtLoad(t *testing.T) {
	for expression, want := range map[string]string{
		`nodeCount <=`:                        "column 13",
		`nodecount < 1`:                       "undeclared reference",
		`nodeCount + 1`:                       "not true or false",
		`id.matches("(")`:                     "column 12",
		`node.labels.x == ""`:                 `a Node has no field "labels"`,
		`pods.exists(p, p.spec.nodename==id)`: `a PodSpec has no field "nodename"`,
		`pods.all(a, pods.all(b, a != b))`:    "cost limit",
		strings.Repeat("true&&", 2000) + "id": "limit",
	} {
		_, err := celrule.New(expression, celrule.Options{})
		assert.ErrorContains(t, err, want, "%.40s", expression)
	}
}

func TestPodsAreDecodedOnlyIfRead(t *testing.T) {
	rule, err := celrule.New(`nodeCount > 0`, celrule.Options{})
	require.NoError(t, err)
	pod := expander.LazyPod(func() (*v1.Pod, error) { t.Error("decoded"); return nil, nil })
	result, err := rule.BestOptions(t.Context(), []expander.Option{{ID: "a", NodeCount: 1, Pods: []*expander.Pod{pod}}})
	require.NoError(t, err)
	assert.Len(t, result.Best, 1)
}

func TestTheCostLimitHoldsAtRunTime(t *testing.T) {
	rule, err := celrule.New(`!pods.all(p, true)`, celrule.Options{CostLimit: 4000})
	require.NoError(t, err)
	result, err := rule.BestOptions(t.Context(), []expander.Option{expandertest.Option("a", 5000, expandertest.Pods(5000, "1", "1")...)})
	require.NoError(t, err)
	assert.Len(t, result.Best, 1)
	assert.ErrorContains(t, result.Warnings[0].Err, "cost limit")
}
