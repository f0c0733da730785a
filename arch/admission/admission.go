// Package admission is a mutating webhook that turns an [arch.Decision] into node
// affinity, which the default scheduler and node autoscalers all see.
//
//	webhook, _ := admission.New(decider, admission.Options{Clientset: clientset})
//	go webhook.Start(ctx)
//	mux.Handle("/mutate", webhook)
//
// It never refuses a pod, and only ever narrows what the author wrote. When a
// registry is slow it adds a scheduling gate, which [Webhook.Start] lifts.
package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/internal/affinity"
	"github.com/kubemoor/kubemoor/internal/httpbody"
)

const (
	// IgnoreLabel opts a pod or a namespace out, when it is "true".
	IgnoreLabel = "kubemoor/ignore"
	// Gate is the scheduling gate of a pod whose images are still being looked up.
	Gate = "kubemoor/arch"
)

// Outcome is what became of a pod.
type Outcome string

// The outcomes. The last two are those of a gated pod.
const (
	Skipped       Outcome = "skipped"
	Unchanged     Outcome = "unchanged"
	Narrowed      Outcome = "narrowed"
	Unschedulable Outcome = "unschedulable"
	Gated         Outcome = "gated"
	Failed        Outcome = "failed"
	Lifted        Outcome = "lifted"
	TimedOut      Outcome = "timed_out"
)

// Options configure a [Webhook]. The zero value works without a cluster.
type Options struct {
	// Clientset lets the webhook gate pods, record events and see namespaces' labels.
	// It needs to list, watch and patch pods, list and watch namespaces, and create events.
	Clientset kubernetes.Interface
	// SkipNamespaces are left alone, as kube-system always is. List the webhook's own.
	SkipNamespaces []string
	// DryRun reports in warnings and the log, and changes no new pod.
	DryRun bool
	// Patience is how long a pod's creation waits for look-ups; 1 second.
	Patience time.Duration
	// GateTimeout is how long after a pod's creation its gate is lifted regardless; 30 seconds.
	GateTimeout time.Duration
	Logger      *slog.Logger
	// OnOutcome is called for each pod that is reviewed or ungated.
	OnOutcome func(Outcome)
}

// Webhook serves admission.k8s.io/v1 reviews of new pods.
type Webhook struct {
	decider    *arch.Decider
	opts       Options
	bodies     *httpbody.Reader
	controller *controller // nil without a cluster
}

// New returns a Webhook. The decider should have an [arch.Cache].
func New(decider *arch.Decider, opts Options) (*Webhook, error) {
	if decider == nil {
		return nil, errors.New("a webhook needs a decider")
	}
	if d := min(opts.Patience, opts.GateTimeout); d < 0 {
		return nil, fmt.Errorf("webhook duration %v is negative", d)
	}
	opts.GateTimeout = cmp.Or(opts.GateTimeout, 30*time.Second)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if opts.OnOutcome == nil {
		opts.OnOutcome = func(Outcome) {}
	}
	w := &Webhook{decider: decider.WithPatience(cmp.Or(opts.Patience, time.Second)), opts: opts, bodies: httpbody.NewReader(maxReviewBytes)}
	if opts.Clientset != nil {
		w.controller = newController(w)
	}
	return w, nil
}

// Start lifts gates and records events until ctx ends. Pods are gated only while
// it runs. Several replicas may run it at once. Call it only once.
func (w *Webhook) Start(ctx context.Context) error {
	if w.controller == nil {
		<-ctx.Done()
		return nil
	}
	return w.controller.start(ctx)
}

// Ready returns an error while there is a cluster but Start is not yet following it.
func (w *Webhook) Ready() error {
	if w.controller != nil && !w.controller.synced() {
		return errors.New("the webhook has not listed the cluster's pods and namespaces yet")
	}
	return nil
}

// verdict is what to do with a new pod.
type verdict struct {
	outcome  Outcome
	patch    patch
	warnings []string
}

func (w *Webhook) admit(ctx context.Context, pod *v1.Pod) verdict {
	if w.exempt(pod) {
		// Another webhook may have bound the pod since it was gated, and the two cannot stand together.
		return verdict{outcome: Skipped, patch: ungatePatch(&pod.Spec)}
	}
	decision, err := w.decider.Decide(ctx, pod)
	if err != nil && !w.opts.DryRun && w.controller != nil && w.controller.running() {
		return verdict{outcome: Gated, patch: gatePatch(&pod.Spec)}
	}
	v := verdict{outcome: Unchanged, patch: affinityPatch(&pod.Spec, decision, false)}
	if len(v.patch) > 0 {
		v.outcome = Narrowed
	}
	if problem := conflict(pod, decision); problem != "" {
		v.outcome, v.warnings = Unschedulable, []string{problem}
	} else if i := slices.IndexFunc(decision.Images, unresolved); i >= 0 {
		v.warnings = []string{decision.Images[i].String()}
	}
	if w.opts.DryRun && v.outcome == Narrowed {
		v.warnings = append(v.warnings, "the pod would get node affinity; it "+decision.String())
	}
	v.patch = append(v.patch, ungatePatch(&pod.Spec)...)
	return v
}

// unresolved leaves out images that have nothing to resolve, which is no news to the author.
func unresolved(image arch.Image) bool {
	return image.Err != nil && !errors.Is(image.Err, arch.ErrNoPlatform)
}

func (w *Webhook) exempt(pod *v1.Pod) bool {
	_, mirror := pod.Annotations[v1.MirrorPodAnnotationKey]
	return pod.Spec.NodeName != "" || mirror || pod.Labels[IgnoreLabel] == "true" ||
		slices.ContainsFunc(pod.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == "DaemonSet" }) ||
		pod.Namespace == metav1.NamespaceSystem || slices.Contains(w.opts.SkipNamespaces, pod.Namespace) ||
		w.controller != nil && w.controller.optedOut(pod.Namespace)
}

// conflict says why the pod's images leave it no node, and is empty if they do not.
func conflict(pod *v1.Pod, d arch.Decision) string {
	switch {
	case !d.Restricted, slices.ContainsFunc(d.Platforms, func(p arch.Platform) bool { return affinity.Admits(&pod.Spec, p) }):
		return ""
	case len(d.Platforms) == 0:
		return d.String()
	}
	return "the pod's node selector or affinity contradicts its images; it " + d.String()
}
