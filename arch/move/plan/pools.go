package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubemoor/kubemoor/arch/move"
	"github.com/kubemoor/kubemoor/internal/instancetype"
	"github.com/kubemoor/kubemoor/internal/prices"
)

// pool is nodes of one group and architecture that pods tell apart only by their zone and their type.
type pool struct {
	name, architecture string
	spot               bool
	// family is the same for pools that take the same pods, whatever their group and architecture.
	family string
	// labels are those that all of its nodes have, but for those of the machine and the zone.
	labels labels.Set
	taints []v1.Taint
	// zones has the zone labels of its nodes in each zone.
	zones map[string]labels.Set
	// nodes are those that it has. likeness is the nodes that new ones are measured against: those, and the ones whose pods it takes over.
	nodes, likeness []*node
	// twinOf is set for a pool that does not exist yet.
	twinOf *pool
}

// findPools groups the nodes, and gives each pool that is not on the target a twin there. Pools with fewer taints and labels come first.
func (m *model) findPools() {
	byKey := map[string]*pool{}
	for _, n := range m.nodes {
		family := m.familyOf(n)
		key := fmt.Sprint(family, groupOf(n.Node), " ", n.architecture, isControlPlane(n.Node))
		if byKey[key] == nil {
			byKey[key] = newPool(n, family)
			m.pools = append(m.pools, byKey[key])
		}
		byKey[key].add(n)
	}
	slices.SortStableFunc(m.pools, func(a, b *pool) int {
		return cmp.Or(cmp.Compare(len(a.taints), len(b.taints)), cmp.Compare(len(a.family), len(b.family)), cmp.Compare(len(b.nodes), len(a.nodes)))
	})
	for _, p := range m.pools {
		p.name = cmp.Or(groupOf(p.nodes[0].Node), m.freeName(p.describe()))
	}
	for _, p := range slices.Clone(m.pools) {
		if p.architecture != m.status.To && p.takesOtherTypes() {
			m.giveTwin(p)
		}
	}
}

// familyOf describes what decides which pods a node takes, apart from its machine and its zone.
func (m *model) familyOf(n *node) string {
	var traits []string
	for _, key := range m.selectedKeys {
		value, has := n.Labels[key]
		if has && !isMachineLabel(key) && !isZoneLabel(key) && !namesNode(n.Node, key) {
			traits = append(traits, key+"="+value)
		}
	}
	for _, taint := range without(n.Spec.Taints, isPassingTaint) {
		if !isArchTaint(taint, n.architecture) {
			traits = append(traits, taint.ToString())
		}
	}
	slices.Sort(traits)
	return fmt.Sprintf("%q %s %t", traits, n.Labels[v1.LabelOSStable], n.spot)
}

func newPool(first *node, family string) *pool {
	p := &pool{architecture: first.architecture, spot: first.spot, family: family, zones: map[string]labels.Set{}}
	p.taints = without(first.Spec.Taints, isPassingTaint)
	p.labels = labels.Merge(first.Labels, nil)
	maps.DeleteFunc(p.labels, func(key, _ string) bool { return isMachineLabel(key) || isZoneLabel(key) || namesNode(first.Node, key) })
	return p
}

func (p *pool) add(n *node) {
	n.pool = p
	p.nodes = append(p.nodes, n)
	p.likeness = append(p.likeness, n)
	maps.DeleteFunc(p.labels, func(key, value string) bool {
		own, has := n.Labels[key]
		return !has || own != value
	})
	zone := zoneOf(n.Node)
	if p.zones[zone] == nil {
		p.zones[zone] = labels.Set{}
	}
	for key, value := range n.Labels {
		if isZoneLabel(key) {
			p.zones[zone][key] = value
		}
	}
}

// describe names a pool that has no group, by what sets it apart.
func (p *pool) describe() string {
	name := "general"
	if p.spot {
		name = "spot"
	}
	if own := p.ownersLabels(); len(own) > 0 {
		key := slices.Min(slices.Collect(maps.Keys(own)))
		name = nameFrom(key, own[key])
	}
	for _, taint := range p.taints {
		if !isArchTaint(taint, p.architecture) {
			name = nameFrom(taint.Key, taint.Value)
		}
	}
	if p.architecture != move.Home {
		name += "-" + p.architecture
	}
	return strings.ToLower(name)
}

// nameFrom gives the value of a label or taint, or the end of its key if the value says nothing.
func nameFrom(key, value string) string {
	if value == "" || value == "true" {
		return key[strings.LastIndex(key, "/")+1:]
	}
	return value
}

func (m *model) freeName(wanted string) string {
	name := wanted
	for number := 2; slices.ContainsFunc(m.pools, func(p *pool) bool { return p.name == name }); number++ {
		name = fmt.Sprint(wanted, "-", number)
	}
	return name
}

func (p *pool) ownersLabels() map[string]string {
	own := maps.Clone(p.labels)
	maps.DeleteFunc(own, func(key, _ string) bool { return !isOwnersLabel(key) })
	return own
}

// canGrow is false for the control plane.
func (p *pool) canGrow() bool { return !isControlPlane(p.likeness[0].Node) }

// takesOtherTypes is false for a pool whose pods may depend on more than cores and memory, as on Windows or a GPU.
func (p *pool) takesOtherTypes() bool {
	isLinux := cmp.Or(p.labels[v1.LabelOSStable], "linux") == "linux"
	return p.canGrow() && isLinux && p.architecture != "" && !slices.ContainsFunc(p.likeness, isSpecial)
}

func isSpecial(n *node) bool {
	for name, amount := range n.Status.Allocatable {
		if containsAny(string(name), "gpu", "neuron", "tpu") && !amount.IsZero() {
			return true
		}
	}
	info, _ := instancetype.Describe(typeLabelOf(n.Node))
	return info.Special
}

// giveTwin lets a pool of the target take the same pods in the same zones. It makes one if the cluster has none.
func (m *model) giveTwin(p *pool) {
	at := slices.IndexFunc(m.pools, func(other *pool) bool {
		return other.family == p.family && other.architecture == m.status.To && other.twinOf == nil && other.takesOtherTypes()
	})
	if at < 0 {
		at = len(m.pools)
		m.pools = append(m.pools, m.newTwin(p))
	}
	twin := m.pools[at]
	twin.likeness = append(twin.likeness, p.nodes...)
	for zone, zoneLabels := range p.zones {
		if _, inNoZone := twin.zones[""]; !inNoZone || zone == "" {
			twin.zones[zone] = labels.Merge(zoneLabels, twin.zones[zone])
		}
	}
}

func (m *model) newTwin(p *pool) *pool {
	to := m.status.To
	twin := &pool{architecture: to, spot: p.spot, family: p.family, zones: maps.Clone(p.zones), twinOf: p}
	twin.name = m.freeName(strings.TrimSuffix(p.name, "-"+p.architecture) + "-" + to)
	twin.labels = maps.Clone(p.labels)
	for _, key := range groupLabels {
		if twin.labels.Has(key) {
			twin.labels[key] = twin.name
		}
	}
	twin.taints = without(p.taints, func(t v1.Taint) bool { return isArchTaint(t, p.architecture) })
	if to != move.Home {
		twin.taints = append(twin.taints, usualTaint(to))
	}
	return twin
}

// poolsToGrow describes the pools of the nodes that are added.
func (m *model) poolsToGrow(added []*node) []Pool {
	all := []Pool{}
	for _, p := range m.pools {
		own := without(added, func(n *node) bool { return n.pool != p })
		if len(own) > 0 {
			all = append(all, m.describePool(p, own))
		}
	}
	return all
}

func (m *model) describePool(p *pool, added []*node) Pool {
	described := Pool{Name: p.name, Architecture: p.architecture, CapacityType: "on-demand", Labels: m.labelsToSet(p), Taints: p.taints, Nodes: len(added)}
	if p.spot {
		described.CapacityType = "spot"
	}
	var hourly float64
	for _, n := range added {
		hourly += n.price.Hourly
		described.InstanceTypes = append(described.InstanceTypes, instanceTypeOf(n.Node))
		described.Zones = append(described.Zones, zoneOf(n.Node))
	}
	described.Monthly = cents(hourly * HoursAMonth)
	described.InstanceTypes = sortedSet(described.InstanceTypes)
	described.Zones = sortedSet(described.Zones)
	described.ZoneLabels = without(m.volumeKeys, func(key string) bool { return !isZoneLabel(key) || added[0].Labels[key] == "" })
	if p.twinOf != nil {
		described.TwinOf = p.twinOf.name
		if p.labels.Has(karpenterPoolLabel) {
			described.NodePool = nodePoolOf(described, m.status.Snapshot)
		}
	}
	return described
}

// labelsToSet are those that the pool's owner has given it, and any other that a pod selects and a new node would not get by itself.
func (m *model) labelsToSet(p *pool) map[string]string {
	own := maps.Clone(p.labels)
	maps.DeleteFunc(own, func(key, _ string) bool {
		if slices.Contains(m.selectedKeys, key) {
			return isGivenLabel(key)
		}
		return !isOwnersLabel(key) || prices.IsCapacityLabel(key)
	})
	return own
}

// sortedSet has each text once, and no empty one.
func sortedSet(texts []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(without(texts, func(text string) bool { return text == "" }))))
}
