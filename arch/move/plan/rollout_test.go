package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/internal/packing"
	"github.com/kubemoor/kubemoor/arch/move"
)

func TestWhichOldPodARolloutEnds(t *testing.T) {
	// The pods are on a and b, and the first successor has started on b.
	for surge, remains := range map[int]string{0: "b", 1: "a"} {
		sim, err := packing.New([]*v1.Node{archtest.Node("a", "amd64"), archtest.Node("b", "amd64")}, nil, nil, nil)
		require.NoError(t, err)
		example := archtest.Pod("web", "multi")
		template, err := sim.NewTemplate(example, example.Spec)
		require.NoError(t, err)
		w := &workload{Workload: move.Workload{Surge: surge}, pods: []*pod{{index: 0}, {index: 1}}}
		r := &rehearsal{stage: &stage{model: &model{cluster: &cluster{pods: w.pods}}, sim: sim}}
		r.replicas = []packing.Replica{sim.Bind(template, "a"), sim.Bind(template, "b")}

		o := r.newRollout(w)
		o.started(sim.Bind(template, "b"))
		o.endSurplus()
		require.Len(t, o.old, 1)
		assert.Equal(t, remains, o.old[0].Node(), "with a surge of %d", surge)
	}
}

func TestANewRevisionHasAnotherReplicaSetsLabels(t *testing.T) {
	const hash = appsv1.DefaultDeploymentUniqueLabelKey
	s := &shape{example: archtest.Pod("web", "multi")}
	s.example.Labels = map[string]string{"app": "web", hash: "5f7c"}
	first := version{shape: s, revision: 1}.example().Labels
	second := version{shape: s, revision: 2}.example().Labels
	assert.Equal(t, "web", first["app"])
	assert.NotEqual(t, first[hash], second[hash])
	assert.Equal(t, "5f7c", version{shape: s}.example().Labels[hash])
}
