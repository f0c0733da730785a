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

	"github.com/kubemoor/kubemoor/internal/files/quantity"
	"github.com/kubemoor/kubemoor/internal/files/yamlfile"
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
	// unset has the resources whose amount per node is the literal "0".
	unset map[v1.ResourceName]bool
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
	d := document{
		settings: []Setting{{Name: v1.ResourceCPU}, {Name: v1.ResourceMemory}},
		unset:    map[v1.ResourceName]bool{},
		unknown:  map[string]error{},
	}
	cpu := &d.settings[0]
	memory := &d.settings[1]
	for _, pair := range pairs {
		name := strings.ToLower(pair.Key.String())
		value := pair.Value
		switch name {
		case "apiversion":
			err = requireHeader(value, "nannyconfig/v1alpha1")
		case "kind":
			err = requireHeader(value, Key)
		case "metadata":
		case "basecpu":
			cpu.Base, err = parseField(pair)
		case "cpupernode":
			cpu.ExtraPerNode, err = parseField(pair)
			d.unset[cpu.Name] = value.String() == "0"
		case "basememory":
			memory.Base, err = parseField(pair)
		case "memorypernode":
			memory.ExtraPerNode, err = parseField(pair)
			d.unset[memory.Name] = value.String() == "0"
		default:
			d.unknown[name] = pair.Key.Errorf("unknown field %.40q", pair.Key)
		}
		if err != nil {
			return document{}, err
		}
	}
	return d, nil
}

func requireHeader(value yamlfile.Node, want string) error {
	if value.String() != want {
		return value.Errorf("apiVersion nannyconfig/v1alpha1 and kind %s are needed, not %.40q", Key, value)
	}
	return nil
}

func parseField(field yamlfile.Pair) (*resource.Quantity, error) {
	if field.Value.Empty() {
		return nil, nil
	}
	if !field.Value.IsText() {
		return nil, field.Value.Errorf("%s must be a quantity", field.Key)
	}
	q, err := ParseQuantity(field.Value.String())
	if err != nil {
		return nil, field.Value.Errorf("%s: %w", field.Key, err)
	}
	return q, nil
}

// overlay lets the document override the defaults. As in addon-resizer, the literal
// "0" per node does not, while "0m" and "0Mi" do.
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
		kept := merged[i].ExtraPerNode
		switch {
		case d.unset[s.Name] && kept != nil && !kept.IsZero():
			warnings = append(warnings, fmt.Errorf(`"0" per node counts as not set, so %s keeps the flag's %s; write "0m" or "0Mi" for zero`, s.Name, kept))
		case s.ExtraPerNode != nil:
			merged[i].ExtraPerNode = s.ExtraPerNode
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
