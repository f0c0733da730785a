package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/internal/files/jsonscan"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/wire"
)

// wrapper is a file that may hold a configuration: a ConfigMap, or an export of kube-scheduler-simulator.
type wrapper struct {
	Kind            string            `json:"kind"`
	Data            map[string]string `json:"data"`
	SchedulerConfig json.RawMessage   `json:"schedulerConfig"`
}

// inConfigMap gives the one value that is a configuration.
func (w wrapper) inConfigMap() (key string, err error) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(w.Data)), func(key string) bool { return !strings.Contains(w.Data[key], configKind) })
	if len(keys) != 1 {
		return "", fmt.Errorf("the ConfigMap must hold one %s, and holds %d %.200q", configKind, len(keys), keys)
	}
	return keys[0], nil
}

// FromExport reads an export's schedulerConfig. That has no type, and may be from another version.
func FromExport(data []byte) (*schedulerv1.KubeSchedulerConfiguration, error) {
	config := new(schedulerv1.KubeSchedulerConfiguration)
	if err := jsonscan.Decode(data, wire.MaxParts, config); err != nil {
		return nil, fmt.Errorf("schedulerConfig: %w", jsonscan.Explain[schedulerv1.KubeSchedulerConfiguration](data, err))
	}
	config.SetGroupVersionKind(schedulerv1.SchemeGroupVersion.WithKind(configKind))
	return config, Validate(config)
}
