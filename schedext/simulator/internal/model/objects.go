package model

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubemoor/kubemoor/internal/files/manifest"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
	"github.com/kubemoor/kubemoor/internal/kube/podspec"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/result"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/usage"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/view"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/wire"
)

type node struct {
	wire.Node
	given *v1.Node
	// open is set for a node that is neither tainted nor cordoned.
	open       bool
	size, used usage.Amounts
	pods       []*pod

	// The rest is scratch space of the current cycle.
	stamp    uint64
	crowding float64
	rank     result.Rank
}

func newNode(given *v1.Node) (*node, error) {
	if given == nil || given.Name == "" {
		return nil, errors.New("a node has no name")
	}
	given = given.DeepCopy()
	if given.Status.Allocatable == nil {
		given.Status.Allocatable = given.Status.Capacity
	}
	// An informer, and so the scheduler, has neither.
	given.APIVersion = ""
	given.Kind = ""
	given.ManagedFields = nil
	n := &node{given: given, size: usage.Of(given.Status.Allocatable), open: len(given.Spec.Taints) == 0 && !given.Spec.Unschedulable}
	n.Node = wire.Node{Name: given.Name, Quoted: wire.Encode(given.Name), JSON: wire.Encode(given)}
	return n, nil
}

// pack puts side by side what every cycle reads of every node. With thousands, waiting for memory is most of a run.
func pack(nodes []*node) {
	var quoted, names []byte
	for _, n := range nodes {
		quoted = append(quoted, n.Quoted...)
		names = append(names, n.Name...)
	}
	allNames := string(names)
	slab := make([]v1.Node, len(nodes))
	shared := map[string]string{}
	share := func(text string) string {
		if _, ok := shared[text]; !ok {
			shared[text] = strings.Clone(text)
		}
		return shared[text]
	}
	for i, n := range nodes {
		n.Quoted = slices.Clip(quoted[:len(n.Quoted)])
		quoted = quoted[len(n.Quoted):]
		n.Name = allNames[:len(n.Name)]
		allNames = allNames[len(n.Name):]
		slab[i] = *n.given
		slab[i].Name = n.Name
		slab[i].Labels = make(map[string]string, len(n.given.Labels))
		for key, value := range n.given.Labels {
			slab[i].Labels[share(key)] = share(value)
		}
		n.given = &slab[i]
	}
}

type pod struct {
	// given is the pod as an API server would have admitted it.
	given    *v1.Pod
	requests usage.Amounts
	affinity nodeaffinity.RequiredNodeAffinity
	// choosy is set for a pod with a node selector or node affinity.
	choosy   bool
	ports    []hostPort
	flock    *flock
	priority int32
	warnings []string
	serial   int
	result   *result.Result
	// admitted says that it has passed the admission hook, and absent that preemption is trying its node without it.
	admitted, absent bool
}

func (p *pod) setGiven(given *v1.Pod) {
	p.given = given
	p.affinity = nodeaffinity.GetRequiredNodeAffinity(given)
	p.choosy = len(given.Spec.NodeSelector) > 0 || affinity.Required(&given.Spec) != nil
}

func (p *pod) key() string { return view.Key(p.given.Namespace, p.given.Name) }

func (p *pod) newResult(state result.State) result.Result {
	return result.Result{Namespace: p.given.Namespace, Name: p.given.Name, State: state, Warnings: slices.Clone(p.warnings)}
}

// firstResult is the pod's standing before any scheduling.
func (p *pod) firstResult() *result.Result {
	r := p.newResult(result.Waiting)
	switch {
	case podspec.Ended(p.given):
		r.State = result.Skipped
		r.Reason = "it has finished"
		r.Node = p.given.Spec.NodeName
		r.Warnings = nil
	case p.given.Spec.NodeName != "":
		r.State = result.Bound
		r.Node = p.given.Spec.NodeName
		r.Warnings = nil
	case p.given.DeletionTimestamp != nil:
		r.State = result.Skipped
		r.Reason = "it is being deleted"
	}
	return &r
}

var systemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

func newPod(given *v1.Pod, serial int, classes []*schedulingv1.PriorityClass) (*pod, error) {
	if given == nil || cmp.Or(given.Name, given.GenerateName) == "" {
		return nil, errors.New("a pod has no name")
	}
	given = given.DeepCopy()
	given.Name = cmp.Or(given.Name, fmt.Sprint(given.GenerateName, serial))
	given.Namespace = cmp.Or(given.Namespace, v1.NamespaceDefault)
	given.APIVersion = ""
	given.Kind = ""
	given.ManagedFields = nil
	spec := &given.Spec
	spec.SchedulerName = cmp.Or(spec.SchedulerName, v1.DefaultSchedulerName)
	manifest.DefaultRequests(spec)
	p := &pod{serial: serial, ports: hostPortsOf(spec), warnings: unmodelled(given)}
	p.setGiven(given)
	if given.UID == "" {
		sum := sha256.Sum256([]byte(p.key()))
		given.UID = types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]))
	}
	if err := checkSpec(spec); err != nil {
		return nil, fmt.Errorf("pod %s: %w", p.key(), err)
	}
	if spec.Priority == nil {
		value, known := systemPriorities[spec.PriorityClassName]
		for _, class := range classes {
			isDefault := class.GlobalDefault && spec.PriorityClassName == ""
			if class.Name == spec.PriorityClassName || isDefault {
				value = class.Value
				known = true
				spec.PreemptionPolicy = cmp.Or(spec.PreemptionPolicy, class.PreemptionPolicy)
			}
		}
		if known || spec.PriorityClassName == "" {
			spec.Priority = &value
		} else {
			p.warnings = append(p.warnings, fmt.Sprintf("the PriorityClass %s was not given, and counts as 0", spec.PriorityClassName))
		}
	}
	p.priority = *cmp.Or(spec.Priority, new(int32(0)))
	p.requests = usage.Requests(given)
	p.result = p.firstResult()
	return p, nil
}

// checkSpec refuses what an API server would, where it bears on placement.
func checkSpec(spec *v1.PodSpec) error {
	if len(spec.Containers) == 0 {
		return errors.New("it has no containers")
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for name, q := range c.Resources.Requests {
			if q.Sign() < 0 {
				return fmt.Errorf("the %s request of container %q is negative", name, c.Name)
			}
		}
	}
	if spec.NodeName == "" {
		if err := checkRulesOnPods(spec); err != nil {
			return err
		}
	}
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil && spec.NodeName == "" {
		_, err := nodeaffinity.NewNodeSelector(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		return err
	}
	return nil
}

func checkRulesOnPods(spec *v1.PodSpec) error {
	for _, constraint := range spec.TopologySpreadConstraints {
		if _, err := metav1.LabelSelectorAsSelector(constraint.LabelSelector); err != nil {
			return fmt.Errorf("its topology spread constraints: %w", err)
		}
	}
	_, err := termsOf(&v1.Pod{Spec: *spec})
	return err
}

func unmodelled(pod *v1.Pod) (warnings []string) {
	spec := &pod.Spec
	disk := func(v v1.Volume) bool {
		isCloudDisk := v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil
		return isCloudDisk || v.Cinder != nil || v.ISCSI != nil || v.RBD != nil
	}
	for what, used := range map[string]bool{
		"resourceClaims":                    len(spec.ResourceClaims) > 0,
		"a disk that the pod names itself":  slices.ContainsFunc(spec.Volumes, disk),
		"nominatedNodeName":                 pod.Status.NominatedNodeName != "",
		"what its RuntimeClass adds":        spec.RuntimeClassName != nil && pod.UID == "",
		"a pod-level limit with no request": spec.Resources != nil && len(spec.Resources.Limits) > len(spec.Resources.Requests),
		"a toleration's Lt or Gt":           slices.ContainsFunc(spec.Tolerations, func(t v1.Toleration) bool { return t.Operator == "Lt" || t.Operator == "Gt" }),
	} {
		if used {
			warnings = append(warnings, notModelled+what)
		}
	}
	slices.Sort(warnings)
	return warnings
}
