package schedext

import (
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxRememberedBytes is the rough size of each of a nodeMemory's two generations,
// which is room for about 20,000 ordinary nodes.
const maxRememberedBytes = 32 << 20

// nodeMemory keeps the labels of the nodes in recent requests, so that a handler
// without a lister can judge the nodes that the preempt verb only names. When the
// newer generation is full, the older one is dropped.
type nodeMemory struct {
	mu           sync.Mutex
	newer, older map[string]map[string]string
	size         int
}

func (m *nodeMemory) remember(nodes []*v1.Node) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, node := range nodes {
		if m.newer == nil || m.size > maxRememberedBytes {
			m.older = m.newer
			m.newer = map[string]map[string]string{}
			m.size = 0
		}
		if old, ok := m.newer[node.Name]; ok {
			m.size -= rememberedSize(node.Name, old)
		}
		m.newer[node.Name] = node.Labels
		m.size += rememberedSize(node.Name, node.Labels)
	}
}

func rememberedSize(name string, labels map[string]string) int {
	const overhead = 48
	size := overhead + len(name)
	for key, value := range labels {
		size += overhead + len(key) + len(value)
	}
	return size
}

func (m *nodeMemory) nodes(names []string) []*v1.Node {
	m.mu.Lock()
	defer m.mu.Unlock()
	nodes := make([]*v1.Node, len(names))
	for i, name := range names {
		labels, ok := m.newer[name]
		if !ok {
			labels, ok = m.older[name]
		}
		if ok {
			nodes[i] = &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
		}
	}
	return nodes
}
