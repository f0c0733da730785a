package config_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubemoor/kubemoor/internal/testing/samples"
	"github.com/kubemoor/kubemoor/nanny/config"
	"github.com/kubemoor/kubemoor/nanny/nannytest"
)

const head = "apiVersion: nannyconfig/v1alpha1\nkind: NannyConfiguration\n"

func TestReloading(t *testing.T) {
	dir := t.TempDir()
	flags := []config.Setting{{Name: "cpu", Base: new(resource.MustParse("10m")), ExtraPerNode: new(resource.MustParse("1m"))}, {Name: "memory"}}
	e := config.NewEstimator(flags, config.Options{Source: config.FromDir(dir)})
	_, err := e.ScaleWithNodes(1)
	require.ErrorContains(t, err, "not been read")
	estimate := func() string {
		got, err := e.ScaleWithNodes(10)
		require.NoError(t, err)
		return got.Requests.Cpu().String() + " " + got.Requests.Memory().String()
	}
	edit := func(text string) error {
		require.NoError(t, os.WriteFile(filepath.Join(dir, config.Key), []byte(text), 0o600))
		_, err := e.Reload(t.Context())
		return err
	}
	_, err = e.Reload(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "20m 0", estimate(), "without a file the flags count")

	for form, text := range samples.Saved(head + "baseCPU: 1\ncpuPerNode: '0'\nbaseMemory: 1Mi\nmemoryPerNode: 0.5Mi\n") {
		require.NoError(t, edit(head))
		require.NoError(t, edit(text), form)
		assert.Equal(t, "1010m 6Mi", estimate(), form)
	}
	for text, want := range map[string]string{
		"":                             "gone or empty",
		head + "baseCPU: lots":         `:3: baseCPU: "lots"`,
		head + "baseCPU: 1e999999999":  ":3: baseCPU",
		head + "memoryPerNode: -1Mi":   "negative",
		head + "baseCPUs: 1":           `:3: unknown field "baseCPUs"`,
		head + "baseCPU: [":            "NannyConfiguration:",
		"apiVersion: nannyconfig/v2\n": ":1:",
	} {
		require.ErrorContains(t, edit(text), want)
		assert.Equal(t, "1010m 6Mi", estimate())
	}
}

func TestOnlyTheLiteralZeroIsUnset(t *testing.T) {
	flags := []config.Setting{
		{Name: "cpu", Base: new(resource.MustParse("40m")), ExtraPerNode: new(resource.MustParse("1m"))},
		{Name: "memory", Base: new(resource.MustParse("40Mi")), ExtraPerNode: new(resource.MustParse("1Mi"))},
	}
	for text, want := range map[string]string{
		"cpuPerNode: 0m\nmemoryPerNode: 0Mi":  "40m 40Mi",
		"cpuPerNode: '0.0'\nmemoryPerNode: 0": "40m 1040Mi",
		"cpuPerNode: '0'\nmemoryPerNode: ''":  "1040m 1040Mi",
	} {
		source := func(context.Context) ([]byte, error) { return []byte(head + text), nil }
		e := config.NewEstimator(flags, config.Options{Source: source})
		_, err := e.Reload(t.Context())
		require.NoError(t, err)
		got, err := e.ScaleWithNodes(1000)
		require.NoError(t, err)
		assert.Equal(t, want, got.Requests.Cpu().String()+" "+got.Requests.Memory().String(), text)
	}
}

func TestAConfigMapMayBeMissingOrUnreachable(t *testing.T) {
	configMaps := new(nannytest.ConfigMaps)
	source := config.FromGetter(configMaps, "nanny")
	text, err := source(t.Context())
	require.NoError(t, err)
	assert.Empty(t, text)
	configMaps.Set("nanny", map[string]string{config.Key: head})
	text, err = source(t.Context())
	require.NoError(t, err)
	assert.Equal(t, head, string(text))
	configMaps.Fail(errors.New("down"))
	_, err = source(t.Context())
	assert.ErrorIs(t, err, config.ErrUnreachable)
}
