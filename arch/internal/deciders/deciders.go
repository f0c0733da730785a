// Package deciders keeps apart what a workload's images allow and what a policy's rules allow, for reports that show both.
package deciders

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch"
)

// Split returns two deciders. byImages follows the policy's entries for images and none of its rules, so it says
// what a workload could do, whatever its mode. byRules is to be asked only for rules. The policy and the verifier may be nil.
func Split(resolver arch.RegistryResolver, policy arch.Policy, verifier arch.Verifier) (byImages, byRules *arch.Decider, err error) {
	forImages := arch.DeciderOptions{Verifier: verifier}
	if policy != nil {
		forImages.Policy = imagesOnly{policy}
	}
	byImages, err = arch.NewDecider(resolver, forImages)
	if err != nil {
		return nil, nil, err
	}
	byRules, err = arch.NewDecider(resolver, arch.DeciderOptions{Policy: policy})
	if err != nil {
		return nil, nil, err
	}
	return byImages, byRules, nil
}

// imagesOnly is a policy without its rules.
type imagesOnly struct{ arch.Policy }

func (imagesOnly) RuleFor(context.Context, *v1.Pod) arch.Rule { return arch.Rule{} }
