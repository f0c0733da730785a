package prices

import (
	"cmp"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/expander"
)

const (
	spot     = "spot"
	onDemand = "on-demand"
)

// key is what a price is for. An empty field matches anything.
type key struct{ group, instanceType, zone, capacity, os string }

type row struct {
	key
	hourly float64
}

type table struct {
	byGroup, byType map[string][]row
	// unlabelled is the capacity type of a node without a label for it.
	unlabelled string
}

func newTable(unlabelled string) *table {
	return &table{byGroup: map[string][]row{}, byType: map[string][]row{}, unlabelled: unlabelled}
}

func (t *table) add(r row) {
	if r.group != "" {
		t.byGroup[r.group] = append(t.byGroup[r.group], r)
	} else {
		t.byType[r.instanceType] = append(t.byType[r.instanceType], r)
	}
}

// lookUp takes a node group's own row before its instance type's.
func (t *table) lookUp(option expander.Option) (float64, error) {
	node := describe(option.Node)
	// On Google Cloud an ID is a URL that ends in the group's name.
	for _, name := range []string{option.ID, option.ID[strings.LastIndexByte(option.ID, '/')+1:]} {
		if hourly, ok := closest(t.byGroup[name], node); ok {
			return hourly, nil
		}
	}
	if node.instanceType == "" {
		return 0, fmt.Errorf("%w: the group is not listed, and its template has no instance type", expander.ErrNoPrice)
	}
	node.capacity = cmp.Or(node.capacity, t.unlabelled)
	if hourly, ok := closest(t.byType[node.instanceType], node); ok {
		return hourly, nil
	}
	return 0, fmt.Errorf("%w for %s %.100s in %.100s", expander.ErrNoPrice, node.capacity, node.instanceType, cmp.Or(node.zone, "any zone"))
}

// closest finds the row that agrees with the node in the most. Where the node
// leaves that open, as one without a zone does, the dearest counts.
func closest(rows []row, node key) (hourly float64, found bool) {
	best := 0
	for _, r := range rows {
		score, contradicts := 0, false
		for i, pair := range [][2]string{{r.zone, node.zone}, {r.capacity, node.capacity}, {r.instanceType, node.instanceType}, {r.os, node.os}} {
			switch {
			case pair[0] == "":
			case pair[1] == "":
				score--
			case pair[0] == pair[1]:
				score += 8 << i
			default:
				contradicts = true
			}
		}
		if !contradicts && (!found || score > best || score == best && r.hourly > hourly) {
			hourly, best, found = r.hourly, score, true
		}
	}
	return hourly, found
}

var capacityLabels = []string{
	"karpenter.sh/capacity-type", "eks.amazonaws.com/capacityType", "kubernetes.azure.com/scalesetpriority",
	"cloud.google.com/gke-provisioning", "node.kubernetes.io/lifecycle",
}

func describe(node *v1.Node) key {
	if node == nil {
		return key{}
	}
	label := func(names ...string) string {
		for _, name := range names {
			if value := node.Labels[name]; value != "" {
				return strings.ToLower(value)
			}
		}
		return ""
	}
	k := key{
		instanceType: label(v1.LabelInstanceTypeStable, v1.LabelInstanceType),
		zone:         label(v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone),
		os:           cmp.Or(label(v1.LabelOSStable), "linux"),
	}
	k.capacity, _ = capacityType(label(capacityLabels...))
	if label("cloud.google.com/gke-spot", "cloud.google.com/gke-preemptible") == "true" {
		k.capacity = spot
	}
	return k
}

func capacityType(text string) (capacity string, known bool) {
	switch squeezed := squeeze(text); squeezed {
	case "spot", "preemptible", "ec2spot":
		return spot, true
	case "ondemand", "regular", "standard", "normal":
		return onDemand, true
	case "", "reserved", "capacityblock":
		return squeezed, true
	}
	return "", false
}

// squeeze makes "Node Group", "node-group" and "NODE_GROUP" the same.
func squeeze(text string) string {
	return strings.ToLower(strings.Map(func(r rune) rune {
		if strings.ContainsRune(" \t\n\u00a0_-", r) {
			return -1
		}
		return r
	}, text))
}
