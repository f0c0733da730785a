package move

import (
	"github.com/kubemoor/kubemoor/arch"
)

// Home is the architecture that workloads start from, and go back to.
const Home = "amd64"

// State is where a workload stands in a move.
type State string

// The states.
const (
	// Moved has all of its pods on the target.
	Moved   State = "moved"
	Movable State = "movable"
	Blocked State = "blocked"
	Held    State = "held"
	// Misplaced has a pod on a node that its images do not support.
	Misplaced State = "misplaced"
	Unknown   State = "unknown"
)

// States lists them all.
func States() []State { return []State{Moved, Movable, Blocked, Held, Misplaced, Unknown} }

// Status is how far a move has come. It marshals to archmove's JSON.
type Status struct {
	To string `json:"to"`
	// Obstacles stop the whole move.
	Obstacles []string `json:"obstacles"`
	Workloads []Row    `json:"workloads"`
	// Snapshot is what it was made from.
	Snapshot *Snapshot `json:"-"`
}

// Row is the standing of one workload.
type Row struct {
	Ref
	State  State  `json:"state"`
	Reason string `json:"reason"`
	// Pods counts them by architecture, and under "pending".
	Pods map[string]int `json:"pods"`
	// Blockers are the images, or the settings, that block it.
	Blockers []string `json:"blockers,omitempty"`

	Workload Workload `json:"-"`
	// Decision is that of its images alone.
	Decision  arch.Decision `json:"-"`
	misplaced []Pod
}

// Count gives the number of workloads in a state.
func (s Status) Count(state State) (n int) {
	for _, r := range s.Workloads {
		if r.State == state {
			n++
		}
	}
	return n
}
