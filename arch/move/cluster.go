package move

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
)

// Cluster is what a move needs of Kubernetes. Implementations are safe for concurrent use.
type Cluster interface {
	// Snapshot lists the nodes, and the workloads of one namespace or, for "", of all.
	Snapshot(ctx context.Context, namespace string) (*Snapshot, error)
	// Workload reads one workload afresh. Its error wraps [ErrGone] if there is none.
	Workload(ctx context.Context, ref Ref) (Workload, error)
	// DryRun returns the pod as admission would store it, and stores nothing.
	DryRun(ctx context.Context, pod *v1.Pod) (*v1.Pod, error)
	// Evict removes this very pod, if it is still there. Its error wraps [ErrBudget] while a disruption
	// budget forbids that. With force, a pod that is not Ready is then deleted all the same.
	Evict(ctx context.Context, pod *v1.Pod, force bool) error
	// UpdateOrder stores what change makes of the workload's order, unless change returns an error.
	// change is called again if the order was changed meanwhile. An empty order is removed.
	UpdateOrder(ctx context.Context, ref Ref, change func(*Order) error) error
}

// Errors of a [Cluster].
var (
	ErrGone   = errors.New("the workload is gone")
	ErrBudget = errors.New("a disruption budget allows no eviction")
)
