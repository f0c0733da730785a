package plan

import (
	"cmp"
	"context"
	"slices"
)

// trimEffort is about the most pods that are simulated in looking for cheaper nodes.
const trimEffort = 30_000

// trim tries to do without each node, the dearest first, or to put a cheaper one in its place. Growing may
// have added more than were needed, and pods that keep apart need many nodes but not large ones.
func (b *bins) trim(ctx context.Context) error {
	b.tries = trimEffort / max(len(b.layout.wishes), 1)
	if b.tries < 2 {
		return nil
	}
	for improved := true; improved; {
		improved = false
		failed := map[string]bool{} // by type and zone
		for _, n := range slices.SortedStableFunc(slices.Values(b.layout.nodes), firstToGo) {
			kind := instanceTypeOf(n.Node) + " " + n.zone()
			if failed[kind] || !b.mayGo(n) {
				continue
			}
			replaced, err := b.replace(ctx, n)
			if err != nil {
				return err
			}
			failed[kind] = !replaced
			improved = improved || replaced
		}
	}
	return nil
}

// firstToGo puts the dearer node first. At one price, a node that would have to be bought goes
// before one that the cluster has, so that a plan does not swap a node for its twin.
func firstToGo(x, y *node) int {
	switch {
	case x.hourly != y.hourly:
		return cmp.Compare(y.hourly, x.hourly)
	case x.isNew == y.isNew:
		return 0
	case x.isNew:
		return -1
	}
	return 1
}

func (b *bins) mayGo(n *node) bool {
	hasPinned := slices.ContainsFunc(b.layout.wishes, func(w *wish) bool { return w.pinned && w.home == n })
	return b.tries > 0 && !n.kept && !hasPinned && slices.Contains(b.layout.nodes, n)
}

// replace takes the cheapest substitute with which all pods still fit, or changes nothing.
func (b *bins) replace(ctx context.Context, n *node) (replaced bool, err error) {
	before := b.layout.nodes
	placed := make([]*node, len(b.layout.wishes))
	for i, w := range b.layout.wishes {
		placed[i] = w.node
	}
	for _, substitute := range append([]*node{nil}, b.substitutes(n)...) {
		b.layout.nodes = slices.DeleteFunc(slices.Clone(before), func(other *node) bool { return other == n })
		if substitute != nil {
			b.layout.nodes = append(b.layout.nodes, substitute)
		}
		if b.tries == 0 || !b.hasHeadroom(n.architecture) {
			continue
		}
		b.tries--
		misfits, err := b.simulate(ctx)
		if err != nil {
			return false, err
		}
		if len(misfits) == 0 {
			return true, nil
		}
	}
	b.layout.nodes = before
	for i, w := range b.layout.wishes {
		w.node = placed[i]
	}
	return false, nil
}

// substitutes has one cheaper node of each type in the same zone, the cheapest first: one that the cluster has, or else a new one.
func (b *bins) substitutes(n *node) []*node {
	candidates := slices.Clone(b.cluster.nodes)
	if b.favourite != nil && n.architecture == b.status.To {
		for _, offer := range b.offers[:min(len(b.offers), maxFavourites)] {
			b.bought++ // so that no name is used twice
			candidates = append(candidates, b.buy(offer.Node, n.zone(), b.bought))
		}
	}
	var found []*node
	seen := map[string]bool{}
	for _, c := range candidates {
		if c == nil || c.Spec.Unschedulable {
			continue
		}
		suits := c.architecture == n.architecture && c.zone() == n.zone() && c.hourly < n.hourly
		if suits && !seen[instanceTypeOf(c.Node)] && !slices.Contains(b.layout.nodes, c) {
			seen[instanceTypeOf(c.Node)] = true
			found = append(found, c)
		}
	}
	slices.SortStableFunc(found, func(x, y *node) int { return cmp.Compare(x.hourly, y.hourly) })
	return found
}

// hasHeadroom reports whether the nodes of an architecture leave that free together, and are at least two.
func (b *bins) hasHeadroom(architecture string) bool {
	var used, room size
	count := 0
	for _, n := range b.layout.nodes {
		if n.architecture == architecture {
			count++
			used = used.plus(newBin(n).used)
			room = room.plus(n.room)
		}
	}
	for _, w := range b.layout.wishes {
		if w.architecture == architecture {
			used = used.plus(w.size)
		}
	}
	return count >= 2 && used.within(room.less(b.opts.Headroom))
}
