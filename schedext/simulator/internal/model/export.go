package model

import (
	"bytes"

	"github.com/kubemoor/kubemoor/schedext/simulator/internal/config"
)

// UseLoadedConfig takes the configuration of a kube-scheduler-simulator export that was loaded.
func (s *Simulator) UseLoadedConfig() error {
	return s.change(func() error { return s.configureFromExport(s.loadedConfig) })
}

// configureFromExport keeps the present extenders if the export has none.
func (s *Simulator) configureFromExport(data []byte) error {
	if data == nil {
		return nil
	}
	given, err := config.FromExport(data)
	if err != nil {
		return err
	}
	if len(given.Extenders) == 0 {
		given.Extenders = s.config.Extenders
	}
	text, err := config.Format(given)
	if err != nil {
		return err
	}
	return s.configure(string(text))
}

// importExport is Import for a file of kube-scheduler-simulator.
func (s *Simulator) importExport(data []byte) error {
	loaded, err := New(nil, s.opts)
	if err != nil {
		return err
	}
	if err := loaded.Load("the export", bytes.NewReader(data)); err != nil {
		return err
	}
	return s.change(func() error {
		if err := s.configureFromExport(loaded.loadedConfig); err != nil {
			return err
		}
		s.cluster = loaded.cluster
		s.imported = true
		return nil
	})
}
