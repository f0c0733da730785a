package schedext

import (
	"errors"
	"fmt"
	"sync"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/internal/files/jsonscan"
)

// Limits on a request, far above what a cluster of 5,000 nodes sends. They bound
// the memory that a body within the size limit can unfold into.
const (
	maxNodes          = 100_000
	maxLabels         = 2_000_000
	maxPodBytes       = 8 << 20
	maxPodObjects     = 50_000
	maxRequestObjects = 1_500_000 // when whole nodes are decoded
	maxPreemptObjects = 500_000
)

var (
	errNoPod        = errors.New("the request has no Pod")
	errTooManyNodes = fmt.Errorf("the request has more than %d nodes", maxNodes)
)

// request is an ExtenderArgs.
type request struct {
	pod   *v1.Pod
	names []string
	// whole says that Nodes were sent. Then nodes holds them, and raw their bytes in the body.
	whole bool
	nodes []*v1.Node
	raw   [][]byte
}

// requestScanner reads an ExtenderArgs as encoding/json would, keys in any case,
// but decodes no more of a node than its name and labels.
type requestScanner struct {
	*jsonscan.Scanner
	request
	rawPod []byte
	labels int
	// interned shares the labels that most nodes have in common.
	interned map[string]string
	slab     []v1.Node
}

func scanRequest(body []byte, detail Detail) (request, error) {
	s := requestScanner{Scanner: jsonscan.New(body)}
	var nodeNames []string
	s.Object(func(key []byte) {
		switch {
		case jsonscan.Is(key, "Pod"):
			s.rawPod = s.Span(s.Skip)
		case jsonscan.Is(key, "Nodes"):
			s.nodeList()
		case jsonscan.Is(key, "NodeNames"):
			nodeNames = s.nodeNames()
		default:
			s.Skip()
		}
	})
	if err := s.Finish(); err != nil {
		return request{}, err
	}
	if err := s.decodePod(); err != nil {
		return request{}, err
	}
	// A client that sends both, with the list of nodes empty, means the names.
	s.whole = s.whole && (len(s.nodes) > 0 || nodeNames == nil)
	if !s.whole {
		s.names = nodeNames
		return s.request, nil
	}
	s.names = make([]string, len(s.nodes))
	for i, node := range s.nodes {
		s.names[i] = node.Name
	}
	if detail == WholeNodes {
		return s.request, s.decodeNodes()
	}
	return s.request, nil
}

func (s *requestScanner) decodePod() error {
	if len(s.rawPod) > maxPodBytes {
		return fmt.Errorf("the Pod is larger than %d MiB", maxPodBytes>>20)
	}
	if s.rawPod != nil {
		if err := jsonscan.Decode(s.rawPod, maxPodObjects, &s.pod); err != nil {
			return fmt.Errorf("reading the Pod: %w", err)
		}
	}
	if s.pod == nil {
		return errNoPod
	}
	return nil
}

func (s *requestScanner) decodeNodes() error {
	if s.Objects() > maxRequestObjects {
		return fmt.Errorf("the request holds more than %d JSON objects", maxRequestObjects)
	}
	for i, raw := range s.raw {
		if err := jsonscan.Decode(raw, maxRequestObjects, s.nodes[i]); err != nil {
			return fmt.Errorf("reading node %.300q: %w", s.names[i], err)
		}
	}
	return nil
}

type nameScratch struct {
	text []byte
	ends []int
}

var nameScratches = sync.Pool{New: func() any { return new(nameScratch) }}

func (s *requestScanner) nodeNames() []string {
	if s.Null() {
		return nil
	}
	// One string backs all of the names.
	scratch := nameScratches.Get().(*nameScratch)
	text := scratch.text[:0]
	ends := scratch.ends[:0]
	defer func() {
		scratch.text = text
		scratch.ends = ends
		if cap(text) <= 4<<20 {
			nameScratches.Put(scratch)
		}
	}()
	s.Array(func() {
		if len(ends) == maxNodes {
			s.Fail(errTooManyNodes)
		}
		text = append(text, s.TextOrNull()...)
		ends = append(ends, len(text))
	})
	names := make([]string, len(ends))
	all := string(text)
	start := 0
	for i, end := range ends {
		names[i] = all[start:end]
		start = end
	}
	return names
}

func (s *requestScanner) nodeList() {
	s.nodes = nil
	s.raw = nil
	s.whole = !s.Null()
	if !s.whole {
		return
	}
	s.Member("items", func() {
		s.nodes = nil
		s.raw = nil
		if !s.Null() {
			s.Array(s.node)
		}
	})
}

func (s *requestScanner) node() {
	if len(s.nodes) == maxNodes {
		s.Fail(errTooManyNodes)
	}
	if len(s.slab) == 0 {
		s.slab = make([]v1.Node, 32)
	}
	node := &s.slab[0]
	s.slab = s.slab[1:]
	s.nodes = append(s.nodes, node)
	s.raw = append(s.raw, s.Span(func() {
		s.Member("metadata", func() { s.metadata(node) })
	}))
}

func (s *requestScanner) metadata(node *v1.Node) {
	if s.Null() {
		return
	}
	s.Object(func(key []byte) {
		switch {
		case jsonscan.Is(key, "name"):
			if !s.Null() {
				node.Name = string(s.Text())
			}
		case jsonscan.Is(key, "labels"):
			s.nodeLabels(node)
		default:
			s.Skip()
		}
	})
}

func (s *requestScanner) nodeLabels(node *v1.Node) {
	if s.Null() {
		node.Labels = nil
		return
	}
	if node.Labels == nil {
		// Nodes are much alike, so the mean so far saves growing the map.
		node.Labels = make(map[string]string, s.labels/len(s.nodes)+1)
	}
	s.Object(func(key []byte) {
		s.labels++
		if s.labels > maxLabels {
			s.Fail(fmt.Errorf("the request has more than %d labels", maxLabels))
		}
		node.Labels[s.intern(key)] = s.intern(s.TextOrNull())
	})
}

func (s *requestScanner) intern(text []byte) string {
	if known, ok := s.interned[string(text)]; ok {
		return known
	}
	if s.interned == nil {
		s.interned = map[string]string{}
	}
	fresh := string(text)
	if len(s.interned) < 1024 {
		s.interned[fresh] = fresh
	}
	return fresh
}
