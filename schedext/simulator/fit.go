package simulator

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"
)

// usage is an amount of each resource. CPU is in millicores.
type usage struct {
	pods, cpu, memory int64
	// scoredCPU and scoredMemory count a container without a request as 100m and 200 MiB.
	scoredCPU, scoredMemory int64
	others                  map[v1.ResourceName]int64
}

// bounded keeps sums and percentages from overflowing.
func bounded(q resource.Quantity, scale resource.Scale) int64 {
	if q.AsApproximateFloat64() > math.Ldexp(1, 53)*math.Pow10(int(scale)) {
		return 1 << 53
	}
	return q.ScaledValue(scale)
}

func usageOf(list v1.ResourceList) usage {
	var u usage
	for name, q := range list {
		switch name {
		case v1.ResourcePods:
			u.pods = bounded(q, 0)
		case v1.ResourceCPU:
			u.cpu = bounded(q, resource.Milli)
		case v1.ResourceMemory:
			u.memory = bounded(q, 0)
		default:
			if u.others == nil {
				u.others = map[v1.ResourceName]int64{}
			}
			u.others[name] = bounded(q, 0)
		}
	}
	return u
}

var scoringDefaults = v1.ResourceList{v1.ResourceCPU: resource.MustParse("100m"), v1.ResourceMemory: resource.MustParse("200Mi")}

func requestsOf(pod *v1.Pod) usage {
	opts := resourcehelper.PodResourcesOptions{UseStatusResources: pod.Spec.NodeName != ""}
	u := usageOf(resourcehelper.PodRequests(pod, opts))
	opts.NonMissingContainerRequests = scoringDefaults
	scored := usageOf(resourcehelper.PodRequests(pod, opts))
	u.pods, u.scoredCPU, u.scoredMemory = 1, scored.cpu, scored.memory
	return u
}

func (u *usage) add(other usage, sign int64) {
	u.pods, u.cpu, u.memory = u.pods+sign*other.pods, u.cpu+sign*other.cpu, u.memory+sign*other.memory
	u.scoredCPU, u.scoredMemory = u.scoredCPU+sign*other.scoredCPU, u.scoredMemory+sign*other.scoredMemory
	for name, amount := range other.others {
		if u.others == nil {
			u.others = map[v1.ResourceName]int64{}
		}
		u.others[name] += sign * amount
	}
}

func (u usage) clone() usage {
	u.others = maps.Clone(u.others)
	return u
}

func keepsOff(t *v1.Taint) bool { return t.Effect != v1.TaintEffectPreferNoSchedule }

func tolerates(pod *v1.Pod, taint *v1.Taint) bool {
	return corev1helper.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, taint, false)
}

// barred gives the reason, in kube-scheduler's words, why the pod cannot run on the node however empty it is.
func (p *pod) barred(n *v1.Node) string {
	if n.Spec.Unschedulable && !tolerates(p.given, &v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}) {
		return "node(s) were unschedulable"
	}
	for i := range n.Spec.Taints {
		if taint := &n.Spec.Taints[i]; keepsOff(taint) && !tolerates(p.given, taint) {
			return "node(s) had untolerated taint(s)"
		}
	}
	if matches, _ := p.affinity.Match(n); !matches { // a term that cannot be parsed matches nothing
		return "node(s) didn't match Pod's node affinity/selector"
	}
	return ""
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
func short(want, used, size *usage, extended []v1.ResourceName) string {
	mask := 0
	if used.pods >= size.pods {
		mask |= 1
	}
	if want.cpu > 0 && want.cpu > size.cpu-used.cpu {
		mask |= 2
	}
	if want.memory > 0 && want.memory > size.memory-used.memory {
		mask |= 4
	}
	reason := shortages[mask]
	for _, name := range extended {
		if want.others[name] > size.others[name]-used.others[name] {
			reason = strings.TrimPrefix(reason+", Insufficient "+string(name), ", ")
		}
	}
	return reason
}

// summarize counts nodes by reason, as the FailedScheduling event does.
func summarize(nodes int, refused []Refusal) string {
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
	return clip(fmt.Sprintf("0/%d nodes are available: %s.", nodes, strings.Join(parts, ", ")))
}
