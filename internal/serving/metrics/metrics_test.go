package metrics_test

import (
	"errors"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/internal/serving/metrics"
)

func TestASecondRegistrationIsAnErrorAndNoPanic(t *testing.T) {
	registry := prometheus.NewRegistry()
	first := metrics.In(registry)
	second := metrics.In(registry)
	reloaded := first.Reloads("policy")
	second.Reloads("policy")
	require.NoError(t, first.Err())
	require.ErrorContains(t, second.Err(), "duplicate")
	require.Error(t, metrics.In(nil).Err())

	reloaded(errors.New("bad edit"))
	families, err := registry.Gather()
	require.NoError(t, err)
	assert.Equal(t, "kubemoor_policy_reload_failing", families[0].GetName())
	assert.InDelta(t, 1, families[0].GetMetric()[0].GetGauge().GetValue(), 0)
}
