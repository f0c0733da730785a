package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/kubemoor/kubemoor/internal/files/jsonscan"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/view"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/wire"
)

// Object is one that bears on placement, but is no node or pod. Of a workload only the selector is kept.
type Object struct {
	metav1.TypeMeta
	Metadata struct {
		Name        string            `json:"name"`
		Namespace   string            `json:"namespace,omitempty"`
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	// JSON is the whole object.
	JSON json.RawMessage `json:"-"`
}

// Surrounding are the kinds of those objects, with whether they are in a namespace.
var Surrounding = map[string]bool{
	"Namespace": false, "Service": true, "PersistentVolume": false, "PersistentVolumeClaim": true, "StorageClass": false,
	"CSINode": false, "RuntimeClass": false, "PodDisruptionBudget": true, "LimitRange": true,
}

// surroundings are those objects, and what the model needs of them.
type surroundings struct {
	objects    map[string]Object
	namespaces map[string]labels.Set
	// services has the selectors in each namespace, by name.
	services map[string]map[string]labels.Set
	// owners has workloads' selectors, by KIND/NAMESPACE/NAME.
	owners  map[string]labels.Selector
	volumes map[string]*v1.PersistentVolume
	// claims has the name of each claim's volume, if it is bound.
	claims map[string]string
}

func newSurroundings() surroundings {
	return surroundings{
		objects: map[string]Object{}, namespaces: map[string]labels.Set{}, services: map[string]map[string]labels.Set{},
		owners: map[string]labels.Selector{}, volumes: map[string]*v1.PersistentVolume{}, claims: map[string]string{},
	}
}

func (o Object) key() string {
	return o.Kind + "/" + view.Key(view.Namespace(o.Metadata.Namespace), o.Metadata.Name)
}

// newObject reads the type and the metadata. A label that is no text is left out.
func newObject(data json.RawMessage) Object {
	o := Object{JSON: bytes.Clone(data)}
	_ = json.Unmarshal(data, &o)
	return o
}

// sorted lists the objects in a fixed order.
func (s surroundings) sorted() []Object {
	return slices.SortedFunc(maps.Values(s.objects), func(a, b Object) int { return cmp.Compare(a.key(), b.key()) })
}

// put replaces an object of the same name. What cannot be read of one does not count.
func (s surroundings) put(o Object) {
	s.objects[o.key()] = o
	namespace := view.Namespace(o.Metadata.Namespace)
	name := o.Metadata.Name
	switch o.Kind {
	case "Namespace":
		s.namespaces[name] = labels.Merge(o.Metadata.Labels, labels.Set{v1.LabelMetadataName: name})
	case "Service":
		var service struct{ Spec struct{ Selector labels.Set } }
		_ = json.Unmarshal(o.JSON, &service)
		if s.services[namespace] == nil {
			s.services[namespace] = map[string]labels.Set{}
		}
		s.services[namespace][name] = service.Spec.Selector
	case "PersistentVolume":
		s.volumes[name] = new(v1.PersistentVolume)
		_ = jsonscan.Decode(o.JSON, wire.MaxParts, s.volumes[name])
	case "PersistentVolumeClaim":
		var claim struct{ Spec struct{ VolumeName string } }
		_ = json.Unmarshal(o.JSON, &claim)
		s.claims[view.Key(namespace, name)] = claim.Spec.VolumeName
	case "Deployment", "ReplicaSet", "StatefulSet":
		var workload struct {
			Spec struct{ Selector *metav1.LabelSelector }
		}
		_ = json.Unmarshal(o.JSON, &workload)
		if selector, err := metav1.LabelSelectorAsSelector(workload.Spec.Selector); err == nil && workload.Spec.Selector != nil {
			s.owners[o.key()] = selector
		}
	}
}

func (s surroundings) labelsOfNamespace(name string) labels.Set {
	if given, ok := s.namespaces[name]; ok {
		return given
	}
	return labels.Set{v1.LabelMetadataName: name}
}

// perPodLabels differ between the pods of a StatefulSet.
var perPodLabels = []string{appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel, appsv1.ControllerRevisionHashLabelKey}

// ownerSelector picks the pods that the scheduler counts as a pod's fellow replicas, and is nil
// if it has none. If the workload's selector was not given, they are those with the same labels.
func (s surroundings) ownerSelector(pod *v1.Pod) labels.Selector {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || !slices.Contains([]string{"Deployment", "ReplicaSet", "StatefulSet", "ReplicationController"}, owner.Kind) {
		return nil
	}
	if selector, given := s.owners[owner.Kind+"/"+view.Key(pod.Namespace, owner.Name)]; given {
		return selector
	}
	shared := maps.Clone(pod.Labels)
	for _, key := range perPodLabels {
		delete(shared, key)
	}
	return labels.SelectorFromValidatedSet(shared)
}

// defaultSelector is that of the default spread constraints: the pod's Services' and its owner's, together.
func (s surroundings) defaultSelector(pod *v1.Pod) labels.Selector {
	selected := labels.Set{}
	for _, service := range s.services[pod.Namespace] {
		if labels.ValidatedSetSelector(service).Matches(labels.Set(pod.Labels)) {
			maps.Copy(selected, service)
		}
	}
	selector := labels.SelectorFromValidatedSet(selected)
	if owner := s.ownerSelector(pod); owner != nil {
		requirements, _ := owner.Requirements()
		selector = selector.Add(requirements...)
	}
	return selector
}

// volumeOf gives the volume that a pod's claim is bound to, and nil if that is not known.
func (s surroundings) volumeOf(pod *v1.Pod, volume *v1.Volume) (bound *v1.PersistentVolume, isClaim bool) {
	switch {
	case volume.PersistentVolumeClaim != nil:
		return s.volumes[s.claims[view.Key(pod.Namespace, volume.PersistentVolumeClaim.ClaimName)]], true
	case volume.Ephemeral != nil:
		return nil, true
	}
	return nil, false
}

// unboundClaim is the warning for a claim that is not bound to a volume that was given.
const unboundClaim = notModelled + "a persistent volume"

func (s surroundings) volumesOf(pod *v1.Pod) (bound []*v1.PersistentVolume, anyUnbound bool) {
	for i := range pod.Spec.Volumes {
		volume, isClaim := s.volumeOf(pod, &pod.Spec.Volumes[i])
		if volume != nil {
			bound = append(bound, volume)
		} else if isClaim {
			anyUnbound = true
		}
	}
	return bound, anyUnbound
}

// volumeRefusal has the volumes' node affinity, and the zone labels that older ones have in its place.
func volumeRefusal(volumes []*v1.PersistentVolume, n *v1.Node) string {
	for _, volume := range volumes {
		if volumehelper.CheckNodeAffinity(volume, n.Labels) != nil {
			return "node(s) didn't match PersistentVolume's node affinity"
		}
		for _, key := range []string{v1.LabelTopologyZone, v1.LabelTopologyRegion} {
			wanted := volume.Labels[key]
			own := n.Labels[key]
			if wanted != "" && own != "" && !slices.Contains(strings.Split(wanted, "__"), own) {
				return "node(s) had no available volume zone"
			}
		}
	}
	return ""
}

// GetNamespace gives one that was loaded.
func (s *Simulator) GetNamespace(name string) (*v1.Namespace, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	o, given := s.objects["Namespace/"+view.Key(v1.NamespaceDefault, name)]
	if !given {
		return nil, apierrors.NewNotFound(v1.Resource("namespaces"), name)
	}
	meta := metav1.ObjectMeta{Name: name, Labels: maps.Clone(s.namespaces[name]), Annotations: maps.Clone(o.Metadata.Annotations)}
	return &v1.Namespace{ObjectMeta: meta}, nil
}
