// Package consumertest has a fake cluster on fake time, in which a test of an
// autoscaler takes milliseconds, and the contract suite of consumer's interfaces.
package consumertest

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemoor/kubemoor/consumer"
	"github.com/kubemoor/kubemoor/internal/fault"
)

// Run calls test with an empty cluster and a consumer for it, on the fake time of
// [testing/synctest]: sleeps, tickers and timeouts pass at once. Pods take five
// seconds to start. Goroutines of the test must end with t.Context().
func Run(t *testing.T, test func(t *testing.T, cluster *Cluster, c *consumer.Consumer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cluster := &Cluster{StartDelay: 5 * time.Second}
		c, err := consumer.New(cluster, cluster, consumer.Options{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := c.Close(t.Context()); err != nil {
				t.Error(err)
			}
		})
		test(t, cluster, c)
	})
}

// Cluster is a [consumer.Cluster] and [consumer.Agents] in memory. It places each
// pod on the first node that has room for its requests. Its zero value has no
// nodes, and it is safe for concurrent use.
type Cluster struct {
	fault.Injector
	// StartDelay is how long a placed pod takes to become ready. Set it before use.
	StartDelay time.Duration
	// Seed fixes the Services' random choices. Set it before use.
	Seed uint64

	mu        sync.Mutex
	nodes     []consumer.Node
	workloads []*workload
	serial    int
	random    *rand.Rand
}

type workload struct {
	spec consumer.Spec
	pods []*pod
}

type pod struct {
	consumer.Pod
	readyAt     time.Time
	unreachable bool
	requests    map[string]request
}

func (p *pod) ready() bool { return p.Node != "" && !time.Now().Before(p.readyAt) }

func (c *Cluster) workload(name string) *workload {
	if i := slices.IndexFunc(c.workloads, func(w *workload) bool { return w.spec.Name == name }); i >= 0 {
		return c.workloads[i]
	}
	return &workload{}
}

func (c *Cluster) allPods() (pods []*pod) {
	for _, w := range c.workloads {
		pods = append(pods, w.pods...)
	}
	return pods
}

// change makes a change, and then does what controllers and the scheduler would.
func (c *Cluster) change(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
	for _, w := range c.workloads {
		w.pods = w.pods[:min(len(w.pods), w.spec.Replicas)]
		for len(w.pods) < w.spec.Replicas {
			c.serial++
			name := fmt.Sprintf("%s-%05d", w.spec.Name, c.serial)
			if w.spec.Kind == consumer.BarePod {
				name = w.spec.Name
			}
			w.pods = append(w.pods, &pod{
				Pod:      consumer.Pod{Name: name, UID: types.UID(fmt.Sprint(c.serial)), Resources: *w.spec.Resources.DeepCopy()},
				requests: map[string]request{},
			})
		}
	}
	for _, w := range c.workloads {
		for _, p := range w.pods {
			if p.Node == "" {
				c.place(p, w.spec.Node)
			}
		}
	}
}

func (c *Cluster) place(p *pod, pinned string) {
	p.Waiting = "no node has room"
	for _, node := range c.nodes {
		fitsUnpinned := pinned == "" && c.fits(p, node)
		if node.Name == pinned || fitsUnpinned {
			p.Node = node.Name
			p.Waiting = ""
			p.readyAt = time.Now().Add(c.StartDelay)
			return
		}
	}
}

func (c *Cluster) fits(p *pod, node consumer.Node) bool {
	for name, request := range p.Resources.Requests {
		need := request.DeepCopy()
		for _, other := range c.allPods() {
			if other.Node == node.Name {
				need.Add(other.Resources.Requests[name])
			}
		}
		if need.Cmp(node.Allocatable[name]) > 0 {
			return false
		}
	}
	return true
}

// AddNode adds a ready node, on which pending pods are placed.
func (c *Cluster) AddNode(name string, allocatable consumer.Amount) {
	c.change(func() {
		c.nodes = append(c.nodes, consumer.Node{Name: name, Schedulable: true, Allocatable: allocatable.ResourceList()})
	})
}

// RemoveNode removes a node. Controllers replace their pods.
func (c *Cluster) RemoveNode(name string) {
	c.change(func() {
		c.nodes = slices.DeleteFunc(c.nodes, func(n consumer.Node) bool { return n.Name == name })
		for _, w := range c.workloads {
			w.pods = slices.DeleteFunc(w.pods, func(p *pod) bool { return p.Node == name })
			if w.spec.Kind == consumer.BarePod {
				w.spec.Replicas = len(w.pods)
			}
		}
	})
}

// Scale sets a workload's replicas, as a horizontal autoscaler would.
func (c *Cluster) Scale(workload string, replicas int) {
	c.change(func() { c.workload(workload).spec.Replicas = max(0, replicas) })
}

// Resize changes a workload's pods in place, as a vertical autoscaler would.
func (c *Cluster) Resize(workload string, resources v1.ResourceRequirements) {
	c.change(func() {
		w := c.workload(workload)
		w.spec.Resources = *resources.DeepCopy()
		for _, p := range w.pods {
			p.Resources = *resources.DeepCopy()
		}
	})
}

// Restart restarts a pod's container, which loses its load.
func (c *Cluster) Restart(name string) {
	c.changePod(name, func(p *pod) {
		p.Restarts++
		clear(p.requests)
	})
}

// SetUnreachable makes calls to a pod's agent hang, or work again.
func (c *Cluster) SetUnreachable(name string, unreachable bool) {
	c.changePod(name, func(p *pod) { p.unreachable = unreachable })
}

func (c *Cluster) changePod(name string, do func(*pod)) {
	c.change(func() {
		for _, p := range c.allPods() {
			if p.Name == name {
				do(p)
			}
		}
	})
}

// Pending counts the pods that fit on no node.
func (c *Cluster) Pending() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(slices.DeleteFunc(c.allPods(), func(p *pod) bool { return p.Node != "" }))
}

// Create implements [consumer.Cluster].
func (c *Cluster) Create(ctx context.Context, spec consumer.Spec) (service consumer.Endpoint, err error) {
	if err := cmp.Or(fault.Enter(ctx, &c.Injector), spec.Validate()); err != nil {
		return service, err
	}
	spec.Kind = cmp.Or(spec.Kind, consumer.BarePod)
	spec.Replicas = max(1, spec.Replicas)
	c.change(func() {
		if c.workload(spec.Name).spec.Name != "" {
			err = consumer.ErrExists
			return
		}
		c.workloads = append(c.workloads, &workload{spec: spec})
		if spec.Kind != consumer.BarePod {
			service = consumer.Endpoint{Name: spec.Name, Service: true}
		}
	})
	return service, err
}

// Delete implements [consumer.Cluster].
func (c *Cluster) Delete(ctx context.Context, spec consumer.Spec) error {
	if err := fault.Enter(ctx, &c.Injector); err != nil {
		return err
	}
	c.change(func() {
		c.workloads = slices.DeleteFunc(c.workloads, func(w *workload) bool { return w.spec.Name == spec.Name })
	})
	return nil
}

// Pods implements [consumer.Cluster].
func (c *Cluster) Pods(ctx context.Context, workload string) (pods []consumer.Pod, err error) {
	if err := fault.Enter(ctx, &c.Injector); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.workload(workload).pods {
		seen := p.Pod
		seen.Ready = p.ready()
		seen.Resources = *p.Resources.DeepCopy()
		pods = append(pods, seen)
	}
	return pods, nil
}

// Nodes implements [consumer.Cluster].
func (c *Cluster) Nodes(ctx context.Context) (nodes []consumer.Node, err error) {
	if err := fault.Enter(ctx, &c.Injector); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, node := range c.nodes {
		node.Allocatable = node.Allocatable.DeepCopy()
		nodes = append(nodes, node)
	}
	slices.SortFunc(nodes, func(a, b consumer.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes, nil
}
