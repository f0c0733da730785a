package plan

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubemoor/kubemoor/arch/steering"
)

// hashLabels tell apart the ReplicaSets of a Deployment, or of a Rollout.
var hashLabels = []string{appsv1.DefaultDeploymentUniqueLabelKey, steering.RolloutHashLabel}

// asRevision gives a pod of another ReplicaSet. By default the scheduler spreads the pods of each apart from the others'.
func asRevision(example *v1.Pod, spec v1.PodSpec, revision int) *v1.Pod {
	revised := &v1.Pod{ObjectMeta: example.ObjectMeta, Spec: spec}
	revised.Spec.Affinity = spec.Affinity.DeepCopy()
	revised.Spec.TopologySpreadConstraints = nil
	for _, constraint := range spec.TopologySpreadConstraints {
		revised.Spec.TopologySpreadConstraints = append(revised.Spec.TopologySpreadConstraints, *constraint.DeepCopy())
	}
	hash := fmt.Sprint("revision-", revision)
	for _, key := range hashLabels {
		old, has := example.Labels[key]
		if !has {
			continue
		}
		revised.Labels = labels.Merge(revised.Labels, labels.Set{key: hash})
		// The API server has written the old hash into each rule that has the key among its matchLabelKeys.
		for _, selector := range podSelectorsOf(&revised.Spec) {
			for i, e := range selector.MatchExpressions {
				if e.Key == key && slices.Equal(e.Values, []string{old}) {
					selector.MatchExpressions[i].Values = []string{hash}
				}
			}
		}
	}
	return revised
}

// podSelectorsOf gives those of the spread constraints, and of the terms of pod affinity and anti-affinity.
func podSelectorsOf(spec *v1.PodSpec) (selectors []*metav1.LabelSelector) {
	addTerms := func(required []v1.PodAffinityTerm, preferred []v1.WeightedPodAffinityTerm) {
		for _, term := range required {
			selectors = append(selectors, term.LabelSelector)
		}
		for _, weighted := range preferred {
			selectors = append(selectors, weighted.PodAffinityTerm.LabelSelector)
		}
	}
	for _, constraint := range spec.TopologySpreadConstraints {
		selectors = append(selectors, constraint.LabelSelector)
	}
	if spec.Affinity != nil && spec.Affinity.PodAffinity != nil {
		near := spec.Affinity.PodAffinity
		addTerms(near.RequiredDuringSchedulingIgnoredDuringExecution, near.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil {
		apart := spec.Affinity.PodAntiAffinity
		addTerms(apart.RequiredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return without(selectors, func(s *metav1.LabelSelector) bool { return s == nil })
}
