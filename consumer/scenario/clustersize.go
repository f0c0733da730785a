package scenario

import (
	"context"
	"errors"
	"math"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/consumer"
)

// ClusterSize uses 60% of each node's CPU, then reserves more than fits, and checks
// that the cluster grows. Set growsOnLoad for an autoscaler that reacts to use, to
// check that the load alone adds a node too; Cluster Autoscaler and Karpenter do not.
func ClusterSize(ctx context.Context, t Target, growsOnLoad bool) (err error) {
	nodes, err := t.Consumer.Nodes(ctx)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		w, failed := t.Consumer.ConsumePercentOfNode(ctx, node.Name, v1.ResourceCPU, 60)
		if failed != nil {
			return failed
		}
		defer cleanUp(ctx, &err, w.Close)
	}
	grown := func() error { return t.Consumer.WaitForNodes(ctx, len(nodes)+1, math.MaxInt) }
	if growsOnLoad {
		if err := t.run(step{"waiting for the load to add a node", grown}); err != nil {
			return err
		}
	}
	if nodes, err = t.Consumer.Nodes(ctx); err != nil {
		return err
	} else if len(nodes) == 0 {
		return errors.New("the cluster has no ready, schedulable node")
	}
	request := int64(math.MaxInt64)
	replicas := 1
	for _, node := range nodes {
		request = min(request, node.Allocatable.Cpu().MilliValue()/2+1)
	}
	for _, node := range nodes {
		replicas += int(node.Allocatable.Cpu().MilliValue() / request)
	}
	reserved, err := t.Consumer.Reserve(ctx, newName("reserve"), replicas, consumer.Amount{Millicores: request}.ResourceList())
	if err != nil {
		return err
	}
	defer cleanUp(ctx, &err, reserved.Close)
	return t.run(
		step{"waiting for pending pods to add a node", grown},
		step{"waiting for them to run", func() error { return reserved.WaitForReplicas(ctx, replicas) }},
	)
}
