package simulator

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
)

// DefaultHistoryBytes holds the whole results of about 2,000 pods on 500 nodes.
const DefaultHistoryBytes = 64 << 20

// Options configure a [Simulator].
type Options struct {
	// Seed decides between nodes that are equally good.
	Seed uint64
	// HistoryBytes bounds the whole results. Past it, the oldest keep 20 entries of each list.
	HistoryBytes int64
}

// Simulator is a cluster and its scheduler, in memory. It is safe for concurrent use.
type Simulator struct {
	opts Options
	// allowedFiles are those of the first configuration.
	allowedFiles []tlsFiles
	// turn is held for each change, which may wait for an extender, and mu only while it is made.
	turn sync.Mutex
	mu   sync.RWMutex
	// version counts changes.
	version  uint64
	handlers map[string]http.Handler
	settings
	cluster
}

// settings are what a configuration comes to.
type settings struct {
	configText     string
	extenders      []*extender
	profiles       map[string]profile
	ignored        map[v1.ResourceName]bool
	configWarnings []string
}

// New returns an empty cluster. A nil configuration has no extenders.
func New(config *schedulerv1.KubeSchedulerConfiguration, opts Options) (*Simulator, error) {
	if opts.HistoryBytes < 0 {
		return nil, fmt.Errorf("the history of %d bytes is negative", opts.HistoryBytes)
	}
	opts.HistoryBytes = cmp.Or(opts.HistoryBytes, DefaultHistoryBytes)
	s := &Simulator{opts: opts, handlers: map[string]http.Handler{}, cluster: newCluster(opts.Seed, opts.HistoryBytes)}
	config = cmp.Or(config, new(schedulerv1.KubeSchedulerConfiguration))
	for _, e := range config.Extenders {
		s.allowedFiles = append(s.allowedFiles, filesOf(e))
	}
	var err error
	if s.settings, err = newSettings(config); err != nil {
		return nil, err
	}
	return s, nil
}

func newSettings(config *schedulerv1.KubeSchedulerConfiguration) (s settings, err error) {
	if s.extenders, err = newExtenders(config); err != nil {
		return s, err
	}
	// kube-scheduler calls the ignorable extenders last.
	last := map[bool]int{true: 1}
	slices.SortStableFunc(s.extenders, func(a, b *extender) int { return last[a.Ignorable] - last[b.Ignorable] })
	s.ignored = map[v1.ResourceName]bool{}
	for _, e := range s.extenders {
		for _, r := range e.ManagedResources {
			s.ignored[v1.ResourceName(r.Name)] = r.IgnoredByScheduler
		}
	}
	s.profiles, s.configWarnings = profilesOf(config)
	text, err := FormatConfig(config)
	s.configText = string(text)
	return s, err
}

func (s *Simulator) change(do func() error) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	return do()
}

// Handle serves the extender with this urlPrefix by a handler in this process.
func (s *Simulator) Handle(urlPrefix string, handler http.Handler) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.handlers[strings.TrimRight(urlPrefix, "/")] = handler
}

// Nodes makes the simulator a [schedext.NodeLister], for a handler under nodeCacheCapable: true.
func (s *Simulator) Nodes(ctx context.Context, names []string) ([]*v1.Node, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	nodes, rest := make([]*v1.Node, len(names)), s.nodes
	for i, name := range names {
		// Names mostly come in the cluster's order, which saves a look-up.
		for len(rest) > 0 && rest[0].name != name {
			rest = rest[1:]
		}
		if len(rest) > 0 {
			nodes[i], rest = rest[0].given, rest[1:]
		} else if n := s.node(name); n != nil {
			nodes[i] = n.given
		}
	}
	return nodes, ctx.Err()
}

// AddNodes adds all of the nodes, or none.
func (s *Simulator) AddNodes(nodes ...*v1.Node) error {
	return s.change(func() error { return s.add(batch{nodes: nodes}) })
}

// AddPods adds all of the pods, or none. One with a nodeName is already running there.
func (s *Simulator) AddPods(pods ...*v1.Pod) error {
	return s.change(func() error { return s.add(batch{pods: pods}) })
}

// DeleteNode removes a node. Its pods wait to be scheduled again, but for those of DaemonSets.
func (s *Simulator) DeleteNode(name string) error {
	return s.change(func() error { return s.deleteNode(name) })
}

// DeletePod removes a pod.
func (s *Simulator) DeletePod(namespace, name string) error {
	return s.change(func() error { return s.deletePod(keyOf(namespace, name)) })
}

// Schedule tries each pod that has no node, by priority and then in the order of
// arrival, and returns their results. An extender's error is that pod's result:
// the only error here is that of ctx.
func (s *Simulator) Schedule(ctx context.Context) ([]Result, error) {
	s.mu.RLock()
	queue := slices.DeleteFunc(slices.Clone(s.pods), func(p *pod) bool { return !p.pending() })
	s.mu.RUnlock()
	slices.SortStableFunc(queue, func(a, b *pod) int { return cmp.Compare(b.priority, a.priority) })
	// An eviction may make more room than its pod needs, for one that was tried before it.
	for rest := queue; len(rest) > 0 && ctx.Err() == nil; {
		lastEviction := 0
		for i, p := range rest {
			if ctx.Err() == nil && s.step(ctx, p) {
				lastEviction = i
			}
		}
		rest = rest[:lastEviction]
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	closeIdle(s.extenders)
	results := make([]Result, len(queue))
	for i, p := range queue {
		results[i] = *p.result
	}
	return results, ctx.Err()
}

func (s *Simulator) step(ctx context.Context, p *pod) (evicted bool) {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.byKey[p.key()] != p || !p.pending() {
		return false
	}
	result, victims := s.attempt(ctx, p)
	if ctx.Err() != nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	for _, victim := range victims {
		gone := *victim.result
		gone.State, gone.Node, gone.Reason = Preempted, "", fmt.Sprintf("evicted from %s for %s", victim.result.Node, p.key())
		s.settle(victim, &gone)
	}
	s.settle(p, &result)
	return len(victims) > 0
}

// Results has one for each pod, in the order of arrival.
func (s *Simulator) Results() []Result {
	s.mu.RLock()
	defer s.mu.RUnlock()
	results := make([]Result, len(s.pods))
	for i, p := range s.pods {
		results[i] = *p.result
	}
	return results
}

// Pod returns a pod with its nodeName, condition and annotations, or nil.
func (s *Simulator) Pod(namespace, name string) *v1.Pod {
	pod, _ := s.detail(keyOf(namespace, name))
	return pod
}

func (s *Simulator) detail(key string) (*v1.Pod, Result) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if p := s.byKey[key]; p != nil {
		return p.result.pod(p.given), *p.result
	}
	return nil, Result{}
}

// Warnings name what is not modelled in the configuration and the cluster. Those of a pod are in its [Result].
func (s *Simulator) Warnings() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Concat(s.configWarnings, s.warnings())
}
