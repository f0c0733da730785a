package model

import (
	"errors"

	"github.com/kubemoor/kubemoor/schedext/simulator/internal/result"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/view"
)

// checkpoint is a cluster as it was before a deletion. It shares its objects, which never change.
type checkpoint struct {
	batch
	warnings [][]string
	results  []*result.Result
}

// ErrNothingToUndo says that the last change was no deletion.
var ErrNothingToUndo = errors.New("there is no deletion to undo: the cluster has changed since")

// deleting makes a change that Undo can take back.
func (s *Simulator) deleting(do func() error) error {
	return s.change(func() error {
		before := &checkpoint{batch: batch{classes: s.classes, notes: s.notes}}
		for _, n := range s.nodes {
			before.nodes = append(before.nodes, n.given)
		}
		for _, p := range s.pods {
			before.pods = append(before.pods, p.given)
			before.warnings = append(before.warnings, p.warnings)
			before.results = append(before.results, p.result)
		}
		if err := do(); err != nil {
			return err
		}
		s.undo = before
		return nil
	})
}

// DeleteNodeUndoably is DeleteNode for a page.
func (s *Simulator) DeleteNodeUndoably(name string) error {
	return s.deleting(func() error { return s.deleteNode(name) })
}

// DeletePodUndoably is DeletePod for a page.
func (s *Simulator) DeletePodUndoably(namespace, name string) error {
	return s.deleting(func() error { return s.deletePod(view.Key(namespace, name)) })
}

// Undo takes back the last deletion, and whatever was placed because of it.
func (s *Simulator) Undo() error {
	return s.change(func() error {
		before := s.undo
		if before == nil {
			return ErrNothingToUndo
		}
		restored := newCluster(s.seed, s.opts.HistoryBytes)
		restored.surroundings = s.surroundings
		restored.logins = s.logins
		if err := restored.add(before.batch); err != nil {
			return err
		}
		for i, p := range restored.pods {
			p.warnings = before.warnings[i]
			restored.settle(p, before.results[i])
		}
		restored.serial = s.serial
		s.cluster = restored
		return nil
	})
}
