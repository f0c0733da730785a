package model

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/internal/kube/podspec"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/result"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/view"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/wire"
)

// maxPods is above the 150,000 that Kubernetes supports.
const maxPods = 200_000

// ErrNotFound is a node or pod that the simulator does not have.
var ErrNotFound = errors.New("not found")

// cluster keeps the books of which pod is where.
type cluster struct {
	nodes []*node
	// slots has every node that was ever added, by its slot. Slot 0, and that of a deleted node, is nil.
	slots   []*node
	reader  wire.Reader
	pods    []*pod
	byKey   map[string]*pod
	classes []*schedulingv1.PriorityClass
	// notes name the kinds of objects that were read, and bear on placement, but are not modelled.
	notes   []string
	history view.History
	flocks  flocks
	images  map[string]pulled
	surroundings
	logins logins
	// loadedConfig is that of the last kube-scheduler-simulator export that was loaded.
	loadedConfig []byte
	// imported says that nothing has been scheduled since this came from a snapshot.
	imported bool

	seed   uint64
	random *rand.Rand
	serial int
	// next is the node at which the next sample starts.
	next  int
	stamp uint64
	// lowest is a bound on the priority of placed pods.
	lowest int32
	// These are reused by each cycle.
	scratchNodes  []*node
	scratchPoints []int64
}

func newCluster(seed uint64, historyBytes int64) cluster {
	return cluster{
		reader: wire.Reader{Known: map[string]*wire.Node{}}, byKey: map[string]*pod{}, history: view.History{Limit: historyBytes},
		slots: []*node{nil}, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), lowest: math.MaxInt32,
		flocks: newFlocks(), images: map[string]pulled{}, surroundings: newSurroundings(), logins: newLogins(),
	}
}

// batch is what is added together.
type batch struct {
	nodes   []*v1.Node
	pods    []*v1.Pod
	classes []*schedulingv1.PriorityClass
	notes   []string
	objects []Object
	// replaced are the keys of the pods that go.
	replaced map[string]bool
}

func (c *cluster) add(b batch) error {
	if len(c.nodes)+len(b.nodes) > wire.MaxNodes || len(c.pods)+len(b.pods)-len(b.replaced) > maxPods {
		return fmt.Errorf("there would be more than %d nodes or %d pods", wire.MaxNodes, maxPods)
	}
	classes := slices.Concat(c.classes, b.classes)
	taken := map[string]bool{}
	nodes := make([]*node, len(b.nodes))
	pods := make([]*pod, len(b.pods))
	var err error
	for i, given := range b.nodes {
		nodes[i], err = newNode(given)
		if err != nil {
			return err
		} else if c.node(given.Name) != nil || taken[given.Name] {
			return fmt.Errorf("there is already a node named %q", given.Name)
		}
		taken[given.Name] = true
	}
	for i, given := range b.pods {
		pods[i], err = newPod(given, c.serial+i, classes)
		if err != nil {
			return err
		}
		key := pods[i].key()
		isInCluster := c.byKey[key] != nil && !b.replaced[key]
		if isInCluster || taken[key] {
			return fmt.Errorf("there is already a pod named %q", key)
		}
		taken[key] = true
	}
	c.deletePods(b.replaced)
	for _, o := range b.objects {
		c.put(o)
	}
	pack(nodes)
	for _, n := range nodes {
		n.Slot = len(c.slots)
		c.slots = append(c.slots, n)
		c.reader.Known[n.Name] = &n.Node
		c.noteImages(n)
	}
	for i := 0; len(nodes) > 0 && i < len(c.pods); i++ {
		if p := c.pods[i]; taken[p.result.Node] { // it came before its node
			c.account(p, 1)
		}
	}
	for _, p := range pods {
		c.byKey[p.key()] = p
		p.flock = c.flocks.of(p)
		c.account(p, 1)
	}
	c.nodes = append(c.nodes, nodes...)
	c.pods = append(c.pods, pods...)
	c.classes = classes
	c.serial += len(pods)
	c.notes = slices.Compact(slices.Sorted(slices.Values(append(c.notes, b.notes...))))
	return nil
}

func (c *cluster) node(name string) *node {
	if w := c.reader.Known[name]; w != nil {
		return c.nodeOf(w)
	}
	return nil
}

// nodeOf is nil for a node that an extender made up.
func (c *cluster) nodeOf(w *wire.Node) *node { return c.slots[w.Slot] }

func (p *pod) pending() bool {
	return p.result.Node == "" && p.result.State != result.Preempted && !podspec.Ended(p.given) && p.given.DeletionTimestamp == nil
}

// account puts the pod on the node of its result, or takes it off.
func (c *cluster) account(p *pod, sign int) {
	n := c.node(p.result.Node)
	if n == nil || podspec.Ended(p.given) {
		return
	}
	n.used.Add(p.requests, int64(sign))
	p.flock.count(n, sign)
	if sign > 0 {
		n.pods = append(n.pods, p)
		c.lowest = min(c.lowest, p.priority)
	} else {
		n.pods = slices.DeleteFunc(n.pods, func(other *pod) bool { return other == p })
	}
}

func (c *cluster) settle(p *pod, outcome *result.Result) {
	c.account(p, -1)
	c.history.Forget(p.result)
	p.result = outcome
	c.account(p, 1)
	c.history.Add(outcome)
}

func (c *cluster) deletePod(key string) error {
	if c.byKey[key] == nil {
		return fmt.Errorf("pod %q: %w", key, ErrNotFound)
	}
	c.deletePods(map[string]bool{key: true})
	return nil
}

func (c *cluster) deletePods(keys map[string]bool) {
	gone := map[*pod]bool{}
	for key := range keys {
		p := c.byKey[key]
		gone[p] = true
		c.account(p, -1)
		c.history.Forget(p.result)
		delete(c.byKey, key)
	}
	if len(gone) > 0 {
		c.pods = slices.DeleteFunc(c.pods, func(p *pod) bool { return gone[p] })
	}
}

func (p *pod) belongsToNode() bool {
	_, isStatic := p.given.Annotations[v1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(p.given)
	isNodes := owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
	return isStatic || isNodes
}

// unbind sends a pod back to the queue, as if its controller had made it again.
func (c *cluster) unbind(p *pod) {
	unbound := *p.given
	unbound.Spec.NodeName = ""
	unbound.Status = v1.PodStatus{}
	p.setGiven(&unbound)
	c.settle(p, p.firstResult())
}

func (c *cluster) deleteNode(name string) error {
	n := c.node(name)
	if n == nil {
		return fmt.Errorf("node %q: %w", name, ErrNotFound)
	}
	for _, p := range slices.Clone(n.pods) {
		if p.belongsToNode() {
			_ = c.deletePod(p.key()) // it is there
		} else {
			c.unbind(p)
		}
	}
	delete(c.reader.Known, name)
	c.slots[n.Slot] = nil
	c.nodes = slices.DeleteFunc(c.nodes, func(other *node) bool { return other == n })
	for name, image := range c.images {
		image.slots = slices.DeleteFunc(image.slots, func(slot int32) bool { return slot == int32(n.Slot) })
		c.images[name] = image
	}
	return nil
}

// rewind takes back every placement and eviction.
func (c *cluster) rewind() {
	c.history = view.History{Limit: c.history.Limit}
	c.random = rand.New(rand.NewPCG(c.seed, 0))
	c.next = 0
	for _, p := range c.pods {
		c.settle(p, p.firstResult())
	}
}

func (c *cluster) warnings() []string {
	warnings := slices.Clone(c.notes)
	if i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.size.Pods == 0 }); i >= 0 {
		warnings = append(warnings, fmt.Sprintf("node %s has no status.allocatable.pods, and so room for none", c.nodes[i].Name))
	}
	if i := slices.IndexFunc(c.pods, func(p *pod) bool { return p.result.State == result.Bound && c.node(p.result.Node) == nil }); i >= 0 {
		warnings = append(warnings, fmt.Sprintf("pod %s is bound to the node %s, which was not given", c.pods[i].key(), c.pods[i].result.Node))
	}
	return warnings
}
