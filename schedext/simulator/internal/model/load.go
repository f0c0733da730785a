package model

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubemoor/kubemoor/internal/files/manifest"
	"github.com/kubemoor/kubemoor/internal/kube/podspec"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/view"
)

// Load adds the nodes, pods and PriorityClasses in YAML or JSON manifests, and the
// pods that workloads lack. It adds all or nothing. The name is for errors.
func (s *Simulator) Load(name string, r io.Reader) error { return s.load(manifest.Read(name, r)) }

// LoadPaths is [Simulator.Load] for files, directories and "-", which is stdin.
func (s *Simulator) LoadPaths(paths []string, stdin io.Reader) error {
	return s.load(manifest.ReadPaths(paths, stdin))
}

var unmodelledKinds = []string{"PodDisruptionBudget", "LimitRange", "ResourceQuota", "RuntimeClass", "HorizontalPodAutoscaler"}

func (s *Simulator) load(objects []manifest.Object, err error) error {
	if err != nil {
		return err
	}
	var b batch
	var workloads []manifest.Object
	owners := manifest.NewOwners(objects)
	parts := 0
	for i, o := range objects {
		parts += partsOf(o)
		if parts > maxSnapshotParts {
			return errTooManyParts
		}
		kind := o.Group() + "/" + o.Kind
		switch {
		case partsOf(o) > 0 && o.Name() == "":
			err = o.Errorf("the %s has no metadata.name", o.Kind)
		case kind == "/Node":
			b.nodes, err = appendDecoded(b.nodes, o)
		case kind == "/Pod":
			if b.pods, err = appendDecoded(b.pods, o); err == nil {
				err = located(o, checkSpec(&b.pods[len(b.pods)-1].Spec))
			}
		case kind == schedulingv1.GroupName+"/PriorityClass":
			b.classes, err = appendDecoded(b.classes, o)
		case o.IsWorkload() && o.Kind != "PodTemplate":
			if owners.Top(i) == i {
				workloads = append(workloads, o)
			}
		case slices.Contains(unmodelledKinds, o.Kind):
			b.notes = append(b.notes, "not modelled: "+o.Kind)
		case strings.Contains(o.Group(), ".") && !strings.HasSuffix(o.Group(), "k8s.io"):
			b.notes = append(b.notes, fmt.Sprintf("not modelled: any pods that a %.60s would make", o.Kind))
		}
		if err != nil {
			return err
		}
	}
	if len(b.nodes)+len(b.pods)+len(b.classes)+len(workloads) == 0 {
		return errors.New("the input has no nodes, pods or workloads")
	}
	return s.change(func() error {
		e := newExpansion(&s.cluster, &b, objects, owners)
		for _, o := range workloads {
			if err := e.expand(o); err != nil {
				return err
			}
		}
		return s.add(b)
	})
}

var errTooManyParts = fmt.Errorf("the nodes and pods would hold more than %d objects", maxSnapshotParts)

// partsOf is at least the number of objects inside a node or workload. Each may take hundreds of bytes when it is decoded.
func partsOf(o manifest.Object) int {
	if o.Kind != "Node" && !o.IsWorkload() {
		return 0
	}
	return bytes.Count(o.JSON, []byte("{"))
}

func located(o manifest.Object, err error) error {
	if err != nil {
		return o.Errorf("%s %q: %w", o.Kind, o.Name(), err)
	}
	return nil
}

func appendDecoded[T any](list []*T, o manifest.Object) ([]*T, error) {
	object := new(T)
	return append(list, object), manifest.Decode(o, object)
}

// expansion makes the pods that controllers would.
type expansion struct {
	*batch
	allNodes []*v1.Node
	// owned has the live pods by KIND/NAMESPACE/NAME of their workload.
	owned map[string][]*v1.Pod
	taken map[string]bool
	// copied and parts estimate the memory of the pods made so far.
	copied, parts int
}

const maxCopiedBytes = 512 << 20

func newExpansion(c *cluster, b *batch, objects []manifest.Object, owners manifest.Owners) *expansion {
	e := &expansion{batch: b, owned: map[string][]*v1.Pod{}, taken: map[string]bool{}}
	for _, n := range c.nodes {
		e.allNodes = append(e.allNodes, n.given)
	}
	e.allNodes = append(e.allNodes, b.nodes...)
	tops := map[string]string{}
	for i, o := range objects {
		if o.IsWorkload() && o.Kind != "Pod" {
			tops[workloadKey(o)] = workloadKey(objects[owners.Top(i)])
		}
	}
	pods := slices.Clone(b.pods)
	for _, p := range c.pods {
		pods = append(pods, p.given)
	}
	for _, pod := range pods {
		namespace := view.Namespace(pod.Namespace)
		e.taken[view.Key(namespace, pod.Name)] = true
		if owner := metav1.GetControllerOf(pod); owner != nil && !podspec.Ended(pod) {
			key := owner.Kind + "/" + view.Key(namespace, owner.Name)
			if hash := pod.Labels["pod-template-hash"]; tops[key] == "" && hash != "" { // its ReplicaSet was not given
				key = "Deployment/" + view.Key(namespace, strings.TrimSuffix(owner.Name, "-"+hash))
			}
			key = cmp.Or(tops[key], key)
			e.owned[key] = append(e.owned[key], pod)
		}
	}
	return e
}

func workloadKey(o manifest.Object) string {
	return o.Kind + "/" + view.Key(view.Namespace(o.Metadata.Namespace), o.Name())
}

func (e *expansion) expand(o manifest.Object) error {
	w, err := o.Workload()
	if err != nil || w.Finished {
		return err
	}
	var more struct {
		Spec struct {
			Suspend              bool
			VolumeClaimTemplates []struct{}
		}
	}
	if err := cmp.Or(manifest.Decode(o, &more), located(o, checkSpec(&w.Template.Spec))); err != nil || more.Spec.Suspend {
		return err
	}
	template := &v1.Pod{ObjectMeta: w.Template.ObjectMeta, Spec: w.Template.Spec}
	template.Namespace = view.Namespace(o.Metadata.Namespace)
	template.OwnerReferences = []metav1.OwnerReference{{APIVersion: o.APIVersion, Kind: o.Kind, Name: o.Name(), UID: o.Metadata.UID, Controller: new(true)}}
	if len(more.Spec.VolumeClaimTemplates) > 0 {
		template.Spec.Volumes = append(template.Spec.Volumes, v1.Volume{Name: "claimed", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: new(v1.PersistentVolumeClaimVolumeSource)}})
	}
	have := e.owned[workloadKey(o)]
	missing := int(w.Replicas) - len(have)
	var nodes []string
	if o.Kind == "DaemonSet" {
		nodes = e.daemonNodes(template, have)
		missing = len(nodes)
	}
	e.copied += max(0, missing) * len(o.JSON)
	if len(e.pods)+missing > maxPods || e.copied > maxCopiedBytes {
		return located(o, fmt.Errorf("there would be more than %d pods, or %d MiB of them", maxPods, maxCopiedBytes>>20))
	}
	e.parts += max(0, missing) * partsOf(o)
	if e.parts > maxSnapshotParts {
		return located(o, errTooManyParts)
	}
	for i, serial := 0, 0; i < missing; serial++ {
		pod := *template
		pod.Name = fmt.Sprint(o.Name(), "-", serial)
		if e.taken[view.Key(pod.Namespace, pod.Name)] {
			continue
		}
		if nodes != nil {
			pod.Spec.Affinity = pinned(template.Spec.Affinity, nodes[i])
		}
		e.taken[view.Key(pod.Namespace, pod.Name)] = true
		e.pods, i = append(e.pods, &pod), i+1
	}
	e.owned[workloadKey(o)] = append(have, e.pods[len(e.pods)-max(0, missing):]...)
	return nil
}

// daemonNodes gives the template a DaemonSet's tolerations, and lists the nodes that lack its pod.
func (e *expansion) daemonNodes(template *v1.Pod, have []*v1.Pod) (nodes []string) {
	for _, key := range []string{v1.TaintNodeUnschedulable, v1.TaintNodeDiskPressure, v1.TaintNodeMemoryPressure, v1.TaintNodePIDPressure} {
		template.Spec.Tolerations = append(template.Spec.Tolerations, v1.Toleration{Key: key, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule})
	}
	served := map[string]bool{}
	for _, pod := range have {
		served[pod.Spec.NodeName] = true
		if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
			for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
				if len(term.MatchFields) == 1 && len(term.MatchFields[0].Values) == 1 {
					served[term.MatchFields[0].Values[0]] = true
				}
			}
		}
	}
	probe := pod{given: template, affinity: nodeaffinity.GetRequiredNodeAffinity(template)}
	for _, n := range e.allNodes {
		if !served[n.Name] && probe.barred(n) == "" {
			nodes = append(nodes, n.Name)
		}
	}
	return nodes
}

func pinned(affinity *v1.Affinity, node string) *v1.Affinity {
	affinity = cmp.Or(affinity.DeepCopy(), new(v1.Affinity))
	affinity.NodeAffinity = &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
		MatchFields: []v1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{node}}},
	}}}}
	return affinity
}
