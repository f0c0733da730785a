package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// livePod has its hash in its rules, as the API server puts it there for matchLabelKeys.
const livePod = `
metadata: {labels: {app: web, pod-template-hash: 5f7c}}
spec:
  topologySpreadConstraints:
  - {topologyKey: zone, matchLabelKeys: [pod-template-hash], labelSelector: &own {matchExpressions: [{key: pod-template-hash, operator: In, values: [5f7c]}]}}
  - {topologyKey: rack}
  affinity:
    podAffinity:
      preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {matchLabelKeys: [pod-template-hash], labelSelector: *own}}]
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{matchLabelKeys: [pod-template-hash], labelSelector: *own}]
`

func TestANewRevisionHasItsOwnHashInItsLabelsAndRules(t *testing.T) {
	live := new(v1.Pod)
	require.NoError(t, yaml.Unmarshal([]byte(livePod), live))
	before := live.DeepCopy()

	revised := asRevision(live, live.Spec, 2)
	assert.Equal(t, map[string]string{"app": "web", "pod-template-hash": "revision-2"}, revised.Labels)
	selectors := podSelectorsOf(&revised.Spec)
	require.Len(t, selectors, 3)
	for _, selector := range selectors {
		assert.Equal(t, []string{"revision-2"}, selector.MatchExpressions[0].Values)
	}
	assert.Equal(t, before, live)
}
