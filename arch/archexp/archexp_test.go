package archexp_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archexp"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/expandertest"
)

func newStep(t *testing.T) (expander.Step, *archtest.Resolver) {
	resolver := new(archtest.Resolver)
	resolver.Set("amd", "linux/amd64")
	resolver.Set("arm", "linux/arm64")
	resolver.Set("multi", "linux/amd64", "linux/arm64")
	resolver.Set("mainframe", "linux/s390x")
	decider, err := arch.NewDecider(resolver, arch.DeciderOptions{Prefer: []string{"arm64"}})
	require.NoError(t, err)
	return archexp.New(decider), resolver
}

// options makes a group for each architecture, or "bare" for one without a template.
func options(architectures, images string) (all []expander.Option) {
	for _, name := range strings.Fields(architectures) {
		option := expander.Option{ID: name, NodeCount: 1}
		if name != "bare" {
			option.Node = archtest.Node(name, "linux/"+name)
		}
		for _, image := range strings.Fields(images) {
			option.Pods = append(option.Pods, expander.Pods(archtest.Pod("pod", image))...)
		}
		all = append(all, option)
	}
	return all
}

func TestChoice(t *testing.T) {
	step, _ := newStep(t)
	for _, c := range []struct{ name, groups, images, want, reason string }{
		{"arm64 is preferred", "amd64 arm64", "multi multi", "arm64", "arm64 is preferred"},
		{"more pods beat the preference", "amd64 arm64", "multi amd", "amd64", `image "amd" supports linux/amd64`},
		{"the larger half wins", "amd64 arm64", "amd arm arm", "arm64", "it can run 1 pods"},
		{"a useless last group is refused", "arm64", "amd", "", "none of its pods"},
		{"nothing runs anywhere", "amd64 arm64", "mainframe", "", "linux/s390x"},
		{"an unknown image gets no preference", "amd64 arm64", "missing", "amd64 arm64", ""},
		{"a known group beats one without a template", "bare amd64", "amd", "amd64", "template"},
		{"a missing template is no refusal", "bare arm64", "amd", "bare", "none of its pods"},
		{"missing pods are no refusal", "amd64 arm64", "", "amd64 arm64", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			result, err := step.BestOptions(t.Context(), options(c.groups, c.images))
			require.NoError(t, err)
			assert.Equal(t, c.want, strings.Join(result.IDs(), " "))
			if c.reason != "" {
				assert.Contains(t, result.Dropped[0].Reason, c.reason)
			}
		})
	}
	expandertest.TestExpander(t, step)
}

// offered makes a group that holds its own pods, as under the webhook.
func offered(id, architecture, images string) expander.Option {
	option := options(architecture, images)[0]
	option.ID = id
	return option
}

func TestGroupsThatHoldDifferentPods(t *testing.T) {
	_, resolver := newStep(t)
	plain, err := arch.NewDecider(resolver, arch.DeciderOptions{})
	require.NoError(t, err)
	preferring, err := arch.NewDecider(resolver, arch.DeciderOptions{Prefer: []string{"arm64"}})
	require.NoError(t, err)
	amd := offered("amd", "amd64", "multi multi amd")
	arm := offered("arm", "arm64", "multi multi")
	smallArm := offered("small-arm", "arm64", "multi")
	misfit := offered("misfit", "arm64", "multi multi multi multi amd")
	doubtful := offered("doubtful", "arm64", "multi missing")
	for _, c := range []struct {
		name    string
		step    expander.Step
		options []expander.Option
		want    string
	}{
		{"holding fewer pods is no fault", archexp.New(plain), []expander.Option{amd, arm, smallArm}, "amd arm small-arm"},
		{"holding one that cannot run is", archexp.New(plain), []expander.Option{misfit, smallArm}, "small-arm"},
		{"a preference does not count pods either", archexp.New(preferring), []expander.Option{amd, arm, smallArm}, "arm small-arm"},
		{"nor does the soft one", archexp.Prefer(preferring), []expander.Option{amd, arm, smallArm}, "arm small-arm"},
		{"an unknown image earns none", archexp.Prefer(preferring), []expander.Option{amd, doubtful}, "amd doubtful"},
		{"the soft one refuses nothing", archexp.Prefer(preferring), options("amd64 arm64", "mainframe"), "amd64 arm64"},
	} {
		result, err := c.step.BestOptions(t.Context(), c.options)
		require.NoError(t, err)
		assert.Equal(t, c.want, strings.Join(result.IDs(), " "), c.name)
	}
	expandertest.TestExpander(t, archexp.Prefer(preferring))
}

func TestASilentRegistryIsAskedOnceAndNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		step, resolver := newStep(t)
		resolver.Stall()
		began := time.Now()
		result, err := step.BestOptions(t.Context(), options("amd64 arm64", "amd amd amd"))
		require.NoError(t, err)
		assert.Equal(t, 2*time.Second, time.Since(began))
		assert.Len(t, result.Best, 2)
		require.ErrorIs(t, result.Warnings[0].Err, arch.ErrPending)
		assert.Equal(t, 1, resolver.Calls())
	})
}
