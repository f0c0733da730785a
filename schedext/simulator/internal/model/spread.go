package model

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
func (c *cycle) constraints(kind v1.UnsatisfiableConstraintAction) []*constraint {
	given := c.pod.given.Spec.TopologySpreadConstraints
	isDefault := len(given) == 0
	if isDefault {
		given = c.profile.spread.DefaultConstraints
	}
	var found []*constraint
	for _, g := range given {
		if g.WhenUnsatisfiable != kind {
			continue
		}
		selector, _ := metav1.LabelSelectorAsSelector(g.LabelSelector) // checkSpec has refused what is not valid
		if isDefault {
			selector = c.defaultSelector(c.pod.given)
		}
		if selector == nil {
			return nil
		}
		if isDefault && selector.Empty() {
			return nil
		}
		k := &constraint{TopologySpreadConstraint: g, counts: map[string]int{}}
		k.selector = withOwnLabels(selector, c.pod.given, g.MatchLabelKeys, selection.In)
		found = append(found, k)
	}
	return found
}

func hasAllKeys(n *node, constraints []*constraint) bool {
	for _, k := range constraints {
		if _, labelled := n.given.Labels[k.TopologyKey]; !labelled {
			return false
		}
	}
	return true
}

// includes applies a constraint's policies on which nodes count.
func (c *cycle) includes(k *constraint, n *node) bool {
	honoursAffinity := k.NodeAffinityPolicy == nil || *k.NodeAffinityPolicy == v1.NodeInclusionPolicyHonor
	honoursTaints := k.NodeTaintsPolicy != nil && *k.NodeTaintsPolicy == v1.NodeInclusionPolicyHonor
	if honoursAffinity && !c.pod.selects(n.given) {
		return false
	}
	return !honoursTaints || c.pod.toleratesTaints(n.given)
}

// eachMatch calls each with the pods that a constraint selects on a node. A node may come several times.
func (c *cycle) eachMatch(k *constraint, each func(n *node, pods int)) {
	if k.selector.Empty() {
		return
	}
	for _, f := range c.flocks.byNamespace[c.pod.flock.namespace] {
		if f.terminating || len(f.on) == 0 || !k.selector.Matches(f.labels) {
			continue
		}
		for n, pods := range f.on {
			each(n, pods)
		}
	}
}

// hardConstraints counts the pods for those that the pod must meet.
func (c *cycle) hardConstraints() []*constraint {
	if !c.profile.filters[topologySpread] {
		return nil
	}
	all := c.constraints(v1.DoNotSchedule)
	for _, k := range all {
		counted := func(n *node) bool { return hasAllKeys(n, all) && c.includes(k, n) }
		c.eachMatch(k, func(n *node, pods int) {
			if counted(n) {
				k.counts[n.given.Labels[k.TopologyKey]] += pods
			}
		})
		hasEmptyDomain := slices.ContainsFunc(c.nodes, func(n *node) bool { return k.counts[n.given.Labels[k.TopologyKey]] == 0 && counted(n) })
		if !hasEmptyDomain && len(k.counts) >= max(1, int(*cmp.Or(k.MinDomains, new(int32(1))))) {
			k.fewest = slices.Min(slices.Collect(maps.Values(k.counts)))
		}
		if k.selector.Matches(c.pod.flock.labels) {
			k.self = 1
		}
	}
	return all
}

func spreadRefusal(constraints []*constraint, n *node) (reason string, unresolvable bool) {
	const skewed = "node(s) didn't match pod topology spread constraints"
	for _, k := range constraints {
		value, labelled := n.given.Labels[k.TopologyKey]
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
func (c *cycle) scoreSpread(nodes []*node, points []int64) bool {
	all := c.constraints(v1.ScheduleAnyway)
	if len(all) == 0 {
		return false
	}
	// Under the system's defaults, a node without a zone is still spread over by its name.
	needsAllKeys := len(c.pod.given.Spec.TopologySpreadConstraints) > 0 || c.profile.spread.DefaultingType == schedulerv1.ListDefaulting
	isRated := func(n *node) bool { return !needsAllKeys || hasAllKeys(n, all) }
	rated := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !isRated(n) })
	if len(rated) == 0 {
		return false
	}
	for _, n := range rated {
		n.crowding = 0
	}
	for _, k := range all {
		c.addCrowding(k, rated, isRated)
	}

	least := int64(math.MaxInt64)
	most := int64(0)
	for _, n := range rated {
		least = min(least, int64(math.Round(n.crowding)))
		most = max(most, int64(math.Round(n.crowding)))
	}
	for i, n := range nodes {
		switch {
		case !isRated(n):
			points[i] = 0
		case most == 0:
			points[i] = maxPoints
		default:
			points[i] = maxPoints * (most + least - int64(math.Round(n.crowding))) / most
		}
	}
	return true
}

// addCrowding weighs a pod by the number of domains, so that a key with many counts for more.
func (c *cycle) addCrowding(k *constraint, rated []*node, isRated func(*node) bool) {
	byNode := k.TopologyKey == v1.LabelHostname
	domainCount := len(rated)
	if !byNode {
		for _, n := range rated {
			k.counts[n.given.Labels[k.TopologyKey]] = 0
		}
		domainCount = len(k.counts)
	}
	onNode := map[*node]int{}
	c.eachMatch(k, func(n *node, pods int) {
		if byNode {
			onNode[n] += pods
		} else if isRated(n) && c.includes(k, n) {
			k.counts[n.given.Labels[k.TopologyKey]] += pods
		}
	})
	weight := math.Log(float64(domainCount + 2))
	for _, n := range rated {
		value, labelled := n.given.Labels[k.TopologyKey]
		if labelled {
			n.crowding += float64(onNode[n]+k.counts[value])*weight + float64(k.MaxSkew-1)
		}
	}
}
