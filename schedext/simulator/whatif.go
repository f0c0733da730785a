package simulator

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/schedext/simulator/internal/model"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/realengine"
)

// UseRealEngine makes [Simulator.Schedule] start etcd, kube-apiserver and kube-scheduler on loopback for
// each run. They are taken from the directory, which may be empty, or from PATH. No other cluster is touched.
func (s *Simulator) UseRealEngine(assets string) error {
	engine, err := realengine.New(assets)
	if err != nil {
		return err
	}
	s.model.SetHooks(func(h *model.Hooks) { h.Engine = engine })
	return nil
}

// UseAdmission passes each pod through admit before it is first tried, as through a webhook. The
// pod takes the affinity, the tolerations and the annotations of the result. An error fails that pod.
func (s *Simulator) UseAdmission(admit func(ctx context.Context, pod *v1.Pod) (*v1.Pod, error)) {
	s.model.SetHooks(func(h *model.Hooks) { h.Admit = admit })
}

// OnProgress tells report how many of a run's pods have been tried.
func (s *Simulator) OnProgress(report func(done, total int)) {
	s.model.SetHooks(func(h *model.Hooks) { h.OnProgress = report })
}

// Reschedule unbinds the pods that came with a node, so that the next run places them
// afresh. Static pods and those of DaemonSets stay.
func (s *Simulator) Reschedule() { s.model.Reschedule() }

// UseLoadedConfig takes the scheduler configuration of a kube-scheduler-simulator export that was
// loaded, if there is one. If that has no extenders, the present ones stay.
func (s *Simulator) UseLoadedConfig() error { return s.model.UseLoadedConfig() }

// GetSecret gives a pull secret that was loaded, for a resolver of images. Secrets are in no snapshot.
func (s *Simulator) GetSecret(_ context.Context, namespace, name string) (*v1.Secret, error) {
	return s.model.GetSecret(namespace, name)
}

// Total adds up the nodes of one architecture, and what their pods request.
type Total struct {
	Architecture                        string
	Nodes, Pods                         int
	MilliCPU, AllocatableMilliCPU       int64
	MemoryBytes, AllocatableMemoryBytes int64
}

// Totals has one for each architecture, in the order of their first nodes.
func (s *Simulator) Totals() []Total {
	var totals []Total
	for _, node := range s.model.Overview().Nodes {
		at := slices.IndexFunc(totals, func(t Total) bool { return t.Architecture == node.Arch })
		if at < 0 {
			at = len(totals)
			totals = append(totals, Total{Architecture: node.Arch})
		}
		t := &totals[at]
		t.Nodes++
		t.Pods += int(node.Pods[0])
		t.MilliCPU += node.CPU[0]
		t.AllocatableMilliCPU += node.CPU[1]
		t.MemoryBytes += node.Memory[0]
		t.AllocatableMemoryBytes += node.Memory[1]
	}
	return totals
}

// GetNamespace gives the labels and annotations of a namespace that was loaded, for a placement policy.
func (s *Simulator) GetNamespace(_ context.Context, name string) (*v1.Namespace, error) {
	return s.model.GetNamespace(name)
}
