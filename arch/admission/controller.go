package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/internal/events"
	"github.com/kubemoor/kubemoor/internal/watch"
)

const (
	workers      = 16
	pollInterval = 200 * time.Millisecond
	unbound      = "spec.nodeName="
)

// controller follows the pods that have no node. It keeps no state of its own: a
// gate's deadline runs from the pod's creation, so it holds across restarts.
type controller struct {
	*Webhook
	pods       *watch.Informer[*v1.Pod]
	namespaces *watch.Informer[*v1.Namespace]
	queue      workqueue.TypedRateLimitingInterface[string] // made by start, since it has a goroutine
	started    atomic.Bool
}

func newController(w *Webhook) *controller {
	c, core := &controller{Webhook: w}, w.opts.Clientset.CoreV1()
	c.pods = watch.New(core.Pods(""), &v1.Pod{}, watch.Source[*v1.Pod]{
		Clientset: w.opts.Clientset, FieldSelector: unbound,
		Trim: func(pod *v1.Pod) *v1.Pod {
			pod.ManagedFields, pod.Status = nil, v1.PodStatus{}
			return pod
		},
		OnChange: func(pod *v1.Pod) { c.queue.Add(pod.Namespace + "/" + pod.Name) },
	})
	c.namespaces = watch.New(core.Namespaces(), &v1.Namespace{}, watch.Source[*v1.Namespace]{
		Clientset: w.opts.Clientset, LabelSelector: IgnoreLabel + "=true",
	})
	return c
}

func (c *controller) synced() bool { return c.pods.Synced() && c.namespaces.Synced() }

func (c *controller) running() bool { return c.started.Load() && c.pods.Synced() }

func (c *controller) optedOut(namespace string) bool {
	_, ok := c.namespaces.Get(namespace)
	return ok
}

func (c *controller) start(ctx context.Context) error {
	c.queue = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 5*time.Second))
	var wg sync.WaitGroup
	wg.Go(func() { _ = c.pods.Start(ctx) })
	wg.Go(func() { _ = c.namespaces.Start(ctx) })
	for range workers {
		wg.Go(func() {
			for c.work(ctx) {
			}
		})
	}
	c.started.Store(true)
	<-ctx.Done()
	c.started.Store(false)
	c.queue.ShutDown()
	wg.Wait()
	return nil
}

func (c *controller) work(ctx context.Context) bool {
	key, shutDown := c.queue.Get()
	if shutDown || ctx.Err() != nil {
		return false
	}
	defer c.queue.Done(key)
	var err error
	if pod, ok := c.pods.Get(key); ok {
		err = c.finish(ctx, pod)
	}
	switch {
	case errors.Is(err, arch.ErrPending):
		c.queue.AddAfter(key, pollInterval)
	case err == nil, apierrors.IsNotFound(err), ctx.Err() != nil:
		c.queue.Forget(key)
	default:
		if !apierrors.IsConflict(err) { // which is another replica, or an edit
			c.opts.Logger.Warn("a pod will be tried again", "pod", key, "error", err)
		}
		c.queue.AddRateLimited(key)
	}
	return true
}

// finish lifts the pod's gate, and says in an event if its images leave it no node.
// The webhook cannot do the latter: at admission a pod has no UID, and often no name.
func (c *controller) finish(ctx context.Context, pod *v1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	gated := gateIndex(&pod.Spec) >= 0
	if c.exempt(pod) || c.opts.DryRun || pod.DeletionTimestamp != nil {
		return patchPod(ctx, c.opts.Clientset, pod, ungatePatch(&pod.Spec))
	}
	overdue := time.Since(pod.CreationTimestamp.Time) >= c.opts.GateTimeout
	decision, pending := c.decider.Decide(ctx, pod)
	if pending != nil && (!gated || !overdue) {
		return pending
	}
	if gated {
		err := patchPod(ctx, c.opts.Clientset, pod, append(affinityPatch(&pod.Spec, decision, true), ungatePatch(&pod.Spec)...))
		if overdue && err != nil && !apierrors.IsConflict(err) {
			// A policy may forbid the affinity. The deadline holds all the same.
			pending, err = err, patchPod(ctx, c.opts.Clientset, pod, ungatePatch(&pod.Spec))
		}
		if err != nil {
			return err
		}
		if pending != nil {
			c.opts.OnOutcome(TimedOut)
			return c.record(ctx, pod, "PlatformUnknown", "the scheduling gate was lifted at its deadline: "+pending.Error())
		}
		c.opts.OnOutcome(Lifted)
	}
	if problem := conflict(pod, decision); problem != "" {
		return c.record(ctx, pod, "NoMatchingPlatform", problem)
	}
	return nil
}

// record names the event after the pod and the reason, so that replicas and retries make one.
func (c *controller) record(ctx context.Context, pod *v1.Pod, reason, message string) error {
	return events.Record(ctx, c.opts.Clientset, events.Event{
		About: v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		From:  "kubemoor-webhook", Type: v1.EventTypeWarning, Reason: reason, Message: oneLine(message), Once: true,
	})
}

// patchPod fails with a conflict if the pod has changed, since the patch counts on its lists' order.
func patchPod(ctx context.Context, client kubernetes.Interface, pod *v1.Pod, p patch) error {
	if len(p) == 0 {
		return nil
	}
	body, err := json.Marshal(append(patch{add("/metadata/resourceVersion", pod.ResourceVersion)}, p...))
	if err == nil {
		_, err = client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.JSONPatchType, body, metav1.PatchOptions{FieldManager: "kubemoor"})
	}
	return err
}

// LiftGates removes [Gate] from every pod, and returns how many had it. Run it when
// uninstalling, after the webhook's configuration is deleted. It goes on past a pod
// that it cannot change.
func LiftGates(ctx context.Context, client kubernetes.Interface) (lifted int, err error) {
	lift := []byte(`{"spec":{"schedulingGates":[{"$patch":"delete","name":"` + Gate + `"}]}}`)
	var failures []error
	for opts := (metav1.ListOptions{FieldSelector: unbound, Limit: 500}); ; {
		pods, err := client.CoreV1().Pods("").List(ctx, opts)
		if err != nil {
			return lifted, fmt.Errorf("listing pods: %w", err)
		}
		for i := range pods.Items {
			pod := &pods.Items[i]
			if gateIndex(&pod.Spec) < 0 {
				continue
			}
			_, err := client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, lift, metav1.PatchOptions{})
			if err == nil {
				lifted++
			} else if !apierrors.IsNotFound(err) {
				failures = append(failures, fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, err))
			}
		}
		if opts.Continue = pods.Continue; opts.Continue == "" {
			return lifted, errors.Join(failures...)
		}
	}
}
