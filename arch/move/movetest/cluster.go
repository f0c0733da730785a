// Package movetest has a fake [move.Cluster], and the contract suite that every cluster should pass.
package movetest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/admission"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/move"
	"github.com/kubemoor/kubemoor/internal/fault"
)

// WebhookNamespace is where the fake keeps its orders.
const WebhookNamespace = "kubemoor-webhook"

// App is a Deployment in the fake.
type App struct {
	Name, Image string
	Replicas    int
	// MilliCPU is what each replica requests.
	MilliCPU int64
	// MinAvailable, if set, is its disruption budget.
	MinAvailable int
	// CrashesOn and HangsOn name an architecture on which its pods restart, or never become Ready.
	CrashesOn, HangsOn string
}

// Ref names the app.
func (a App) Ref() move.Ref {
	return move.Ref{Namespace: metav1.NamespaceDefault, Kind: "Deployment", Name: a.Name}
}

// Cluster is a cluster in memory, with kubemoor's webhook. An evicted pod is replaced at once, on the
// emptiest node that it may go to. It is safe for concurrent use. Fail, Stall and Calls apply to every method of a [move.Cluster].
type Cluster struct {
	fault.Injector
	webhook *admission.Webhook

	mu          sync.Mutex
	nodes       []*v1.Node
	apps        map[move.Ref]App
	pods        []*v1.Pod
	orders      map[string]string
	evictions   map[move.Ref]int
	serial      int
	webhookDown bool
}

// NewCluster returns an empty one, whose webhook asks the resolver, and prefers and tolerates arm64.
func NewCluster(resolver arch.RegistryResolver) (*Cluster, error) {
	c := &Cluster{apps: map[move.Ref]App{}, orders: map[string]string{}, evictions: map[move.Ref]int{}}
	steering := move.Steering{Namespace: WebhookNamespace, Orders: func() (map[move.Ref]move.Order, bool) {
		orders, _ := move.DecodeOrders(c.orders) // it wrote them itself, and the caller holds the lock
		return orders, true
	}}
	decider, err := arch.NewDecider(resolver, arch.DeciderOptions{Prefer: []string{"arm64"}, Tolerate: []arch.NodeTaint{{Architecture: "arm64"}}, Policy: steering})
	if err != nil {
		return nil, err
	}
	c.webhook, err = admission.New(decider, admission.Options{})
	return c, err
}

// AddNodes adds nodes, and moves no pod.
func (c *Cluster) AddNodes(nodes ...*v1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, node := range nodes {
		c.nodes = append(c.nodes, node.DeepCopy())
	}
}

// Apply adds an app or replaces it, with all of its pods.
func (c *Cluster) Apply(ctx context.Context, app App) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.apps[app.Ref()] = app
	c.pods = slices.DeleteFunc(c.pods, func(p *v1.Pod) bool { return move.RefOf(p) == app.Ref() })
	for range app.Replicas {
		if err := c.startPod(ctx, app); err != nil {
			return err
		}
	}
	return nil
}

// SetWebhookDown lets pods pass unchanged, or ends that.
func (c *Cluster) SetWebhookDown(down bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.webhookDown = down
}

// Evictions counts those of an app's pods.
func (c *Cluster) Evictions(app App) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.evictions[app.Ref()]
}

func (a App) deployment() *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: a.Name}}
	d.Spec.Replicas = new(int32(a.Replicas))
	d.Spec.Template.Labels = map[string]string{"app": a.Name}
	d.Spec.Template.Spec = archtest.Pod("", a.Image).Spec
	d.Spec.Template.Spec.Containers[0].Resources.Requests = v1.ResourceList{v1.ResourceCPU: *resource.NewMilliQuantity(a.MilliCPU, resource.DecimalSI)}
	return d
}

func (c *Cluster) admit(ctx context.Context, pod *v1.Pod) (*v1.Pod, error) {
	if c.webhookDown {
		return pod.DeepCopy(), nil
	}
	return c.webhook.Mutate(ctx, pod)
}

func (c *Cluster) startPod(ctx context.Context, app App) error {
	w, _ := move.WorkloadOf(app.deployment())
	pod, err := c.admit(ctx, w.NextPod())
	if err != nil {
		return err
	}
	c.serial++
	pod.Name = fmt.Sprint(pod.GenerateName, c.serial)
	pod.UID = types.UID(pod.Name)
	pod.CreationTimestamp = metav1.Now()
	c.pods = append(c.pods, pod)
	node := c.nodeFor(pod)
	if node == nil {
		return nil
	}
	pod.Spec.NodeName = node.Name
	pod.Status.Phase = v1.PodRunning
	switch arch.NodePlatform(node.Labels).Architecture {
	case app.CrashesOn:
		pod.Status.ContainerStatuses = []v1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, RestartCount: 1}}
	case app.HangsOn:
	default:
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}
	}
	return nil
}

func (c *Cluster) nodeFor(pod *v1.Pod) (emptiest *v1.Node) {
	counts := map[string]int{}
	for _, other := range c.pods {
		counts[other.Spec.NodeName]++
	}
	for _, node := range c.nodes {
		selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // what cannot be parsed selects nothing
		if selected && move.Tolerates(&pod.Spec, node) && (emptiest == nil || counts[node.Name] < counts[emptiest.Name]) {
			emptiest = node
		}
	}
	return emptiest
}

// enter begins a call. Without an error, the caller holds the lock.
func (c *Cluster) enter(ctx context.Context) error {
	if err := fault.Enter(ctx, &c.Injector); err != nil {
		return err
	}
	c.mu.Lock()
	return nil
}

// Snapshot implements [move.Cluster].
func (c *Cluster) Snapshot(ctx context.Context, namespace string) (s *move.Snapshot, err error) {
	if err := c.enter(ctx); err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	s = &move.Snapshot{WebhookNamespace: WebhookNamespace}
	for _, node := range c.nodes {
		s.Add(node)
	}
	if namespace == "" || namespace == metav1.NamespaceDefault {
		for _, app := range c.apps {
			s.Add(app.deployment())
		}
		for _, pod := range c.pods {
			s.Add(pod)
		}
	}
	s.Orders, err = move.DecodeOrders(c.orders)
	return s, err
}

// Workload implements [move.Cluster].
func (c *Cluster) Workload(ctx context.Context, ref move.Ref) (move.Workload, error) {
	if err := c.enter(ctx); err != nil {
		return move.Workload{}, err
	}
	defer c.mu.Unlock()
	app, exists := c.apps[ref]
	if !exists {
		return move.Workload{}, fmt.Errorf("%s: %w", ref, move.ErrGone)
	}
	w, _ := move.WorkloadOf(app.deployment())
	for _, pod := range c.pods {
		if move.RefOf(pod) != ref {
			continue
		}
		placed := move.Pod{Pod: pod}
		if at := slices.IndexFunc(c.nodes, func(n *v1.Node) bool { return n.Name == pod.Spec.NodeName }); at >= 0 {
			placed.Platform = arch.NodePlatform(c.nodes[at].Labels)
		}
		w.Add(placed)
	}
	return w, nil
}

// DryRun implements [move.Cluster].
func (c *Cluster) DryRun(ctx context.Context, pod *v1.Pod) (*v1.Pod, error) {
	if err := c.enter(ctx); err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	return c.admit(ctx, pod)
}

// Evict implements [move.Cluster].
func (c *Cluster) Evict(ctx context.Context, pod *v1.Pod, force bool) error {
	if err := c.enter(ctx); err != nil {
		return err
	}
	defer c.mu.Unlock()
	at := slices.IndexFunc(c.pods, func(p *v1.Pod) bool { return p.UID == pod.UID })
	if at < 0 {
		return nil
	}
	ref := move.RefOf(pod)
	othersReady := 0
	for i, other := range c.pods {
		if i != at && move.RefOf(other) == ref && (move.Pod{Pod: other}).Ready() {
			othersReady++
		}
	}
	isForced := force && !(move.Pod{Pod: c.pods[at]}).Ready()
	if othersReady < c.apps[ref].MinAvailable && !isForced {
		return move.ErrBudget
	}
	c.pods = slices.Delete(c.pods, at, at+1)
	c.evictions[ref]++
	return c.startPod(ctx, c.apps[ref])
}

// UpdateOrder implements [move.Cluster].
func (c *Cluster) UpdateOrder(ctx context.Context, ref move.Ref, change func(*move.Order) error) error {
	if err := c.enter(ctx); err != nil {
		return err
	}
	defer c.mu.Unlock()
	return move.ChangeOrder(c.orders, ref, change)
}

// Fail makes later calls return err; nil ends that.
func (c *Cluster) Fail(err error) { c.Injector.Fail(err) }

// Stall makes later calls wait until their context ends or resume is called.
func (c *Cluster) Stall() (resume func()) { return c.Injector.Stall() }

// Calls counts the calls so far.
func (c *Cluster) Calls() int { return c.Injector.Calls() }
