package arch

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

// NodeTaint says that the nodes of an architecture carry a taint.
type NodeTaint struct {
	Architecture string
	// Taint is kubernetes.io/arch=ARCHITECTURE:NoSchedule if it is left empty.
	Taint v1.Taint
}

// ParseNodeTaint reads "arm64", or "arm64=pool=arm:NoSchedule" with the taint as
// kubectl spells it.
func ParseNodeTaint(s string) (NodeTaint, error) {
	name, spec, hasTaint := strings.Cut(strings.TrimSpace(s), "=")
	t := NodeTaint{Architecture: name}
	if hasTaint {
		pair, effect, ok := strings.Cut(spec, ":")
		if !ok {
			return NodeTaint{}, fmt.Errorf("taint %.100q is not KEY[=VALUE]:EFFECT", spec)
		}
		t.Taint.Key, t.Taint.Value, _ = strings.Cut(pair, "=")
		t.Taint.Effect = v1.TaintEffect(effect)
		if t.Taint.Key == "" {
			return NodeTaint{}, fmt.Errorf("taint %.100q has no key", spec)
		}
	}
	return t.complete()
}

// complete fills in the default, and refuses what would make the API server refuse pods.
func (t NodeTaint) complete() (NodeTaint, error) {
	architecture, err := parseArchitecture(t.Architecture)
	if err != nil {
		return NodeTaint{}, fmt.Errorf("tolerated %w", err)
	}
	t.Architecture = architecture
	if t.Taint == (v1.Taint{}) {
		t.Taint = v1.Taint{Key: v1.LabelArchStable, Value: architecture, Effect: v1.TaintEffectNoSchedule}
	}
	if problems := content.IsLabelKey(t.Taint.Key); len(problems) > 0 {
		return NodeTaint{}, fmt.Errorf("taint key %.100q: %s", t.Taint.Key, problems[0])
	}
	if problems := content.IsLabelValue(t.Taint.Value); len(problems) > 0 {
		return NodeTaint{}, fmt.Errorf("taint value %.100q: %s", t.Taint.Value, problems[0])
	}
	effects := []v1.TaintEffect{v1.TaintEffectNoSchedule, v1.TaintEffectPreferNoSchedule, v1.TaintEffectNoExecute}
	if !slices.Contains(effects, t.Taint.Effect) {
		return NodeTaint{}, fmt.Errorf("taint effect %.100q is not NoSchedule, PreferNoSchedule or NoExecute", t.Taint.Effect)
	}
	return t, nil
}
