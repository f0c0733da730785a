package move

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
)

func keepsOff(t v1.Taint) bool { return t.Effect != v1.TaintEffectPreferNoSchedule }

// Tolerates reports whether a pod may go to a node for all of its taints and its cordon.
func Tolerates(spec *v1.PodSpec, node *v1.Node) bool {
	bars := func(t v1.Taint) bool { return keepsOff(t) && !affinity.Tolerates(spec, t) }
	return !node.Spec.Unschedulable && !slices.ContainsFunc(node.Spec.Taints, bars)
}

// taintsBar reports whether there are nodes, and the pod tolerates none of them.
func taintsBar(spec *v1.PodSpec, nodes []*v1.Node) bool {
	return len(nodes) > 0 && !slices.ContainsFunc(nodes, func(n *v1.Node) bool { return Tolerates(spec, n) })
}

// NodesOf gives the Linux nodes of an architecture that are not cordoned.
func (s *Snapshot) NodesOf(architecture string) []*v1.Node {
	platform := arch.Platform{OS: "linux", Architecture: architecture}
	return filter(s.Nodes, func(n *v1.Node) bool { return !n.Spec.Unschedulable && arch.NodePlatform(n.Labels) == platform })
}

// obstacles names what stops the whole move.
func (s survey) obstacles(rows []Row) []string {
	obstacles := []string{}
	if s.snapshot.NoWebhook {
		obstacles = append(obstacles, "the cluster has no kubemoor webhook, which steers the pods")
	}
	nodes := s.snapshot.NodesOf(s.To)
	if len(nodes) == 0 {
		obstacles = append(obstacles, fmt.Sprintf("the cluster has no %s nodes", s.To))
	}
	if s.To == Home {
		return obstacles
	}
	untainted := filter(nodes, func(n *v1.Node) bool { return !slices.ContainsFunc(n.Spec.Taints, keepsOff) })
	if len(untainted) > 0 {
		const text = "%d %s nodes are untainted, such as %s, so any pod can land there while the webhook is down"
		obstacles = append(obstacles, fmt.Sprintf(text, len(untainted), s.To, untainted[0].Name))
	}
	for _, r := range rows {
		if obstacle := s.daemonSetObstacle(r, nodes); obstacle != "" {
			obstacles = append(obstacles, obstacle)
		}
	}
	return obstacles
}

func (s survey) daemonSetObstacle(r Row, nodes []*v1.Node) string {
	spec := &r.Workload.Template.Spec
	switch {
	case r.Kind != "DaemonSet" || !affinity.Admits(spec, arch.Platform{OS: "linux", Architecture: Home}):
		return ""
	case r.State == Blocked || r.State == Misplaced:
		return fmt.Sprintf("%s cannot run on %s nodes: %s", r.Ref, s.To, r.Reason)
	case taintsBar(spec, nodes):
		return fmt.Sprintf("%s does not tolerate the taint of the %s nodes, so they lack it", r.Ref, s.To)
	}
	return ""
}
