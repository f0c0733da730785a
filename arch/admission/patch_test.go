package admission

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
	"github.com/kubemoor/kubemoor/internal/testing/property"
)

var (
	systems, architectures = []string{"linux", "windows", "freebsd"}, []string{"amd64", "arm64", "s390x"}
	labelValues            = map[string][]string{
		v1.LabelOSStable: systems, v1.LabelArchStable: architectures, "beta.kubernetes.io/arch": architectures, "zone": {"a", "b"},
	}
	labelKeys = []string{v1.LabelOSStable, v1.LabelArchStable, "beta.kubernetes.io/arch", "zone"}
)

// everyNode has each platform in each zone, with and without the beta label, and one without labels.
func everyNode() (nodes []*v1.Node, platforms []arch.Platform) {
	for _, os := range systems {
		for _, a := range architectures {
			platforms = append(platforms, arch.Platform{OS: os, Architecture: a})
			for _, zone := range labelValues["zone"] {
				plain := archtest.Node(zone, os+"/"+a)
				beta := archtest.Node(zone, os+"/"+a)
				plain.Labels["zone"] = zone
				beta.Labels["zone"] = zone
				beta.Labels["beta.kubernetes.io/arch"] = a
				nodes = append(nodes, plain, beta)
			}
		}
	}
	return append(nodes, &v1.Node{}), platforms
}

func drawPod(t *property.T) *v1.Pod {
	pod := archtest.Pod("p", "app")
	pod.Spec.NodeSelector = map[string]string{}
	for _, key := range property.SomeOf(t, 0, 1, labelKeys...) {
		pod.Spec.NodeSelector[key] = property.OneOf(t, labelValues[key]...)
	}
	terms := make([]v1.NodeSelectorTerm, t.Between(0, 3))
	for i := range terms {
		for _, key := range property.SomeOf(t, 0, 3, labelKeys...) {
			e := v1.NodeSelectorRequirement{Key: key, Operator: property.OneOf(t, []v1.NodeSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}...)}
			if e.Operator == "In" || e.Operator == "NotIn" {
				e.Values = property.SomeOf(t, 1, 3, labelValues[key]...)
			}
			terms[i].MatchExpressions = append(terms[i].MatchExpressions, e)
		}
		if t.Between(0, 4) == 4 {
			terms[i].MatchFields = affinity.Expressions{{Key: "metadata.name", Operator: "NotIn", Values: []string{"a"}}}
		}
	}
	if len(terms) > 0 {
		pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: terms}}}
	}
	return pod
}

func applied(t require.TestingT, pod *v1.Pod, p affinity.Patch) *v1.Pod {
	document, err := json.Marshal(pod)
	require.NoError(t, err)
	text, err := json.Marshal(append(affinity.Patch{}, p...))
	require.NoError(t, err)
	decoded, err := jsonpatch.DecodePatch(text)
	require.NoError(t, err)
	document, err = decoded.Apply(document)
	require.NoError(t, err)
	changed := new(v1.Pod)
	require.NoError(t, json.Unmarshal(document, changed))
	return changed
}

// isProduct reports whether one term can say exactly these platforms.
func isProduct(platforms []arch.Platform) bool {
	systems := map[string]bool{}
	architectures := map[string]bool{}
	for _, p := range platforms {
		systems[p.OS] = true
		architectures[p.Architecture] = true
	}
	return len(systems)*len(architectures) == len(platforms)
}

func TestAChangedPodMatchesExactlyTheNodesThatFit(t *testing.T) {
	nodes, all := everyNode()
	property.Check(t, func(t *property.T) {
		pod := drawPod(t)
		stored := t.Bool()
		for range 2 { // the second round is a call after a sidecar was injected
			d := arch.Decision{
				Restricted: true, Platforms: arch.SortPlatforms(property.SomeOf(t, 0, 8, all...)),
				Preferred: []arch.Preference{{Architecture: "arm64", Score: 10}},
			}
			e := newEdit(pod)
			e.apply(d, stored)
			changed := applied(t, pod, e.Patch)
			require.Equal(t, e.Spec.Affinity, changed.Spec.Affinity, "the patch and the edited spec agree")
			require.True(t, newEdit(changed).Add(wantOf(d), stored).Empty(), "it is idempotent")

			if !stored {
				direct := pod.Spec
				d.Apply(&direct)
				require.Equal(t, changed.Spec.Affinity, direct.Affinity, "Decision.Apply does what the webhook does")
			}

			undo := editAfresh(changed)
			require.Equal(t, pod.Spec.Affinity, undo.Spec.Affinity, "taking back leaves what was there before")
			require.Equal(t, pod.Spec.Affinity, applied(t, changed, undo.Patch).Spec.Affinity)

			terms := affinity.Required(&pod.Spec)
			exact := !stored || terms == nil || isProduct(d.Platforms)
			before := nodeaffinity.GetRequiredNodeAffinity(pod)
			after := nodeaffinity.GetRequiredNodeAffinity(changed)
			couldRun := false
			canRun := false
			for _, node := range nodes {
				was, err := before.Match(node)
				require.NoError(t, err)
				is, err := after.Match(node)
				require.NoError(t, err)
				want := was && d.Allows(arch.NodePlatform(node.Labels))
				require.True(t, is == want || !exact && !is, "node %v: matches %v, want %v", node.Labels, is, want)
				couldRun = couldRun || want
				canRun = canRun || is
			}
			require.Equal(t, couldRun, canRun, "a pod that could run somewhere still can")
			require.True(t, !couldRun || conflict(&pod.Spec, d) == "")
			if stored && terms != nil { // the API server's rule for gated pods
				grown := affinity.Required(&changed.Spec).NodeSelectorTerms
				require.Len(t, grown, len(terms.NodeSelectorTerms))
				for i, term := range terms.NodeSelectorTerms {
					require.Equal(t, term.MatchExpressions, append(affinity.Expressions(nil), grown[i].MatchExpressions[:len(term.MatchExpressions)]...))
				}
			}
			pod = changed
		}
	})
}
