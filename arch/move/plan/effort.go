package plan

// effort bounds what a settler does. It counts work and not time, so that a cluster always gets the same plan.
type effort struct {
	// work is in the units of [workOfPlacing]. A million take about half a second.
	work int
	// mostSeeds bounds how many rehearsals in a row must go well.
	mostSeeds int
}

var (
	// roughEffort is for each of several packings, and fullEffort for one that is the only one, or the best.
	roughEffort = effort{work: 5_000_000, mostSeeds: 40}
	fullEffort  = effort{work: 12_000_000, mostSeeds: 400}
)

// workOfBinding is that for a pod whose node is known.
const workOfBinding = 2

// workOfPlacing is that for one pod among so many nodes. The scheduler's model scores at most a hundred.
func workOfPlacing(nodes int) int { return 10 + min(nodes, 100) }

// workOfRehearsal is an estimate: each pod is moved or drained, and some are restarted.
func (s *settler) workOfRehearsal() int {
	placings := len(s.pods) + min(len(s.pods), restartWork)
	return max(placings, 1) * workOfPlacing(len(s.nodes))
}

// seedsFor leaves work for about a dozen sets of nodes that pass. Those that fail take little, since they fail early.
func (s *settler) seedsFor(e effort) int {
	const setsThatPass = 12
	orders := 8 * len(s.workloads) * len(s.workloads) // few workloads have few that matter
	affordable := e.work / s.workOfRehearsal() / setsThatPass
	return max(min(affordable, e.mostSeeds, orders), 1)
}

func (s *settler) canAfford(rehearsals int) bool {
	return s.work+rehearsals*s.workOfRehearsal() <= s.workLimit
}
