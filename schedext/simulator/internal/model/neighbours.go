package model

import "slices"

// domains adds up a number for each value of some topology keys.
type domains []keyDomains

type keyDomains struct {
	key     string
	byValue map[string]int64
}

// add counts a flock's pods, each with the weight, in the domains of their nodes.
func (d *domains) add(key string, f *flock, weight int64) {
	at := slices.IndexFunc(*d, func(k keyDomains) bool { return k.key == key })
	for n, count := range f.on {
		value, labelled := n.given.Labels[key]
		if !labelled {
			continue
		}
		if at < 0 {
			at = len(*d)
			*d = append(*d, keyDomains{key: key, byValue: map[string]int64{}})
		}
		(*d)[at].byValue[value] += weight * int64(count)
	}
}

// at is the sum for the domains that a node is in, or for that of one key.
func (d domains) at(n *node, onlyKey string) (sum int64) {
	for _, k := range d {
		value, labelled := n.given.Labels[k.key]
		if labelled && (onlyKey == "" || onlyKey == k.key) {
			sum += k.byValue[value]
		}
	}
	return sum
}

// neighbours is what the InterPodAffinity plug-in works out before it looks at nodes.
type neighbours struct {
	required []*term
	// wanted has the pods that match all of the required terms.
	wanted domains
	// isFirst says that there are none, and that the pod matches its own terms, so that it may start a group.
	isFirst bool
	// avoided has the pods that this one must not be near, and repelling those that must not be near it.
	avoided, repelling domains
}

// termsAbout calls each for every term of a placed pod that selects this one.
func (c *cycle) termsAbout(each func(*term, *flock)) {
	for _, scope := range []string{c.pod.flock.namespace, ""} {
		for _, f := range c.flocks.withTerms[scope] {
			for i := range f.terms {
				if len(f.on) > 0 && c.matches(&f.terms[i], c.pod.flock) {
					each(&f.terms[i], f)
				}
			}
		}
	}
}

func (c *cycle) findNeighbours() neighbours {
	var near neighbours
	if !c.profile.filters[interPodAffinity] {
		return near
	}
	c.termsAbout(func(t *term, f *flock) {
		if t.anti && t.weight == 0 {
			near.repelling.add(t.topologyKey, f, 1)
		}
	})
	for i := range c.pod.flock.terms {
		t := &c.pod.flock.terms[i]
		switch {
		case t.weight != 0:
		case t.anti:
			for _, f := range c.matching(t) {
				near.avoided.add(t.topologyKey, f, 1)
			}
		default:
			near.required = append(near.required, t)
		}
	}
	matchesAll := func(f *flock) bool {
		return !slices.ContainsFunc(near.required, func(t *term) bool { return !c.matches(t, f) })
	}
	for _, t := range near.required {
		for _, f := range c.matching(t) {
			if matchesAll(f) {
				near.wanted.add(t.topologyKey, f, 1)
			}
		}
	}
	near.isFirst = len(near.wanted) == 0 && matchesAll(c.pod.flock)
	return near
}

func (near *neighbours) matter() bool {
	return len(near.required)+len(near.avoided)+len(near.repelling) > 0
}

func (near *neighbours) refusal(n *node) (reason string, unresolvable bool) {
	for _, t := range near.required {
		_, labelled := n.given.Labels[t.topologyKey]
		lacksCompany := !near.isFirst && near.wanted.at(n, t.topologyKey) == 0
		if !labelled || lacksCompany {
			return "node(s) didn't match pod affinity rules", true
		}
	}
	switch {
	case near.avoided.at(n, "") > 0:
		return "node(s) didn't match pod anti-affinity rules", false
	case near.repelling.at(n, "") > 0:
		return "node(s) didn't satisfy existing pods anti-affinity rules", false
	}
	return "", false
}

// scoreNeighbours rates nodes by the pod's preferred terms, and by placed pods' terms about it.
func (c *cycle) scoreNeighbours(nodes []*node, points []int64) bool {
	signed := func(t *term) int64 {
		if t.anti {
			return -t.weight
		}
		return t.weight
	}
	var liking domains
	hasPreferences := false
	for i := range c.pod.flock.terms {
		t := &c.pod.flock.terms[i]
		if t.weight == 0 {
			continue
		}
		hasPreferences = true
		for _, f := range c.matching(t) {
			liking.add(t.topologyKey, f, signed(t))
		}
	}
	if c.profile.neighbours.IgnorePreferredTermsOfExistingPods && !hasPreferences {
		return false
	}
	c.termsAbout(func(t *term, f *flock) {
		if t.weight == 0 && !t.anti {
			liking.add(t.topologyKey, f, int64(*c.profile.neighbours.HardPodAffinityWeight))
		} else {
			liking.add(t.topologyKey, f, signed(t))
		}
	})
	if len(liking) == 0 {
		return false
	}
	for i, n := range nodes {
		points[i] = liking.at(n, "")
	}
	least := slices.Min(points)
	most := slices.Max(points)
	for i := range points {
		points[i] = int64(maxPoints * (float64(points[i]-least) / float64(max(most-least, 1))))
	}
	return true
}
