package placement

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/internal/record"
)

// rule is a [Rule] that has been checked and made ready.
type rule struct {
	namespaces                  []glob
	selector, namespaceSelector labels.Requirements
	percent                     *float64
	// effect is the same for all of its pods.
	effect arch.Rule
}

func (r *rule) matches(pod *v1.Pod, namespace *metav1.ObjectMeta) bool {
	return r.inNamespace(namespace.Name) && meets(pod.Labels, r.selector) && meets(namespace.Labels, r.namespaceSelector)
}

func (r *rule) inNamespace(name string) bool {
	for _, pattern := range r.namespaces {
		if pattern.matches(name) {
			return true
		}
	}
	return len(r.namespaces) == 0
}

func meets(given labels.Set, requirements labels.Requirements) bool {
	for i := range requirements {
		if !requirements[i].Matches(given) {
			return false
		}
	}
	return true
}

func (r *rule) applyTo(pod *v1.Pod) arch.Rule {
	effect := r.effect
	if r.percent != nil {
		effect.Share = &arch.Share{Percent: *r.percent, Draw: drawOf(pod)}
	}
	return effect
}

// drawOf gives a pod its number from 0 to 99.99, which is the same whoever asks and whenever.
// The way of hashing must never change: it decides which side StatefulSets' pods are on.
func drawOf(pod *v1.Pod) float64 {
	identity := pod.Namespace + "/" + pod.Name
	stateful := slices.ContainsFunc(pod.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == "StatefulSet" })
	if !stateful {
		if draw, ok := recordedDraw(pod); ok {
			return draw
		}
		identity += "/" + string(pod.UID)
	}
	sum := sha256.Sum256([]byte(identity))
	return float64(binary.BigEndian.Uint64(sum[:])%10_000) / 100
}

// recordedDraw is the one that the webhook made, when the pod had no name or UID yet.
func recordedDraw(pod *v1.Pod) (float64, bool) {
	r, ok := record.Of(pod)
	if !ok || r.Draw == nil || *r.Draw < 0 || *r.Draw >= 100 {
		return 0, false
	}
	return *r.Draw, true
}

// hides reports whether every pod that later matches is sure to match r too.
func (r *rule) hides(later *rule) bool {
	return r.coversNamespaces(later.namespaces) && implies(later.selector, r.selector) && implies(later.namespaceSelector, r.namespaceSelector)
}

func (r *rule) coversNamespaces(patterns []glob) bool {
	if len(patterns) == 0 {
		return r.inNamespace("*")
	}
	// A pattern is covered by one that matches its very text, stars included.
	return !slices.ContainsFunc(patterns, func(pattern glob) bool { return !r.inNamespace(pattern.text) })
}

// implies reports whether labels that meet the narrow requirements are sure to meet the wide ones.
func implies(narrow, wide labels.Requirements) bool {
	for _, w := range wide {
		if !slices.ContainsFunc(narrow, func(n labels.Requirement) bool { return n.Key() == w.Key() && impliesOne(n, w) }) {
			return false
		}
	}
	return true
}

func impliesOne(narrow, wide labels.Requirement) bool {
	switch narrow.Operator() {
	case selection.In, selection.Equals, selection.DoubleEquals:
		fails := func(value string) bool { return !wide.Matches(labels.Set{narrow.Key(): value}) }
		return !slices.ContainsFunc(narrow.ValuesUnsorted(), fails)
	case selection.DoesNotExist:
		return wide.Matches(labels.Set{})
	}
	return narrow.Equal(wide)
}
