package plugins

import (
	"cmp"
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/internal/scheduler/state"
)

// constraint is a topology spread constraint, with the pods that it counts.
type constraint struct {
	v1.TopologySpreadConstraint
	selector labels.Selector
	// counts has the matching pods in each domain, and fewest is the least of them.
	counts map[string]int
	fewest int
	// self is 1 if the pod matches its own constraint.
	self int
}

// constraints gives the pod's own of one kind or, if it has none at all, the profile's defaults.
func (c *CycleState) constraints(kind v1.UnsatisfiableConstraintAction) []*constraint {
	given := c.pod.Given.Spec.TopologySpreadConstraints
	isDefault := len(given) == 0
	if isDefault {
		given = c.profile.spread.DefaultConstraints
	}
	var found []*constraint
	var selector labels.Selector
	for _, g := range given {
		if g.WhenUnsatisfiable != kind {
			continue
		}
		switch {
		case !isDefault:
			selector, _ = metav1.LabelSelectorAsSelector(g.LabelSelector) // CheckSpec has refused what is not valid
		case selector == nil: // the defaults share one
			selector = c.cluster.DefaultSelector(c.pod.Given)
		}
		if selector == nil {
			return nil
		}
		if isDefault && selector.Empty() {
			return nil
		}
		k := &constraint{TopologySpreadConstraint: g, counts: map[string]int{}}
		k.selector = state.WithOwnLabels(selector, c.pod.Given, g.MatchLabelKeys, selection.In)
		found = append(found, k)
	}
	return found
}

func hasAllKeys(n *state.Node, constraints []*constraint) bool {
	for _, k := range constraints {
		if _, labelled := n.Given.Labels[k.TopologyKey]; !labelled {
			return false
		}
	}
	return true
}

// includes applies a constraint's policies on which nodes count.
func (c *CycleState) includes(k *constraint, n *state.Node) bool {
	honoursAffinity := k.NodeAffinityPolicy == nil || *k.NodeAffinityPolicy == v1.NodeInclusionPolicyHonor
	honoursTaints := k.NodeTaintsPolicy != nil && *k.NodeTaintsPolicy == v1.NodeInclusionPolicyHonor
	if honoursAffinity && !c.pod.Selects(n.Given) {
		return false
	}
	return !honoursTaints || c.pod.ToleratesTaints(n.Given)
}

// eachMatch calls each with the pods that a constraint selects on a node. A node may come several times.
func (c *CycleState) eachMatch(k *constraint, each func(n *state.Node, pods int)) {
	if k.selector.Empty() {
		return
	}
	for _, f := range c.cluster.Selected(c.pod.Flock.Namespace, k.selector) {
		if f.Terminating {
			continue
		}
		for n, pods := range f.On {
			each(n, pods)
		}
	}
}

// hardConstraints counts the pods for those that the pod must meet.
func (c *CycleState) hardConstraints() []*constraint {
	if !c.profile.filters[topologySpread] {
		return nil
	}
	all := c.constraints(v1.DoNotSchedule)
	for _, k := range all {
		counted := func(n *state.Node) bool { return hasAllKeys(n, all) && c.includes(k, n) }
		c.eachMatch(k, func(n *state.Node, pods int) {
			if counted(n) {
				k.counts[n.Given.Labels[k.TopologyKey]] += pods
			}
		})
		hasEmptyDomain := slices.ContainsFunc(c.cluster.Nodes, func(n *state.Node) bool { return k.counts[n.Given.Labels[k.TopologyKey]] == 0 && counted(n) })
		if !hasEmptyDomain && len(k.counts) >= max(1, int(*cmp.Or(k.MinDomains, new(int32(1))))) {
			k.fewest = slices.Min(slices.Collect(maps.Values(k.counts)))
		}
		if k.selector.Matches(c.pod.Flock.Labels) {
			k.self = 1
		}
	}
	return all
}

func spreadRefusal(constraints []*constraint, n *state.Node) (reason string, unresolvable bool) {
	const skewed = "node(s) didn't match pod topology spread constraints"
	for _, k := range constraints {
		value, labelled := n.Given.Labels[k.TopologyKey]
		if !labelled {
			return skewed + " (missing required label)", true
		}
		if k.counts[value]+k.self-k.fewest > int(k.MaxSkew) {
			return skewed, false
		}
	}
	return "", false
}

// scoreSpread gives the most points to the nodes whose domains have the fewest matching pods.
func (c *CycleState) scoreSpread(nodes []*state.Node, points []int64) bool {
	all := c.constraints(v1.ScheduleAnyway)
	if len(all) == 0 {
		return false
	}
	// Under the system's defaults, a node without a zone is still spread over by its name.
	needsAllKeys := len(c.pod.Given.Spec.TopologySpreadConstraints) > 0 || c.profile.spread.DefaultingType == schedulerv1.ListDefaulting
	isRated := func(n *state.Node) bool { return !needsAllKeys || hasAllKeys(n, all) }
	rated := nodes
	if needsAllKeys {
		rated = slices.DeleteFunc(slices.Clone(nodes), func(n *state.Node) bool { return !isRated(n) })
	}
	if len(rated) == 0 {
		return false
	}
	crowding := make([]float64, len(rated))
	for _, k := range all {
		c.addCrowding(crowding, k, rated, isRated)
	}

	least := int64(math.Round(slices.Min(crowding)))
	most := max(0, int64(math.Round(slices.Max(crowding))))
	for i, n := range nodes {
		if !isRated(n) {
			points[i] = 0
			continue
		}
		points[i] = MaxPoints
		if most > 0 {
			points[i] = MaxPoints * (most + least - int64(math.Round(crowding[0]))) / most
		}
		crowding = crowding[1:]
	}
	return true
}

// addCrowding weighs a pod by the number of domains, so that a key with many counts for more.
func (c *CycleState) addCrowding(crowding []float64, k *constraint, rated []*state.Node, isRated func(*state.Node) bool) {
	byNode := k.TopologyKey == v1.LabelHostname
	domainCount := len(rated)
	if !byNode {
		for _, n := range rated {
			k.counts[n.Given.Labels[k.TopologyKey]] = 0
		}
		domainCount = len(k.counts)
	}
	onNode := map[*state.Node]int{}
	c.eachMatch(k, func(n *state.Node, pods int) {
		if byNode {
			onNode[n] += pods
		} else if isRated(n) && c.includes(k, n) {
			k.counts[n.Given.Labels[k.TopologyKey]] += pods
		}
	})
	weight := math.Log(float64(domainCount + 2))
	for i, n := range rated {
		value, labelled := n.Given.Labels[k.TopologyKey]
		if labelled {
			crowding[i] += float64(onNode[n]+k.counts[value])*weight + float64(k.MaxSkew-1)
		}
	}
}
