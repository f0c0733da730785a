package plan

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubemoor/kubemoor/arch/internal/packing"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
)

// version is a shape's pod as the scheduler gets it at some time.
type version struct {
	shape *shape
	// required is the only architecture that it may use, and preferred the one that it would rather.
	required, preferred string
	// hasMoved says that its requests are scaled by the performance ratio.
	hasMoved bool
	// revision, if set, gives it another ReplicaSet.
	revision int
}

// stage is the scheduler's model, with nodes and pods of the plan's.
type stage struct {
	*model
	sim       *packing.Simulation
	templates map[version]packing.Template
	// err is the first failure of the model, after which nothing that it says counts.
	err error
	// work grows with each pod that is placed or bound.
	work int
}

func (m *model) newStage() *stage {
	s := &stage{model: m, templates: map[version]packing.Template{}}
	s.sim, s.err = packing.New(nil, nil, m.status.Snapshot.Volumes, m.status.Snapshot.Claims)
	return s
}

func (s *stage) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// specOf adds what the webhook would.
func (s *stage) specOf(v version) v1.PodSpec {
	spec := v.shape.spec
	if v.hasMoved {
		spec = v.shape.specFor(s.status.To)
		scaleCPU(&spec, v.shape.workload.cpuRatio)
	}
	if v.required != "" {
		spec.NodeSelector = labels.Merge(spec.NodeSelector, labels.Set{v1.LabelArchStable: v.required})
	}
	if v.required != "" || v.preferred != "" {
		tolerate(&spec, s.archTaints)
	}
	if v.preferred != "" {
		spec.Affinity = spec.Affinity.DeepCopy()
		editor := affinity.Editor{Spec: &spec}
		// The scheduler scales the weights, so that a lone one counts in full.
		editor.Add(affinity.Want{Preferred: []affinity.Preference{{Architecture: v.preferred, Weight: 1}}}, false)
	}
	return spec
}

func (s *stage) template(v version) (t packing.Template, ok bool) {
	t, ok = s.templates[v]
	if ok {
		return t, true
	}
	example := v.shape.example
	spec := s.specOf(v)
	if v.revision > 0 {
		example = asRevision(example, spec, v.revision)
		spec = example.Spec
	}
	t, err := s.sim.NewTemplate(example, spec)
	if err != nil {
		s.fail(fmt.Errorf("%s: %w", v.shape.workload.Ref, err))
		return t, false
	}
	s.templates[v] = t
	return t, true
}

func (s *stage) bind(v version, n *node) (placed packing.Replica) {
	s.work += workOfBinding
	if t, ok := s.template(v); ok {
		placed = s.sim.Bind(t, n.Name)
	}
	return placed
}

// place gives the scheduler's reason if it finds no node.
func (s *stage) place(ctx context.Context, v version) (placed packing.Replica, refusal string) {
	t, ok := s.template(v)
	if !ok {
		return placed, s.err.Error()
	}
	s.work += workOfPlacing(len(s.sim.Nodes))
	return s.sim.Place(ctx, t)
}

// hasRoomInAll reports whether the nodes that a pod may use have, all together, the CPU and memory for so many more.
func (s *stage) hasRoomInAll(v version, count int) bool {
	t, ok := s.template(v)
	return ok && s.sim.HasRoomInAll(t, count)
}

// addNodes adds them with their daemons.
func (s *stage) addNodes(nodes ...*node) {
	given := make([]*v1.Node, len(nodes))
	for i, n := range nodes {
		given[i] = n.Node
	}
	s.fail(s.sim.AddNodes(given...))
	for _, n := range nodes {
		for _, daemon := range n.daemons {
			s.bind(version{shape: daemon}, n)
		}
	}
}
