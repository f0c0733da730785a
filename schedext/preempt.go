package schedext

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/kubemoor/kubemoor/internal/files/jsonscan"
)

func (h *Handler) preempt(ctx context.Context, p Preemptor, body []byte, w io.Writer) error {
	var args extenderv1.ExtenderPreemptionArgs
	if err := jsonscan.Decode(body, maxPreemptObjects, &args); err != nil {
		return badRequest(err)
	}
	if args.Pod == nil {
		return badRequest(errNoPod)
	}
	offered := candidatesOf(args)
	if len(offered) > maxNodes {
		return badRequest(errTooManyNodes)
	}
	names := slices.Sorted(maps.Keys(offered))
	nodes, err := h.lookUp(ctx, names, detailOf(p))
	if err != nil {
		return err
	}
	candidates := make([]Candidate, len(names))
	for i, name := range names {
		candidates[i] = offered[name]
		candidates[i].Node = nodes[i]
		if nodes[i] == nil {
			candidates[i].Node = new(v1.Node)
			candidates[i].Node.Name = name
		}
	}
	if candidates, err = p.Preempt(ctx, args.Pod, candidates); err != nil {
		return err
	}
	for _, c := range candidates {
		if _, ok := slices.BinarySearch(names, c.Node.GetName()); !ok {
			return fmt.Errorf("the plug-in returned node %q, which was no candidate", c.Node.GetName())
		}
	}
	return json.NewEncoder(w).Encode(extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: metaVictims(candidates)})
}

func candidatesOf(args extenderv1.ExtenderPreemptionArgs) map[string]Candidate {
	candidates := map[string]Candidate{}
	for name, victims := range args.NodeNameToMetaVictims {
		var c Candidate
		if victims != nil {
			c.PDBViolations = victims.NumPDBViolations
			for _, pod := range victims.Pods {
				if pod != nil {
					c.Victims = append(c.Victims, Victim{UID: types.UID(pod.UID)})
				}
			}
		}
		candidates[name] = c
	}
	for name, victims := range args.NodeNameToVictims {
		var c Candidate
		if victims != nil {
			c.PDBViolations = victims.NumPDBViolations
			for _, pod := range victims.Pods {
				if pod != nil {
					c.Victims = append(c.Victims, Victim{UID: pod.UID, Pod: pod})
				}
			}
		}
		candidates[name] = c
	}
	return candidates
}

func metaVictims(candidates []Candidate) map[string]*extenderv1.MetaVictims {
	all := make(map[string]*extenderv1.MetaVictims, len(candidates))
	for _, c := range candidates {
		victims := &extenderv1.MetaVictims{Pods: []*extenderv1.MetaPod{}, NumPDBViolations: c.PDBViolations}
		for _, victim := range c.Victims {
			victims.Pods = append(victims.Pods, &extenderv1.MetaPod{UID: string(victim.UID)})
		}
		all[c.Node.Name] = victims
	}
	return all
}
