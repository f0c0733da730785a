package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/schedext/simulator/internal/result"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/wire"
)

// maxPoints is the most that one plug-in gives, before its weight.
const maxPoints = 100

// ownScores adds up the scheduler's own plug-ins. Each fills in points, or returns false if it has no say.
func (c *cycle) ownScores(offered []*wire.Node) error {
	var terms []v1.PreferredSchedulingTerm
	if a := c.pod.given.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		terms = a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	preferred, err := nodeaffinity.NewPreferredSchedulingTerms(terms)
	if err != nil {
		return fmt.Errorf("the preferred node affinity: %w", err)
	}
	scoreAffinity := func(nodes []*node, points []int64) bool {
		if len(terms) == 0 {
			return false
		}
		for i, n := range nodes {
			points[i] = preferred.Score(n.given)
		}
		scale(points)
		return true
	}

	nodes := c.scratchNodes[:0]
	for _, w := range offered {
		n := c.nodeOf(w)
		n.rank = result.Rank{Node: w.Name}
		nodes = append(nodes, n)
	}
	points := slices.Grow(c.scratchPoints[:0], len(nodes))[:len(nodes)]
	c.scratchNodes = nodes
	c.scratchPoints = points
	for id, score := range [pluginCount]func([]*node, []int64) bool{
		taintToleration: c.scoreTaints, nodeAffinity: scoreAffinity, resourcesFit: c.scoreAllocation, topologySpread: c.scoreSpread,
		interPodAffinity: c.scoreNeighbours, balancedAllocation: c.scoreBalance, imageLocality: c.scoreImages,
	} {
		weight := c.profile.weights[id]
		if score == nil || weight == 0 || !score(nodes, points) {
			continue
		}
		for i, n := range nodes {
			n.rank.Own += weight * points[i]
		}
	}
	return nil
}

// scale makes the largest number maxPoints.
func scale(points []int64) {
	most := slices.Max(points)
	for i := 0; most > 0 && i < len(points); i++ {
		points[i] = maxPoints * points[i] / most
	}
}

func (c *cycle) scoreTaints(nodes []*node, points []int64) bool {
	for i, n := range nodes {
		points[i] = 0
		for j := 0; !n.open && j < len(n.given.Spec.Taints); j++ {
			taint := &n.given.Spec.Taints[j]
			if !keepsOff(taint) && !tolerates(c.pod.given, taint) {
				points[i]++
			}
		}
	}
	scale(points)
	for i := range points {
		points[i] = maxPoints - points[i]
	}
	return true
}

// share gives what a node would have in use of a resource with the pod on it, and its size.
// The size is 0 for a resource that does not count. If padded, a missing request counts as a small one.
func (c *cycle) share(n *node, name string, padded bool) (used, size int64) {
	want := &c.pod.requests
	switch {
	case name == "cpu" && padded:
		return n.used.ScoredCPU + want.ScoredCPU, n.size.CPU
	case name == "cpu":
		return n.used.CPU + want.CPU, n.size.CPU
	case name == "memory" && padded:
		return n.used.ScoredMemory + want.ScoredMemory, n.size.Memory
	case name == "memory":
		return n.used.Memory + want.Memory, n.size.Memory
	}
	resource := v1.ResourceName(name)
	if want.Others[resource] == 0 && resource != v1.ResourceEphemeralStorage {
		return 0, 0
	}
	return n.used.Others[resource] + want.Others[resource], n.size.Others[resource]
}

// scoreAllocation has the strategies of NodeResourcesFit.
func (c *cycle) scoreAllocation(nodes []*node, points []int64) bool {
	strategy := c.profile.fit.ScoringStrategy
	packs := strategy.Type == schedulerv1.MostAllocated
	shaped := strategy.Type == schedulerv1.RequestedToCapacityRatio && strategy.RequestedToCapacityRatio != nil
	for i, n := range nodes {
		var sum, weights int64
		for _, resource := range strategy.Resources {
			used, size := c.share(n, resource.Name, true)
			if size <= 0 {
				continue
			}
			used = min(used, size)
			var score int64
			switch {
			case packs:
				score = used * maxPoints / size
			case shaped:
				score = onShape(strategy.RequestedToCapacityRatio.Shape, used*100/size)
			default:
				score = (size - used) * maxPoints / size
			}
			if score > 0 || !shaped {
				weight := min(max(resource.Weight, 1), 100)
				sum += score * weight
				weights += weight
			}
		}
		if shaped { // which rounds, where the others cut off
			sum += weights / 2
		}
		points[i] = sum / max(weights, 1)
	}
	return true
}

// onShape reads a broken line, whose scores run from 0 to 10.
func onShape(shape []schedulerv1.UtilizationShapePoint, utilization int64) int64 {
	var lastX, lastY int64
	for i, point := range shape {
		x := int64(point.Utilization)
		y := int64(point.Score) * maxPoints / 10
		switch {
		case utilization > x:
			lastX = x
			lastY = y
		case i == 0:
			return y
		default:
			return lastY + (y-lastY)*(utilization-lastX)/(x-lastX)
		}
	}
	return lastY
}

// scoreBalance prefers nodes on which the resources would be equally full.
func (c *cycle) scoreBalance(nodes []*node, points []int64) bool {
	requested := func(r schedulerv1.ResourceSpec) bool {
		used, _ := c.share(new(node), r.Name, false)
		return used > 0
	}
	if !slices.ContainsFunc(c.profile.balance.Resources, requested) {
		return false
	}
	var fractions []float64
	for i, n := range nodes {
		fractions = fractions[:0]
		for _, resource := range c.profile.balance.Resources {
			used, size := c.share(n, resource.Name, false)
			if size > 0 {
				fractions = append(fractions, min(1, float64(used)/float64(size)))
			}
		}
		points[i] = int64((1 - deviation(fractions)) * maxPoints)
	}
	return true
}

func deviation(values []float64) float64 {
	switch len(values) {
	case 0, 1:
		return 0
	case 2:
		return math.Abs((values[0] - values[1]) / 2)
	}
	var total, squares float64
	for _, v := range values {
		total += v
	}
	mean := total / float64(len(values))
	for _, v := range values {
		squares += (v - mean) * (v - mean)
	}
	return math.Sqrt(squares / float64(len(values)))
}

// pulled is an image that nodes report: its size, and their slots.
type pulled struct {
	bytes int64
	slots []int32
}

func (c *cluster) noteImages(n *node) {
	for _, image := range n.given.Status.Images {
		for _, name := range image.Names {
			known := c.images[name]
			known.bytes = cmp.Or(known.bytes, min(image.SizeBytes, 1<<40))
			if len(known.slots) == 0 || known.slots[len(known.slots)-1] != int32(n.Slot) {
				known.slots = append(known.slots, int32(n.Slot))
			}
			c.images[name] = known
		}
	}
}

// scoreImages prefers nodes that have the pod's images. One that few nodes have counts for less.
func (c *cycle) scoreImages(nodes []*node, points []int64) bool {
	const least, mostEach = 23 << 20, 1000 << 20
	containers := slices.Concat(c.pod.given.Spec.InitContainers, c.pod.given.Spec.Containers)
	clear(points)
	for i := range containers {
		name := containers[i].Image
		if strings.LastIndex(name, ":") <= strings.LastIndex(name, "/") {
			name += ":latest"
		}
		image := c.images[name]
		worth := int64(float64(image.bytes) * (float64(len(image.slots)) / float64(len(c.nodes))))
		for j := 0; worth > 0 && j < len(nodes); j++ {
			if _, has := slices.BinarySearch(image.slots, int32(nodes[j].Slot)); has {
				points[j] += worth
			}
		}
	}
	if slices.Max(points) <= least {
		return false
	}
	most := mostEach * int64(len(containers))
	for i, sum := range points {
		points[i] = maxPoints * (min(max(sum, least), most) - least) / (most - least)
	}
	return true
}
