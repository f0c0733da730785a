package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/internal/deciders"
	"github.com/kubemoor/kubemoor/arch/internal/record"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
)

// SurveyOptions configure [Survey]. The zero value asks about arm64, for every workload.
type SurveyOptions struct {
	To       string
	Policy   arch.Policy
	Verifier arch.Verifier
	// Namespace, Selector and Names narrow the rows. A name is NAME or KIND/NAME. The
	// selector is on a workload's own labels and those of its pods, together.
	Namespace string
	Selector  labels.Selector
	Names     []string
}

// isCalled reports whether a name as kubectl takes it, such as "web", "deploy/web" or "deployments.apps/web", means the workload.
func (r Ref) isCalled(name string) bool {
	kind, bare, hasKind := strings.Cut(name, "/")
	if !hasKind {
		return name == r.Name
	}
	if long, isShort := shortKinds[kind]; isShort {
		kind = long
	}
	kind = strings.TrimSuffix(kind, ".apps")
	kind = strings.TrimSuffix(kind, "s")
	return bare == r.Name && strings.EqualFold(kind, r.Kind)
}

var shortKinds = map[string]string{"deploy": "Deployment", "sts": "StatefulSet", "rs": "ReplicaSet", "ds": "DaemonSet", "rc": "ReplicationController"}

func (o SurveyOptions) selects(w Workload) bool {
	switch {
	case o.Namespace != "" && o.Namespace != w.Namespace:
		return false
	case o.Selector != nil && !o.Selector.Matches(labels.Merge(w.Template.Labels, w.Labels)):
		return false
	}
	return len(o.Names) == 0 || slices.ContainsFunc(o.Names, w.isCalled)
}

// survey is the work of one [Survey].
type survey struct {
	SurveyOptions
	snapshot *Snapshot
	// byImages knows no rules, and byRules is asked only for those.
	byImages, byRules *arch.Decider
}

// Survey gives each workload its state. The resolver should have an [arch.Cache].
func Survey(ctx context.Context, snapshot *Snapshot, resolver arch.RegistryResolver, opts SurveyOptions) (Status, error) {
	opts.To = cmp.Or(opts.To, "arm64")
	byImages, byRules, err := deciders.Split(resolver, opts.Policy, opts.Verifier)
	if err != nil {
		return Status{}, err
	}
	s := survey{SurveyOptions: opts, snapshot: snapshot, byImages: byImages, byRules: byRules}

	// A DaemonSet matters to the nodes, whichever workloads were asked about.
	workloads := filter(snapshot.Workloads(), func(w Workload) bool { return opts.selects(w) || w.Kind == "DaemonSet" })
	rows := make([]Row, len(workloads))
	var group errgroup.Group
	group.SetLimit(64)
	for i := range workloads {
		group.Go(func() error {
			rows[i] = s.row(ctx, workloads[i])
			return nil
		})
	}
	_ = group.Wait() // each row has its own trouble
	status := Status{To: opts.To, Obstacles: s.obstacles(rows), Snapshot: snapshot}
	status.Workloads = filter(rows, func(r Row) bool { return opts.selects(r.Workload) })
	return status, ctx.Err()
}

func (s survey) target() arch.Platform { return arch.Platform{OS: "linux", Architecture: s.To} }

func (s survey) decide(ctx context.Context, namespace string, spec v1.PodSpec) arch.Decision {
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: spec}
	decision, _ := s.byImages.Decide(ctx, pod) // each image has its own error
	return decision
}

func (s survey) row(ctx context.Context, w Workload) Row {
	next := w.NextPod()
	r := Row{Ref: w.Ref, Workload: w, Pods: map[string]int{}}
	for _, pod := range w.Pods {
		r.Pods[placeOf(pod)]++
	}
	// kubemoor's own images run on both architectures, and its own accounts may have no login for them.
	isOwn := w.Namespace == s.snapshot.WebhookNamespace && strings.HasPrefix(w.Name, "kubemoor-")
	whyMisplaced := ""
	if !isOwn {
		r.Decision = s.decide(ctx, w.Namespace, next.Spec)
		whyMisplaced = s.findMisplaced(ctx, &r)
	}
	hold := s.snapshot.Orders[w.Ref].Hold
	blockers, whyBlocked := s.blockers(ctx, next, r)
	unknown := slices.IndexFunc(r.Decision.Images, func(i arch.Image) bool { return i.Err != nil })
	arrived := r.Pods[s.To] > 0 && (r.Pods[s.To] == len(w.Pods) || w.Kind == "DaemonSet")
	switch {
	case len(r.misplaced) > 0:
		r.State = Misplaced
		r.Reason = whyMisplaced
	case hold.applies(&next.Spec, r.Decision) && hold.On != s.To:
		r.State = Held
		r.Reason = "on " + hold.On + ": " + hold.Reason
	case arrived:
		r.State = Moved
		r.Reason = "it runs on " + s.To
	case len(blockers) > 0:
		r.State = Blocked
		r.Reason = whyBlocked
		r.Blockers = blockers
	case unknown >= 0:
		r.State = Unknown
		r.Reason = r.Decision.Images[unknown].String()
	case r.Decision.Verifying():
		r.State = Unknown
		r.Reason = "its binaries are being verified"
	default:
		r.State = Movable
		r.Reason = "its images support " + s.To
	}
	return r
}

func placeOf(pod Pod) string {
	if pod.Spec.NodeName == "" {
		return "pending"
	}
	return cmp.Or(pod.Platform.Architecture, "unknown")
}

// findMisplaced judges each pod by its own images, which may be older than the template's.
func (s survey) findMisplaced(ctx context.Context, r *Row) (reason string) {
	var last *v1.PodSpec
	var decision arch.Decision
	for _, pod := range r.Workload.Pods {
		if pod.Platform == (arch.Platform{}) {
			continue
		}
		if last == nil || !sameImages(last, &pod.Spec) {
			last = &pod.Spec
			decision = s.decide(ctx, pod.Namespace, pod.Spec)
		}
		if !decision.Allows(pod.Platform) {
			r.misplaced = append(r.misplaced, pod)
			reason = fmt.Sprintf("pod %s: %s", pod.Name, decision.Reason(pod.Platform))
		}
	}
	return reason
}

func sameImages(a, b *v1.PodSpec) bool {
	same := func(x, y v1.Container) bool { return x.Image == y.Image }
	return slices.EqualFunc(a.Containers, b.Containers, same) && slices.EqualFunc(a.InitContainers, b.InitContainers, same)
}

func (s survey) blockers(ctx context.Context, next *v1.Pod, r Row) (blockers []string, reason string) {
	var reasons []string
	for _, image := range r.Decision.Blockers(s.target()) {
		blockers = append(blockers, image.Name)
		reasons = append(reasons, image.String())
	}
	if !affinity.Admits(&next.Spec, s.target()) {
		blockers = append(blockers, "(its own node selector)")
		reasons = append(reasons, "its own node selector or affinity rules out "+s.To)
	}
	if r.Kind == "DaemonSet" { // whose pods the webhook never sees
		return blockers, strings.Join(reasons, "; ")
	}
	if obstacle := policyObstacle(s.byRules.RuleFor(ctx, next), s.To); obstacle != "" {
		blockers = append(blockers, "(the policy)")
		reasons = append(reasons, obstacle)
	}
	if s.isExempt(next) {
		blockers = append(blockers, "(left alone by the webhook)")
		reasons = append(reasons, "the webhook leaves its pods alone")
	}
	return blockers, strings.Join(reasons, "; ")
}

func (s survey) isExempt(pod *v1.Pod) bool {
	namespace := cmp.Or(s.snapshot.namespaces[pod.Namespace], new(v1.Namespace))
	optedOut := pod.Labels[record.IgnoreLabel] == "true" || namespace.Labels[record.IgnoreLabel] == "true"
	return optedOut || pod.Namespace == metav1.NamespaceSystem || pod.Namespace == s.snapshot.WebhookNamespace
}
