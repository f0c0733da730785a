package policy_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/expandertest"
	"github.com/kubemoor/kubemoor/expander/policy"
	"github.com/kubemoor/kubemoor/internal/testing/samples"
)

const customHead = "apiVersion: kubemoor/v1\nkind: ExpanderPolicy\nsteps:\n"

var customSteps = map[string]policy.StepBuilder{
	"atMost": func(settings policy.Settings) (expander.Expander, error) {
		limit := struct{ Nodes int }{Nodes: 1}
		err := settings.Decode(&limit)
		return expander.Keep("inner", func(o expander.Option) bool { return o.NodeCount <= limit.Nodes }), err
	},
	"broken":  func(policy.Settings) (expander.Expander, error) { panic("oops") },
	"nothing": func(policy.Settings) (expander.Expander, error) { return nil, nil },
}

func TestCustomSteps(t *testing.T) {
	options := []expander.Option{expandertest.Option("two", 2), expandertest.Option("three", 3)}
	for steps, want := range map[string][]string{"- at-most: {nodes: 2}\n": {"two"}, "- atMost\n": {}} {
		for form, text := range samples.Saved(customHead + steps) {
			p, err := policy.Parse(t.Context(), "inline", []byte(text), policy.Options{Steps: customSteps})
			require.NoError(t, err, form)
			result, err := p.BestOptions(t.Context(), options)
			require.NoError(t, err)
			assert.Equal(t, want, result.IDs())
			assert.Equal(t, "atMost", result.Dropped[0].Step)
		}
	}
}

func TestBadCustomSteps(t *testing.T) {
	for text, want := range map[string]string{
		customHead + "- atMost: {noods: 2}": `inline:4: atMost: json: unknown field "noods"`,
		customHead + "- broken":             "inline:4: broken: its builder panicked: oops",
		customHead + "- nothing":            "its builder gave nothing",
		customHead + "- atLeast":            "priority, atMost, broken, nothing",
		"":                                  "inline:1: it has apiVersion",
	} {
		_, err := policy.Parse(t.Context(), "inline", []byte(text), policy.Options{Steps: customSteps})
		assert.ErrorContains(t, err, want)
	}
	for name, want := range map[string]string{"Cheapest": "name of another step", "my-step": "letters and digits"} {
		_, err := policy.Parse(t.Context(), "inline", nil, policy.Options{Steps: map[string]policy.StepBuilder{name: customSteps["atMost"]}})
		assert.ErrorContains(t, err, want)
	}
}

func TestAParsedPolicyFollowsTheFilesThatItNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		prefer := func(group string) {
			require.NoError(t, os.WriteFile(filepath.Join(dir, "priorities"), []byte("1: ["+group+"]"), 0o600))
		}
		prefer("a")
		p, err := policy.Parse(t.Context(), filepath.Join(dir, "inline"), []byte(customHead+"- priority: {source: priorities}"), policy.Options{})
		require.NoError(t, err)
		go func() { assert.NoError(t, p.Start(t.Context())) }()
		prefer("b")
		time.Sleep(2 * time.Second)
		result, err := p.BestOptions(t.Context(), []expander.Option{{ID: "a"}, {ID: "b"}})
		require.NoError(t, err)
		assert.Equal(t, []string{"b"}, result.IDs())
	})
}
