package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubemoor/kubemoor/arch"
)

// Placement is what a placement policy, or the annotation kubemoor/only, says of a workload.
type Placement struct {
	Rule    string    `json:"rule,omitempty"`
	Mode    arch.Mode `json:"mode,omitempty"`
	Prefer  []string  `json:"prefer,omitempty"`
	Percent *float64  `json:"percent,omitempty"`
	// Only has each limit on the architectures, with who set it.
	Only []string `json:"only,omitempty"`
	// Forbids has those of them that rule out a target, and so block the workload.
	Forbids []string `json:"forbids,omitempty"`
	Problem string   `json:"problem,omitempty"`
}

func placementOf(rule arch.Rule, targets []arch.Platform) Placement {
	p := Placement{Rule: rule.Name, Mode: rule.Mode, Prefer: rule.Prefer, Problem: rule.Problem}
	if rule.Share != nil {
		p.Percent = &rule.Share.Percent
	}
	for _, only := range rule.Only {
		p.Only = append(p.Only, only.String())
		excluded := func(target arch.Platform) bool { return !slices.Contains(only.Architectures, target.Architecture) }
		if rule.Acts() && slices.ContainsFunc(targets, excluded) {
			p.Forbids = append(p.Forbids, only.String())
		}
	}
	return p
}

// String is a table's cell, such as "rule 2 (line 9): prefer, 10%".
func (p Placement) String() string {
	var effects []string
	if p.Mode != "" {
		effects = append(effects, strings.TrimSpace(string(p.Mode)+" "+strings.Join(p.Prefer, ">")))
	}
	if p.Percent != nil {
		effects = append(effects, fmt.Sprintf("%g%%", *p.Percent))
	}
	for _, only := range p.Only {
		effects = append(effects, strings.TrimPrefix(only, p.Rule+" allows "))
	}
	if p.Problem != "" {
		effects = append(effects, p.Problem)
	}
	if p.Rule == "" {
		return strings.Join(effects, ", ")
	}
	return p.Rule + ": " + strings.Join(effects, ", ")
}
