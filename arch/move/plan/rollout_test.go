package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/internal/packing"
	"github.com/kubemoor/kubemoor/arch/move"
)

func TestWhichOldPodARolloutEnds(t *testing.T) {
	// The pods are on a and b, and the first successor has started on b.
	cases := map[string]struct {
		surge              int
		architectureOfB    string
		nodeOfRemainingPod string
	}{
		"the one beside the new pod":               {1, "amd64", "a"},
		"with no surge, the one that is replaced":  {0, "amd64", "b"},
		"of unlike pods, the one that is replaced": {1, "arm64", "b"},
	}
	for name, c := range cases {
		sim, err := packing.New([]*v1.Node{archtest.Node("a", "amd64"), archtest.Node("b", "amd64")}, nil, nil, nil)
		require.NoError(t, err)
		example := archtest.Pod("web", "multi")
		template, err := sim.NewTemplate(example, example.Spec)
		require.NoError(t, err)
		w := &workload{Workload: move.Workload{Surge: c.surge}}
		s := &shape{workload: w}
		w.pods = []*pod{{shape: s, home: &node{architecture: "amd64"}}, {shape: s, home: &node{architecture: c.architectureOfB}, index: 1}}
		r := &rehearsal{stage: &stage{model: &model{cluster: &cluster{pods: w.pods}}, sim: sim}}
		r.replicas = []packing.Replica{sim.Bind(template, "a"), sim.Bind(template, "b")}

		o := r.newRollout(w)
		o.started(sim.Bind(template, "b"))
		o.endSurplus()
		require.Len(t, o.old, 1)
		assert.Equal(t, c.nodeOfRemainingPod, o.old[0].Node(), name)
	}
}
