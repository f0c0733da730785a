package model

import (
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/view"
)

// Version changes whenever the overview does.
func (s *Simulator) Version() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.version
}

// Overview is for the page.
func (s *Simulator) Overview() view.Overview {
	s.mu.RLock()
	defer s.mu.RUnlock()
	o := view.Overview{Config: s.configText, ConfigTag: view.TagOf(s.configText), Warnings: s.allWarnings(), CanUndo: s.undo != nil}
	for _, n := range s.nodes {
		o.Nodes = append(o.Nodes, view.NewNodeRow(n.given, n.used, n.size))
	}
	for _, p := range s.pods {
		o.Pods = append(o.Pods, view.NewPodRow(*p.result))
	}
	return o
}
