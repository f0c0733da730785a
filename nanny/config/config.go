// Package config reads addon-resizer's NannyConfiguration, and follows its changes.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubemoor/kubemoor/internal/quantity"
	"github.com/kubemoor/kubemoor/internal/yamlfile"
	"github.com/kubemoor/kubemoor/nanny"
)

// Key is the name of the file, and the ConfigMap's key.
const Key = "NannyConfiguration"

// Setting is what flags or a file say about one resource. Nil is not set, and a
// resource without a base is left alone.
type Setting struct {
	Name               v1.ResourceName
	Base, ExtraPerNode *resource.Quantity
}

// ParseQuantity reads a quantity that is not negative. It gives nil for "", and for
// "MISSING", which is addon-resizer's word for that.
func ParseQuantity(text string) (*resource.Quantity, error) {
	if text == "" || text == "MISSING" {
		return nil, nil
	}
	q, err := quantity.Parse(text)
	if err == nil && q.Sign() < 0 {
		err = fmt.Errorf("%s is negative", text)
	}
	return &q, err
}

// document is a NannyConfiguration.
type document struct {
	settings []Setting
	// unknown has an error for each field that means nothing, by name.
	unknown map[string]error
}

func parse(text []byte) (document, error) {
	root, err := yamlfile.Parse(Key, text)
	if err != nil {
		return document{}, err
	}
	pairs, err := root.Pairs()
	if err != nil {
		return document{}, err
	}
	d := document{[]Setting{{Name: v1.ResourceCPU}, {Name: v1.ResourceMemory}}, map[string]error{}}
	quantities := map[string]**resource.Quantity{
		"basecpu": &d.settings[0].Base, "cpupernode": &d.settings[0].ExtraPerNode, "basememory": &d.settings[1].Base, "memorypernode": &d.settings[1].ExtraPerNode,
	}
	for _, pair := range pairs {
		switch name, value := strings.ToLower(pair.Key.String()), pair.Value; {
		case name == "apiversion" && value.String() != "nannyconfig/v1alpha1", name == "kind" && value.String() != Key:
			return document{}, value.Errorf("apiVersion nannyconfig/v1alpha1 and kind %s are needed, not %.40q", Key, value)
		case name == "apiversion", name == "kind", name == "metadata":
		case quantities[name] == nil:
			d.unknown[name] = pair.Key.Errorf("unknown field %.40q", pair.Key)
		case !value.Empty() && !value.IsText():
			return document{}, value.Errorf("%s must be a quantity", pair.Key)
		case !value.Empty():
			if *quantities[name], err = ParseQuantity(value.String()); err != nil {
				return document{}, value.Errorf("%s: %w", pair.Key, err)
			}
		}
	}
	return d, nil
}

// overlay lets the document override the defaults. As in addon-resizer, a zero
// per node does not.
func (d document) overlay(defaults []Setting) (resources []nanny.Resource, warnings []error, err error) {
	merged := slices.Clone(defaults)
	for _, s := range d.settings {
		i := slices.IndexFunc(merged, func(m Setting) bool { return m.Name == s.Name })
		if i < 0 {
			merged = append(merged, s)
			continue
		}
		if s.Base != nil {
			merged[i].Base = s.Base
		}
		if kept := merged[i].ExtraPerNode; s.ExtraPerNode != nil && !s.ExtraPerNode.IsZero() {
			merged[i].ExtraPerNode = s.ExtraPerNode
		} else if s.ExtraPerNode != nil && kept != nil && !kept.IsZero() {
			warnings = append(warnings, fmt.Errorf("a zero per node counts as not set, so %s keeps the flag's %s", s.Name, kept))
		}
	}
	for _, s := range merged {
		if s.Base != nil {
			resources = append(resources, nanny.Resource{Name: s.Name, Base: *s.Base, ExtraPerNode: *cmp.Or(s.ExtraPerNode, new(resource.Quantity))})
		}
	}
	if len(resources) == 0 {
		err = errors.New("no resource has a base, so there is nothing to manage")
	}
	return resources, warnings, err
}
