package testautoscaler

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubemoor/kubemoor/arch/archtest"
)

const (
	// GroupLabel names a node's group.
	GroupLabel = "example.com/group"
	gpu        = "nvidia.com/gpu"
)

// Size is what a node has or a pod wants.
type Size struct{ MilliCPU, MiB, GPUs int64 }

func (s Size) resources() v1.ResourceList {
	list := v1.ResourceList{
		v1.ResourceCPU:    *resource.NewMilliQuantity(s.MilliCPU, resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity(s.MiB<<20, resource.BinarySI),
	}
	if s.GPUs > 0 {
		list[gpu] = *resource.NewQuantity(s.GPUs, resource.DecimalSI)
	}
	return list
}

// Group is a node group, whose ID is also its instance type.
type Group struct {
	ID, Architecture string
	Size
	Hourly   float64
	MaxNodes int
}

// Node is the group's template.
func (g Group) Node() *v1.Node {
	node := archtest.Node(g.ID, g.Architecture)
	node.Labels[GroupLabel] = g.ID
	node.Labels[v1.LabelInstanceTypeStable] = g.ID
	node.Labels["karpenter.sh/capacity-type"] = "on-demand"
	node.Status.Capacity = g.resources()
	node.Status.Capacity[v1.ResourcePods] = *resource.NewQuantity(maxPodsOnNode, resource.DecimalSI)
	node.Status.Allocatable = node.Status.Capacity.DeepCopy()
	return node
}

// Workload is identical pending pods.
type Workload struct {
	// Runs is "amd64", "arm64" or "multi", and is the last part of its image's name.
	Runs string
	Size
	Replicas int
}

// Pod is one of them, with its image in the repository.
func (w Workload) Pod(name, repository string) *v1.Pod {
	pod := archtest.Pod(name, repository+"/"+w.Runs)
	pod.Spec.Containers[0].Resources.Requests = w.resources()
	if w.GPUs > 0 {
		pod.Spec.Containers[0].Resources.Limits = v1.ResourceList{gpu: w.resources()[gpu]}
	}
	return pod
}

// Images gives the platforms for each value of [Workload].Runs.
var Images = map[string][]string{"amd64": {"linux/amd64"}, "arm64": {"linux/arm64"}, "multi": {"linux/amd64", "linux/arm64"}}

// Backlog is pending pods, and the empty groups that could be grown for them.
type Backlog struct {
	Name      string
	Groups    []Group
	Workloads []Workload
}

// PricesCSV lists the groups' prices.
func (b Backlog) PricesCSV() string {
	var text strings.Builder
	text.WriteString("instance_type,price\n")
	for _, g := range b.Groups {
		fmt.Fprintf(&text, "%s,%.4f\n", g.ID, g.Hourly)
	}
	return text.String()
}

// Samples are pods of one core on the four on-demand groups of the shipped prices.
func Samples() []Backlog {
	small := Size{MilliCPU: 4000, MiB: 16 << 10}
	large := Size{MilliCPU: 8000, MiB: 32 << 10}
	groups := []Group{
		{"m7i.xlarge", "amd64", small, 0.20, 200}, {"m7i.2xlarge", "amd64", large, 0.40, 200},
		{"m7g.xlarge", "arm64", small, 0.16, 200}, {"m7g.2xlarge", "arm64", large, 0.32, 200},
	}
	core := Size{MilliCPU: 1000, MiB: 1 << 10}
	return []Backlog{
		{"40-multi", groups, []Workload{{"multi", core, 40}}},
		{"39-multi-1-amd64", groups, []Workload{{"multi", core, 39}, {"amd64", core, 1}}},
		{"20-multi-20-amd64", groups, []Workload{{"multi", core, 20}, {"amd64", core, 20}}},
		{"420-multi", groups, []Workload{{"multi", core, 420}}},
	}
}

// SampleCosts are the most that the samples may cost an hour.
var SampleCosts = map[string]float64{"40-multi": 1.92, "39-multi-1-amd64": 2.12, "20-multi-20-amd64": 2.16, "420-multi": 19.20}

// RandomBacklog has 3 to 8 groups and 1 to 8 workloads. Groups differ in size, shape,
// architecture and discount, a fifth are small, and a few have GPUs. Some pods fit none.
func RandomBacklog(seed uint64) Backlog {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(values ...int64) int64 { return values[random.IntN(len(values))] }
	b := Backlog{Name: fmt.Sprint("seed-", seed)}
	withGPUs := random.IntN(5) == 0
	for i := range 3 + random.IntN(6) {
		cores := pick(4, 8, 8, 16, 32)
		gib := cores * pick(2, 4, 4, 8)
		g := Group{ID: fmt.Sprint("group-", i), Architecture: "amd64", Size: Size{MilliCPU: 1000 * cores, MiB: gib << 10}, MaxNodes: 200}
		g.Hourly = 0.033*float64(cores) + 0.0042*float64(gib)
		if withGPUs && i == 0 {
			g.GPUs = max(1, cores/8)
			g.Hourly += 0.8 * float64(g.GPUs)
		} else if i > 0 && random.IntN(2) == 0 {
			g.Architecture = "arm64"
			g.Hourly *= 0.8
		}
		if random.IntN(3) == 0 {
			g.Hourly *= 0.3 + 0.4*random.Float64() // spot
		}
		g.Hourly = math.Round(g.Hourly*1e4) / 1e4
		if random.IntN(5) == 0 {
			g.MaxNodes = 2 + random.IntN(8)
		}
		b.Groups = append(b.Groups, g)
	}
	for i := range 1 + random.IntN(8) {
		milli := pick(250, 500, 500, 1000, 1000, 2000, 3000, 6000)
		w := Workload{Runs: "multi", Size: Size{MilliCPU: milli, MiB: milli * pick(1, 2, 4, 8)}, Replicas: int(pick(1, 2, 3, 5, 10, 20, 40))}
		kind := random.IntN(10)
		switch {
		case withGPUs && i == 0:
			w.Runs = "amd64"
			w.GPUs = 1
			w.Replicas = min(w.Replicas, 10)
		case kind < 3:
			w.Runs = "amd64"
		case kind == 3:
			w.Runs = "arm64"
		}
		b.Workloads = append(b.Workloads, w)
	}
	return b
}
