package plan

import (
	"bytes"
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/arch/move"
	"github.com/kubemoor/kubemoor/schedext/simulator"
)

// newSimulator has the nodes and the snapshot's volumes. It scores a sample of a hundred
// nodes for each pod, as a large cluster's scheduler may, so that its time grows only with the pods.
func newSimulator(snapshot *move.Snapshot, nodes []*v1.Node) (*simulator.Simulator, error) {
	config := &schedulerv1.KubeSchedulerConfiguration{PercentageOfNodesToScore: new(int32(1))}
	sim, err := simulator.New(config, simulator.Options{HistoryBytes: 1})
	if err != nil {
		return nil, err
	}
	if err := sim.AddNodes(nodes...); err != nil {
		return nil, err
	}
	if err := loadVolumes(sim, snapshot); err != nil {
		return nil, err
	}
	return sim, nil
}

// loadVolumes goes by way of JSON, since the simulator takes volumes and claims only from files.
func loadVolumes(sim *simulator.Simulator, snapshot *move.Snapshot) error {
	if len(snapshot.Volumes) == 0 {
		return nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	for _, volume := range snapshot.Volumes {
		typed := *volume
		typed.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolume"}
		if err := encoder.Encode(typed); err != nil {
			return err
		}
	}
	for _, claim := range snapshot.Claims {
		typed := *claim
		typed.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
		if err := encoder.Encode(typed); err != nil {
			return err
		}
	}
	return sim.Load("the volumes", &text)
}

// forSimulation gives a copy of the pod that any scheduler takes, that evicts nothing, and that is on the node if one is named.
func forSimulation(p *v1.Pod, spec v1.PodSpec, node string) *v1.Pod {
	copied := &v1.Pod{Spec: spec}
	copied.ObjectMeta = metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, Labels: p.Labels, OwnerReferences: p.OwnerReferences}
	copied.Spec.NodeName = node
	copied.Spec.SchedulerName = ""
	copied.Spec.SchedulingGates = nil
	copied.Spec.Priority = new(int32(0))
	return copied
}
