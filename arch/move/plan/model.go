package plan

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch/internal/binpack"
	"github.com/kubemoor/kubemoor/internal/instancetype"
)

// model is a cluster as a problem of packing. It does not depend on which workloads were selected, and so neither does the baseline.
type model struct {
	*cluster
	// selectedKeys are the node labels that pods look at, and volumeKeys those that volumes do.
	selectedKeys, volumeKeys []string
	// domainKeys are the labels over which pods keep apart or together. The first is the zone.
	domainKeys []string
	// otherResources are those that pods request beside CPU and memory, as far as a size has room for them.
	otherResources []v1.ResourceName
	// namedTypes are the instance types that a selector names, and families those of the cluster's nodes.
	namedTypes, families map[string]bool
	// weakerTypes are the listed ones that were left out since their cores may do less.
	weakerTypes map[string]bool
	// archTaints are those that the webhook gives a toleration for.
	archTaints         []v1.Taint
	headroom, topSpeed float64
	// bulk is that of all pods.
	bulk float64
	// newNames begins the name of each node that is bought, and of no other.
	newNames string

	pools   []*pool
	kinds   []*kind
	byLabel shapeIndex
	// reachList has the reaches in the order in which they were found.
	reaches   map[reachKey]*reach
	reachList []*reach

	problem binpack.Problem
	// redundancyTags are the packing's tags that keep a workload's present pods from all being in one place.
	redundancyTags map[int]bool
	// mostDisks is how many pods with disks a node may have.
	mostDisks int
	// sites has a kind of each, which stands for them all. It is one that can be bought, if any can.
	sites   []*kind
	markets []marketKey
	packer  *binpack.Packer
	// usableRooms has one for each kind.
	usableRooms []binpack.Size
	today       *today
}

func newModel(ctx context.Context, c *cluster) *model {
	m := &model{cluster: c, namedTypes: map[string]bool{}, families: map[string]bool{}, weakerTypes: map[string]bool{}}
	m.reaches = map[reachKey]*reach{}
	m.redundancyTags = map[int]bool{}
	m.byLabel = newShapeIndex(c.shapes)
	m.today = &today{model: m}
	m.studyPods()
	m.studyNodes()
	m.findPools()
	m.findOwnKinds(ctx)
	m.pinPods()
	m.keepNodes()
	m.sortNodesIntoKinds()
	m.findKindsToBuy(ctx)
	m.makeProblem()
	m.packer = binpack.New(&m.problem)
	m.usableRooms = m.problem.UsableRooms()
	return m
}

func (m *model) studyPods() {
	var topology []string
	others := map[v1.ResourceName]bool{}
	for _, s := range m.shapes {
		m.selectedKeys = append(m.selectedKeys, s.selectedKeys()...)
		topology = append(topology, s.topologyKeys()...)
		for _, volume := range s.volumes {
			m.volumeKeys = append(m.volumeKeys, keysOf(volumeTerms(volume))...)
		}
		for name, amount := range s.requests.Others {
			if amount > 0 {
				others[name] = true
			}
		}
		m.noteNamedTypes(s)
	}
	for _, p := range m.pods {
		m.bulk += p.bulk
	}
	for _, s := range m.daemonSets {
		m.selectedKeys = append(m.selectedKeys, s.selectedKeys()...)
	}
	m.volumeKeys = sortedSet(m.volumeKeys)
	m.selectedKeys = sortedSet(slices.Concat(m.selectedKeys, topology, without(m.volumeKeys, isLocalKey)))
	topology = without(sortedSet(topology), func(key string) bool { return key == v1.LabelHostname || key == v1.LabelTopologyZone })
	m.domainKeys = append([]string{v1.LabelTopologyZone}, topology...)
	m.otherResources = slices.Sorted(maps.Keys(others))
	m.otherResources = m.otherResources[:min(len(others), binpack.Dimensions-binpack.Pods-1)]
}

// isLocalKey is true for a label by which a volume says which node it is on.
func isLocalKey(key string) bool {
	return !isZoneLabel(key) && !isRegionLabel(key) && !isMachineLabel(key) && key != v1.LabelOSStable && !strings.Contains(key, "/disk-type") &&
		!strings.HasPrefix(key, "disk-type.")
}

func (m *model) noteNamedTypes(s *shape) {
	for key, value := range s.spec.NodeSelector {
		if isTypeLabel(key) {
			m.namedTypes[value] = true
		}
	}
	for _, term := range requiredTerms(&s.spec) {
		for _, e := range term.MatchExpressions {
			if !isTypeLabel(e.Key) {
				continue
			}
			for _, value := range e.Values {
				m.namedTypes[value] = true
			}
		}
	}
}

func (m *model) studyNodes() {
	m.archTaints = []v1.Taint{usualTaint(m.status.To)}
	m.newNames = "new-"
	for slices.ContainsFunc(m.nodes, func(n *node) bool { return strings.HasPrefix(n.Name, m.newNames) }) {
		m.newNames += "new-"
	}
	for _, n := range m.nodes {
		m.topSpeed = max(m.topSpeed, n.price.Speed)
		if info, isKnown := instancetype.Describe(typeLabelOf(n.Node)); isKnown {
			m.families[info.Family] = true
		}
		for _, taint := range n.Spec.Taints {
			isKnown := slices.ContainsFunc(m.archTaints, func(t v1.Taint) bool { return t.ToString() == taint.ToString() })
			if isArchTaint(taint, n.architecture) && !isKnown {
				m.archTaints = append(m.archTaints, taint)
			}
		}
	}
	// A plan that left more free than today would charge the move for room that the cluster does without.
	m.headroom = min(m.opts.Headroom, m.freeShare(m.nodes))
}

// freeShare is the share of the nodes' CPU or memory that no pod requests today, whichever is less.
func (m *model) freeShare(nodes []*node) float64 {
	var room, used binpack.Size
	for _, n := range nodes {
		if isControlPlane(n.Node) && len(n.pods) == 0 {
			continue
		}
		size := m.sizeOf(n.allocatable())
		room.Add(&size, 1)
		for _, s := range n.shapes() {
			size = m.sizeOf(s.requests)
			used.Add(&size, 1)
		}
	}
	fullest := max(used[binpack.CPU]/max(room[binpack.CPU], 1), used[binpack.Memory]/max(room[binpack.Memory], 1))
	return max(0, math.Floor(1000*(1-fullest)+1e-9)/1000)
}

// shapes has one for each pod on the node today.
func (n *node) shapes() []*shape {
	all := slices.Clone(n.daemons)
	for _, p := range n.pods {
		all = append(all, p.shape)
	}
	return all
}
