package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/kubemoor/kubemoor/schedext/simulator/internal/result"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/usage"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/wire"
)

func keepsOff(t *v1.Taint) bool { return t.Effect != v1.TaintEffectPreferNoSchedule }

func tolerates(pod *v1.Pod, taint *v1.Taint) bool {
	return corev1helper.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, taint, false)
}

func (p *pod) toleratesTaints(n *v1.Node) bool {
	for i := range n.Spec.Taints {
		taint := &n.Spec.Taints[i]
		if keepsOff(taint) && !tolerates(p.given, taint) {
			return false
		}
	}
	return true
}

func (p *pod) selects(n *v1.Node) bool {
	if !p.choosy {
		return true
	}
	matches, _ := p.affinity.Match(n) // a term that cannot be parsed matches nothing
	return matches
}

var cordon = v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}

// refusal runs the scheduler's own filters in their order, and gives the first reason in
// kube-scheduler's words. It is unresolvable if evicting pods would not help.
func (c *cycle) refusal(n *node, used *usage.Amounts) (reason string, unresolvable bool) {
	on := &c.profile.filters
	p := c.pod
	switch {
	case !n.open && on[nodeUnschedulable] && n.given.Spec.Unschedulable && !tolerates(p.given, &cordon):
		return "node(s) were unschedulable", true
	case !n.open && on[taintToleration] && !p.toleratesTaints(n.given):
		return "node(s) had untolerated taint(s)", true
	case on[nodeAffinity] && !p.selects(n.given):
		return "node(s) didn't match Pod's node affinity/selector", true
	case on[nodePorts] && !p.portsAreFree(n):
		return "node(s) didn't have free ports for the requested pod ports", false
	}
	if reason := short(&p.requests, used, &n.size, c.extended); reason != "" && on[resourcesFit] {
		return reason, false
	}
	if reason := volumeRefusal(c.bound, n.given); reason != "" && on[volumeBinding] {
		return reason, true
	}
	if reason, unresolvable := spreadRefusal(c.spread, n); reason != "" {
		return reason, unresolvable
	}
	return c.near.refusal(n)
}

// countPods works out what the filters must know of the pods on other nodes.
func (c *cycle) countPods() {
	c.spread = c.hardConstraints()
	c.near = c.findNeighbours()
}

var shortages = func() (texts [8]string) {
	for mask := range texts {
		var reasons []string
		for bit, reason := range []string{"Too many pods", "Insufficient cpu", "Insufficient memory"} {
			if mask&(1<<bit) != 0 {
				reasons = append(reasons, reason)
			}
		}
		texts[mask] = strings.Join(reasons, ", ")
	}
	return texts
}()

// short names what the node lacks for the pod. The extended resources are those that the scheduler checks.
func short(want, used, size *usage.Amounts, extended []v1.ResourceName) string {
	mask := 0
	if used.Pods >= size.Pods {
		mask |= 1
	}
	if want.CPU > 0 && want.CPU > size.CPU-used.CPU {
		mask |= 2
	}
	if want.Memory > 0 && want.Memory > size.Memory-used.Memory {
		mask |= 4
	}
	reason := shortages[mask]
	for _, name := range extended {
		if want.Others[name] > size.Others[name]-used.Others[name] {
			reason = strings.TrimPrefix(reason+", Insufficient "+string(name), ", ")
		}
	}
	return reason
}

// summarize counts nodes by reason, as the FailedScheduling event does.
func summarize(nodes int, refused []result.Refusal) string {
	counts := map[string]int{}
	for _, r := range refused {
		counts[r.Reason]++
	}
	for reason, count := range maps.Clone(counts) {
		if strings.Contains(reason, ", Insufficient ") {
			delete(counts, reason)
			for part := range strings.SplitSeq(reason, ", ") {
				counts[part] += count
			}
		}
	}
	var parts []string
	for reason, count := range counts {
		parts = append(parts, fmt.Sprint(count, " ", reason))
	}
	slices.Sort(parts)
	return wire.Clip(fmt.Sprintf("0/%d nodes are available: %s.", nodes, strings.Join(parts, ", ")))
}
