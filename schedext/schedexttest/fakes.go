// Package schedexttest has fakes for the interfaces of [schedext], and the
// contract suites that their adapters pass. Each fake's zero value is ready, is safe
// for concurrent use, and has Fail, Stall and Calls.
package schedexttest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/internal/fault"
	"github.com/kubemoor/kubemoor/schedext"
)

// Plugin is a Filter, Prioritizer, Preemptor and Detailer that answers from tables
// by node name. Set its fields before use.
type Plugin struct {
	fault.Injector
	// Detail is what it claims to need.
	schedext.Detail
	// Verdicts refuses nodes. Preempt spares those that are unresolvable.
	Verdicts map[string]schedext.Verdict
	Scores   map[string]int64

	mu      sync.Mutex
	offered []*v1.Node
}

// Offered returns the nodes of the latest call.
func (p *Plugin) Offered() []*v1.Node {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.offered)
}

func answer[T schedext.Verdict | int64](ctx context.Context, p *Plugin, table map[string]T, nodes []*v1.Node) ([]T, error) {
	p.mu.Lock()
	p.offered = slices.Clone(nodes)
	p.mu.Unlock()
	if err := fault.Enter(ctx, &p.Injector); err != nil {
		return nil, err
	}
	answers := make([]T, len(nodes))
	for i, node := range nodes {
		answers[i] = table[node.Name]
	}
	return answers, nil
}

// Filter implements [schedext.Filter].
func (p *Plugin) Filter(ctx context.Context, _ *v1.Pod, nodes []*v1.Node) ([]schedext.Verdict, error) {
	return answer(ctx, p, p.Verdicts, nodes)
}

// Prioritize implements [schedext.Prioritizer].
func (p *Plugin) Prioritize(ctx context.Context, _ *v1.Pod, nodes []*v1.Node) ([]int64, error) {
	return answer(ctx, p, p.Scores, nodes)
}

// Preempt implements [schedext.Preemptor].
func (p *Plugin) Preempt(ctx context.Context, pod *v1.Pod, candidates []schedext.Candidate) ([]schedext.Candidate, error) {
	return schedext.PreemptWhere(p).Preempt(ctx, pod, candidates)
}

// Cluster is a NodeLister and Binder in memory.
type Cluster struct {
	fault.Injector
	mu    sync.Mutex
	nodes map[string]*v1.Node
	pods  map[string]schedext.Binding
}

// SetNodes adds or replaces nodes.
func (c *Cluster) SetNodes(nodes ...*v1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nodes == nil {
		c.nodes = map[string]*v1.Node{}
	}
	for _, node := range nodes {
		c.nodes[node.Name] = node.DeepCopy()
	}
}

// DeleteNode removes a node.
func (c *Cluster) DeleteNode(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.nodes, name)
}

// AddPod adds a pod that can then be bound.
func (c *Cluster) AddPod(pod *v1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pods == nil {
		c.pods = map[string]schedext.Binding{}
	}
	c.pods[pod.Namespace+"/"+pod.Name] = schedext.Binding{UID: pod.UID, Node: pod.Spec.NodeName}
}

// NodeOf gives the node that a pod is bound to, if any.
func (c *Cluster) NodeOf(namespace, name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pods[namespace+"/"+name].Node
}

// Nodes implements [schedext.NodeLister].
func (c *Cluster) Nodes(ctx context.Context, names []string) ([]*v1.Node, error) {
	if err := fault.Enter(ctx, &c.Injector); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	nodes := make([]*v1.Node, len(names))
	for i, name := range names {
		nodes[i] = c.nodes[name]
	}
	return nodes, nil
}

// Bind implements [schedext.Binder].
func (c *Cluster) Bind(ctx context.Context, b schedext.Binding) error {
	if err := fault.Enter(ctx, &c.Injector); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := b.Namespace + "/" + b.Name
	pod, ok := c.pods[key]
	switch {
	case !ok, b.UID != "" && b.UID != pod.UID:
		return fmt.Errorf("pod %s with UID %q does not exist", key, b.UID)
	case pod.Node != "":
		return fmt.Errorf("pod %s is already bound to node %s", key, pod.Node)
	}
	c.pods[key] = b
	return nil
}

// CreateBinding implements package kube's BindingCreator.
func (c *Cluster) CreateBinding(ctx context.Context, b *v1.Binding) error {
	return c.Bind(ctx, schedext.Binding{Namespace: b.Namespace, Name: b.Name, UID: b.UID, Node: b.Target.Name})
}
