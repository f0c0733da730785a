package simulator

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// source is what a page shows.
type source interface {
	currentVersion() uint64
	overview() overview
	detail(key string) (*v1.Pod, Result)
}

type overview struct {
	ReadOnly bool      `json:"readOnly"`
	Busy     bool      `json:"busy"`
	Config   string    `json:"config"`
	Warnings []string  `json:"warnings"`
	Nodes    []nodeRow `json:"nodes"`
	Pods     []podRow  `json:"pods"`
}

type nodeRow struct {
	Name  string   `json:"name"`
	OS    string   `json:"os"`
	Arch  string   `json:"arch"`
	Notes []string `json:"notes,omitempty"`
	// These are what is requested, and what is allocatable.
	CPU    [2]int64 `json:"cpu"`
	Memory [2]int64 `json:"memory"`
	Pods   [2]int64 `json:"pods"`
}

type podRow struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	State     State  `json:"state"`
	Node      string `json:"node,omitempty"`
	Warned    bool   `json:"warned,omitempty"`
}

func newNodeRow(n *v1.Node, used, size usage) nodeRow {
	row := nodeRow{
		Name: n.Name, OS: n.Labels[v1.LabelOSStable], Arch: n.Labels[v1.LabelArchStable],
		CPU: [2]int64{used.cpu, size.cpu}, Memory: [2]int64{used.memory, size.memory}, Pods: [2]int64{used.pods, size.pods},
	}
	if n.Spec.Unschedulable {
		row.Notes = append(row.Notes, "cordoned")
	}
	for _, taint := range n.Spec.Taints {
		row.Notes = append(row.Notes, taint.ToString())
	}
	return row
}

func (r Result) row() podRow {
	return podRow{r.Namespace, r.Name, r.State, r.Node, len(r.Warnings) > 0}
}

func (s *Simulator) currentVersion() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.version
}

func (s *Simulator) overview() overview {
	s.mu.RLock()
	defer s.mu.RUnlock()
	o := overview{Config: s.configText, Warnings: slices.Concat(s.configWarnings, s.warnings())}
	for _, n := range s.nodes {
		o.Nodes = append(o.Nodes, newNodeRow(n.given, n.used, n.size))
	}
	for _, p := range s.pods {
		o.Pods = append(o.Pods, p.result.row())
	}
	return o
}

func (r *Recorder) currentVersion() uint64 { return r.version.Load() }

func (r *Recorder) overview() overview {
	shown := r.config.DeepCopy()
	for i, e := range r.extenders {
		shown.Extenders[i].URLPrefix, shown.Extenders[i].TLSConfig = e.name, nil
	}
	config, _ := FormatConfig(shown) // it was read from JSON
	o, recorded := overview{ReadOnly: true, Config: string(config)}, map[string]bool{}
	for _, result := range slices.Backward(r.Results()) {
		o.Pods, recorded[keyOf(result.Namespace, result.Name)] = append(o.Pods, result.row()), true
	}
	if dropped := r.dropped.Load(); dropped > 0 {
		o.Warnings = append(o.Warnings, fmt.Sprintf("%d calls were passed on without being recorded", dropped))
	}
	if r.clientset == nil {
		o.Warnings = append(o.Warnings, "without a cluster, nodes and winners are not known, and no pod is annotated")
		return o
	}
	if err := r.Ready(); err != nil {
		o.Warnings = append(o.Warnings, err.Error())
	}
	used := map[string]usage{}
	for _, pod := range r.pods.List() {
		if node := pod.Spec.NodeName; node != "" && !finished(pod) {
			sum := used[node]
			sum.add(requestsOf(pod), 1)
			if used[node] = sum; !recorded[keyOf(pod.Namespace, pod.Name)] {
				o.Pods = append(o.Pods, podRow{Namespace: pod.Namespace, Name: pod.Name, State: Bound, Node: node})
			}
		}
	}
	for _, n := range r.nodes.List() {
		o.Nodes = append(o.Nodes, newNodeRow(n, used[n.Name], usageOf(n.Status.Allocatable)))
	}
	return o
}

func (r *Recorder) detail(key string) (*v1.Pod, Result) {
	r.mu.Lock()
	rec := r.byKey[key]
	if rec != nil {
		pod, result := rec.pod, r.standing(rec)
		r.mu.Unlock()
		return result.pod(pod), result
	}
	r.mu.Unlock()
	if r.pods != nil {
		if pod, ok := r.pods.Get(key); ok {
			result := Result{Namespace: pod.Namespace, Name: pod.Name, State: Bound, Node: pod.Spec.NodeName}
			return result.pod(pod), result
		}
	}
	return nil, Result{}
}
