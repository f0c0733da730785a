package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// flock is the pods that every selector and affinity term treats alike, such as a workload's
// replicas. Matching once for each flock keeps a cycle's cost from growing with the pods.
type flock struct {
	namespace   string
	labels      labels.Set
	terminating bool
	terms       []term
	// on counts its pods on each node.
	on map[*node]int
}

// term is one of a pod's rules about other pods.
type term struct {
	selector   labels.Selector
	namespaces []string
	// namespaceSelector, if set, adds to the namespaces.
	namespaceSelector labels.Selector
	topologyKey       string
	// weight is 0 for a required term.
	weight int64
	anti   bool
}

// flocks is an index of them.
type flocks struct {
	byKey       map[string]*flock
	byNamespace map[string][]*flock
	// withTerms has those with terms by their namespace, or under "" if a term reaches into others.
	withTerms map[string][]*flock
}

func newFlocks() flocks {
	return flocks{byKey: map[string]*flock{}, byNamespace: map[string][]*flock{}, withTerms: map[string][]*flock{}}
}

func (all flocks) of(p *pod) *flock {
	given := p.given
	affinity := cmp.Or(given.Spec.Affinity, new(v1.Affinity))
	terminating := given.DeletionTimestamp != nil
	key := fmt.Sprintf("%q%q%t%s%s", given.Namespace, given.Labels, terminating, affinity.PodAffinity, affinity.PodAntiAffinity)
	if known := all.byKey[key]; known != nil {
		return known
	}
	f := &flock{namespace: given.Namespace, labels: given.Labels, terminating: terminating, on: map[*node]int{}}
	f.terms, _ = termsOf(given) // checkSpec has refused those that are not valid
	all.byKey[key] = f
	all.byNamespace[f.namespace] = append(all.byNamespace[f.namespace], f)
	if len(f.terms) > 0 {
		scope := f.namespace
		if slices.ContainsFunc(f.terms, func(t term) bool {
			return t.namespaceSelector != nil || !slices.Equal(t.namespaces, []string{f.namespace})
		}) {
			scope = ""
		}
		all.withTerms[scope] = append(all.withTerms[scope], f)
	}
	return f
}

func (f *flock) count(n *node, sign int) {
	f.on[n] += sign
	if f.on[n] == 0 {
		delete(f.on, n)
	}
}

func termsOf(pod *v1.Pod) ([]term, error) {
	var terms []term
	var errs []error
	add := func(anti bool, required []v1.PodAffinityTerm, preferred []v1.WeightedPodAffinityTerm) {
		weighted := slices.Clone(preferred)
		for _, given := range required {
			weighted = append(weighted, v1.WeightedPodAffinityTerm{PodAffinityTerm: given})
		}
		for i, given := range weighted {
			t, err := newTerm(pod, given.PodAffinityTerm)
			if i < len(preferred) && given.Weight < 1 {
				err = errors.New("a preferred term has no weight")
			}
			t.weight = int64(given.Weight)
			t.anti = anti
			terms = append(terms, t)
			errs = append(errs, err)
		}
	}
	affinity := cmp.Or(pod.Spec.Affinity, new(v1.Affinity))
	if a := affinity.PodAffinity; a != nil {
		add(false, a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := affinity.PodAntiAffinity; a != nil {
		add(true, a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("its pod affinity: %w", err)
	}
	return terms, nil
}

func newTerm(pod *v1.Pod, given v1.PodAffinityTerm) (term, error) {
	t := term{namespaces: given.Namespaces, topologyKey: given.TopologyKey}
	selector, err := metav1.LabelSelectorAsSelector(given.LabelSelector)
	if err != nil {
		return t, err
	}
	selector = withOwnLabels(selector, pod, given.MatchLabelKeys, selection.In)
	t.selector = withOwnLabels(selector, pod, given.MismatchLabelKeys, selection.NotIn)
	if given.NamespaceSelector != nil {
		t.namespaceSelector, err = metav1.LabelSelectorAsSelector(given.NamespaceSelector)
	} else if len(t.namespaces) == 0 {
		t.namespaces = []string{pod.Namespace}
	}
	return t, err
}

// withOwnLabels does what the API server does with matchLabelKeys and mismatchLabelKeys.
func withOwnLabels(selector labels.Selector, pod *v1.Pod, keys []string, operator selection.Operator) labels.Selector {
	for _, key := range keys {
		value, has := pod.Labels[key]
		requirement, err := labels.NewRequirement(key, operator, []string{value})
		if has && err == nil {
			selector = selector.Add(*requirement)
		}
	}
	return selector
}

func (c *cluster) reaches(t *term, namespace string) bool {
	if slices.Contains(t.namespaces, namespace) {
		return true
	}
	return t.namespaceSelector != nil && t.namespaceSelector.Matches(c.labelsOfNamespace(namespace))
}

func (c *cluster) matches(t *term, f *flock) bool {
	return c.reaches(t, f.namespace) && t.selector.Matches(f.labels)
}

// matching gives the flocks that a term selects, and that have a pod on a node.
func (c *cluster) matching(t *term) []*flock {
	namespaces := slices.Compact(slices.Sorted(slices.Values(t.namespaces)))
	if t.namespaceSelector != nil {
		namespaces = slices.Collect(maps.Keys(c.flocks.byNamespace))
	}
	var found []*flock
	for _, namespace := range namespaces {
		if !c.reaches(t, namespace) {
			continue
		}
		for _, f := range c.flocks.byNamespace[namespace] {
			if len(f.on) > 0 && t.selector.Matches(f.labels) {
				found = append(found, f)
			}
		}
	}
	return found
}
