package model

import (
	"cmp"
	"encoding/json"
	"fmt"

	v1 "k8s.io/api/core/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/schedext/simulator/internal/wire"
)

// profile is what is modelled of a scheduler profile.
type profile struct {
	percentage int32
	// Preemption stops at the larger of these two numbers of candidates.
	MinCandidateNodesPercentage, MinCandidateNodesAbsolute int
}

func profilesOf(config *schedulerv1.KubeSchedulerConfiguration) (profiles map[string]profile, warnings []string) {
	all := config.Profiles
	profiles = map[string]profile{}
	if len(all) == 0 {
		all = make([]schedulerv1.KubeSchedulerProfile, 1)
	}
	for _, given := range all {
		name := cmp.Or(*cmp.Or(given.SchedulerName, new("")), v1.DefaultSchedulerName)
		p := profile{*cmp.Or(given.PercentageOfNodesToScore, config.PercentageOfNodesToScore, new(int32(0))), 10, 100}
		if given.Plugins != nil && string(wire.Encode(given.Plugins)) != string(wire.Encode(schedulerv1.Plugins{})) {
			warnings = append(warnings, fmt.Sprintf("profile %s: changes to plugins are not modelled; the defaults are used", name))
		}
		for _, c := range given.PluginConfig {
			args := c.Args.Raw
			if c.Args.Object != nil {
				args = wire.Encode(c.Args.Object)
			}
			if c.Name != "DefaultPreemption" || json.Unmarshal(args, &p) != nil {
				warnings = append(warnings, fmt.Sprintf("profile %s: the arguments of %s are not modelled", name, c.Name))
			}
		}
		profiles[name] = p
	}
	return profiles, warnings
}

// sample is the number of feasible nodes at which kube-scheduler stops looking.
func (p profile) sample(nodes int) int {
	percentage := cmp.Or(int(p.percentage), max(5, 50-nodes/125))
	return min(nodes, max(100, nodes*percentage/100))
}
