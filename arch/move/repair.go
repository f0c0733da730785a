package move

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/internal/record"
)

// PrepareRepair gives a step for each misplaced workload, and changes nothing.
func (m *Mover) PrepareRepair(ctx context.Context, status Status) []*Step {
	var steps []*Step
	for _, row := range status.Workloads {
		if row.State == Misplaced {
			steps = append(steps, &Step{Row: row, Leaving: row.misplaced, Skip: m.whyNotRepaired(ctx, row, status.Snapshot)})
		}
	}
	return steps
}

// whyNotRepaired makes sure that a replacement has somewhere to go, and cannot land in the same way.
func (m *Mover) whyNotRepaired(ctx context.Context, row Row, snapshot *Snapshot) string {
	if !row.Replaceable() {
		return whyNotReplaceable(row.Kind)
	}
	w, err := m.cluster.Workload(ctx, row.Ref)
	if err != nil {
		return err.Error()
	}
	admitted, err := m.cluster.DryRun(ctx, probePod(w))
	if err != nil {
		return err.Error()
	}
	reason := "no node would take its replacement"
	for _, node := range snapshot.Nodes {
		selected, _ := nodeaffinity.GetRequiredNodeAffinity(admitted).Match(node) // what cannot be parsed selects nothing
		switch {
		case !selected || !Tolerates(&admitted.Spec, node):
		case row.Decision.Allows(arch.NodePlatform(node.Labels)):
			reason = ""
		case !slices.Contains(admitted.Spec.SchedulingGates, v1.PodSchedulingGate{Name: record.Gate}):
			return "its replacement could land on " + node.Name + " and be misplaced again; is the webhook running?"
		}
	}
	return reason
}

// Repair evicts the misplaced pods of the steps that are not skipped, each once.
func (m *Mover) Repair(ctx context.Context, steps []*Step) []Event {
	var results []Event
	for _, step := range steps {
		if step.Skip != "" {
			continue
		}
		t := &trip{Mover: m, step: step, evicted: map[types.UID]bool{}}
		if err := t.evictMisplaced(ctx); err != nil {
			results = append(results, t.say(Stopped, err.Error()))
		} else {
			results = append(results, t.say(Arrived, fmt.Sprintf("evicted its misplaced pods: %d", len(step.Leaving))))
		}
	}
	return results
}

// evictMisplaced takes a pod that serves, as under emulation, only while all the others do.
func (t *trip) evictMisplaced(ctx context.Context) error {
	for _, pod := range t.inEvictionOrder(t.step.Leaving) {
		err := until(ctx, t.opts.Timeout, func() (bool, error) {
			w, err := t.current(ctx)
			if err == nil && pod.Ready() && !w.healthy() {
				err = errNotReady
			}
			if err == nil {
				err = t.cluster.Evict(ctx, pod.Pod, true)
			}
			return err == nil, err
		})
		if err != nil {
			return err
		}
		t.evicted[pod.UID] = true
	}
	return nil
}
