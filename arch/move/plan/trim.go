package plan

import "github.com/kubemoor/kubemoor/arch/internal/binpack"

// trim makes one change after another that lowers the bill, and with which every rehearsal still goes well.
// A node that was added for one pod has room for others.
func (s *settler) trim() {
	tried := map[change]bool{}
	for improved := true; improved; {
		improved = s.improve(tried)
	}
}

// improve makes the first change that works, and reports whether there was one.
func (s *settler) improve(tried map[change]bool) bool {
	for _, changesOf := range []func([]swap) []change{singleChanges, doubleChanges} {
		if !s.canAfford(s.seeds) {
			return false
		}
		for _, c := range changesOf(s.swaps()) {
			if tried[c] || !s.keepsHeadroom(c) {
				continue
			}
			if s.tryChange(c) {
				return true
			}
			tried[c] = true
		}
	}
	return false
}

func (s *settler) tryChange(c change) bool {
	if !s.canAfford(s.seeds) {
		return false
	}
	nodes := s.nodesAfter(c)
	if nodes == nil || !s.canAttachDisks(nodes) {
		return false
	}
	last := s.rehearseOn(nodes)
	if last == nil {
		return false
	}
	s.nodes = nodes
	s.accept(last)
	return true
}

// rehearseOn gives the last of all the rehearsals, or nil as soon as one goes wrong.
func (s *settler) rehearseOn(nodes []*node) (last *rehearsal) {
	for i := range s.seeds {
		last = s.newRehearsal(i == s.seeds-1)
		last.run(nodes)
		if last.isOver() {
			return nil
		}
	}
	return last
}

// keepsHeadroom reports whether each market's nodes, all together, would still have the room that the packing used there.
func (s *settler) keepsHeadroom(c change) bool {
	const rounding = 1e-9 // a usable room is not a whole number
	room := make([]binpack.Size, len(s.markets))
	add := func(k *kind, times float64) {
		if k != nil {
			room[s.problem.MarketOf(k.index)].Add(&s.usableRooms[k.index], times)
		}
	}
	for _, n := range s.nodes {
		add(n.kind, 1)
	}
	for _, w := range c {
		add(w.out, -1)
		add(w.in, 1)
	}
	for market, load := range s.loads {
		room[market].Add(&room[market], rounding)
		if !load.Within(&room[market]) {
			return false
		}
	}
	return true
}
