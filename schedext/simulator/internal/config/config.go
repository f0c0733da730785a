// Package config reads, checks and writes a KubeSchedulerConfiguration.
package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	componentconfig "k8s.io/component-base/config/v1alpha1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/internal/files/jsonscan"
	"github.com/kubemoor/kubemoor/internal/files/textfile"
	"github.com/kubemoor/kubemoor/internal/files/yamlfile"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/wire"
)

const (
	configKind     = "KubeSchedulerConfiguration"
	maxConfigBytes = 1 << 20
	maxExtenders   = 100
)

// Parse reads a KubeSchedulerConfiguration in YAML or JSON, by itself or in a wrapper. Like kube-scheduler, it refuses unknown fields.
func Parse(data []byte) (*schedulerv1.KubeSchedulerConfiguration, error) {
	text, err := textfile.Read(bytes.NewReader(data), maxConfigBytes)
	if err != nil {
		return nil, err
	}
	data, err = yamlfile.AsJSON(text)
	if err != nil {
		return nil, err
	}
	var outer wrapper
	_ = json.Unmarshal(data, &outer) // what does not fit is no wrapper
	switch {
	case outer.Kind == "ConfigMap":
		key, err := outer.inConfigMap()
		if err != nil {
			return nil, err
		}
		config, err := Parse([]byte(outer.Data[key]))
		if err != nil {
			return nil, fmt.Errorf("in the ConfigMap's %.100s: %w", key, err)
		}
		return config, nil
	case outer.Kind == "" && outer.SchedulerConfig != nil:
		return FromExport(outer.SchedulerConfig)
	}
	config := new(schedulerv1.KubeSchedulerConfiguration)
	if json.Unmarshal(data, &config.TypeMeta) != nil || config.GroupVersionKind() != schedulerv1.SchemeGroupVersion.WithKind(configKind) {
		return nil, fmt.Errorf("it must have apiVersion: %s and kind: %s", schedulerv1.SchemeGroupVersion, configKind)
	}
	if err := yamlfile.DecodeStrict(data, config); err != nil {
		if field, ok := errors.AsType[*jsonscan.FieldError](err); ok {
			err = fmt.Errorf("line %d: %w", yamlfile.LineOf(text, field.Path), err)
		}
		return nil, err
	}
	return config, Validate(config)
}

// Validate has kube-scheduler's rules for what is modelled.
func Validate(config *schedulerv1.KubeSchedulerConfiguration) error {
	if len(config.Extenders) > maxExtenders {
		return fmt.Errorf("there are more than %d extenders", maxExtenders)
	}
	var errs []error
	var managed, names []string
	binders := 0
	for i, e := range config.Extenders {
		fail := func(problem string) { errs = append(errs, fmt.Errorf("extenders[%d]: %s", i, problem)) }
		u, err := url.Parse(e.URLPrefix)
		isWeb := err == nil && (u.Scheme == "http" || u.Scheme == "https")
		if !isWeb || u.Host == "" {
			fail("urlPrefix is not an http or https URL")
		}
		if e.PrioritizeVerb != "" && e.Weight <= 0 {
			fail("weight must be positive when there is a prioritizeVerb")
		}
		if e.HTTPTimeout.Duration < 0 {
			fail("httpTimeout is negative")
		}
		if e.BindVerb != "" {
			binders++
			if binders > 1 {
				fail("only one extender may have a bindVerb")
			}
		}
		for _, r := range e.ManagedResources {
			if !strings.Contains(r.Name, "/") || slices.Contains(managed, r.Name) {
				fail(fmt.Sprintf("managedResources: %q must be an extended resource that only one extender manages", r.Name))
			}
			managed = append(managed, r.Name)
		}
	}
	percentages := []*int32{config.PercentageOfNodesToScore}
	for i, p := range config.Profiles {
		name := *cmp.Or(p.SchedulerName, new(""))
		lacksName := name == "" && len(config.Profiles) > 1
		if lacksName || slices.Contains(names, name) {
			errs = append(errs, fmt.Errorf("profiles[%d] needs a schedulerName of its own", i))
		}
		names = append(names, name)
		percentages = append(percentages, p.PercentageOfNodesToScore)
	}
	if slices.ContainsFunc(percentages, func(p *int32) bool { return p != nil && (*p < 0 || *p > 100) }) {
		errs = append(errs, errors.New("percentageOfNodesToScore is not from 0 to 100"))
	}
	return errors.Join(errs...)
}

// Format writes a configuration as YAML, without the sections that are empty.
func Format(config *schedulerv1.KubeSchedulerConfiguration) ([]byte, error) {
	type extenderEntry struct {
		schedulerv1.Extender
		HTTPTimeout string `json:"httpTimeout,omitempty"`
	}
	type profileEntry struct {
		schedulerv1.KubeSchedulerProfile
		Plugins map[string]schedulerv1.PluginSet `json:"plugins,omitempty"`
	}
	shown := struct {
		schedulerv1.KubeSchedulerConfiguration
		LeaderElection   componentconfig.LeaderElectionConfiguration   `json:"leaderElection,omitzero"`
		ClientConnection componentconfig.ClientConnectionConfiguration `json:"clientConnection,omitzero"`
		Extenders        []extenderEntry                               `json:"extenders,omitempty"`
		Profiles         []profileEntry                                `json:"profiles,omitempty"`
	}{KubeSchedulerConfiguration: *config, LeaderElection: config.LeaderElection, ClientConnection: config.ClientConnection}
	for _, p := range config.Profiles {
		// An older kube-scheduler refuses an extension point that it does not know, even an empty one.
		entry := profileEntry{KubeSchedulerProfile: p}
		if err := json.Unmarshal(wire.Encode(p.Plugins), &entry.Plugins); err != nil {
			return nil, err
		}
		maps.DeleteFunc(entry.Plugins, func(_ string, set schedulerv1.PluginSet) bool { return len(set.Enabled)+len(set.Disabled) == 0 })
		shown.Profiles = append(shown.Profiles, entry)
	}
	shown.SetGroupVersionKind(schedulerv1.SchemeGroupVersion.WithKind(configKind))
	for _, e := range config.Extenders {
		entry := extenderEntry{Extender: e}
		if e.HTTPTimeout.Duration != 0 {
			entry.HTTPTimeout = e.HTTPTimeout.Duration.String()
		}
		shown.Extenders = append(shown.Extenders, entry)
	}
	return yamlfile.FromJSON(wire.Encode(shown))
}
