package expander

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

const (
	// Clouds charge about as much for a core as for 8 GiB.
	bytesPerCore = 8 << 30
	// defaultUnitCores is the worth of an extended resource that no template lists.
	defaultUnitCores = 8
)

// isExtended reports a resource such as nvidia.com/gpu, which Kubernetes itself does not define.
func isExtended(name v1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), v1.ResourceDefaultNamespacePrefix)
}

// isAccelerator tells the extended resources that make a node dear from those, such as
// network interfaces, that any node may have.
func isAccelerator(name v1.ResourceName) bool {
	words := []string{"gpu", "tpu", "npu", "fpga", "neuron", "gaudi", "nvidia.com/"}
	return isExtended(name) && slices.ContainsFunc(words, func(word string) bool { return strings.Contains(string(name), word) })
}

// scale measures work in cores. It has the worth of one unit of each extended resource.
type scale map[v1.ResourceName]float64

// newScale makes a node's whole supply of an extended resource worth as much as its CPU
// and memory, on the node where that is least. So it does not matter what a unit is.
func newScale(options []Option) scale {
	s := scale{}
	for _, option := range options {
		if option.Node == nil {
			continue
		}
		capacity := option.Node.Status.Capacity
		cores := capacity.Cpu().AsApproximateFloat64() + capacity.Memory().AsApproximateFloat64()/bytesPerCore
		for name, supply := range capacity {
			if !isExtended(name) || supply.Sign() <= 0 || cores <= 0 {
				continue
			}
			worth := cores / supply.AsApproximateFloat64()
			if known, ok := s[name]; !ok || worth < known {
				s[name] = worth
			}
		}
	}
	return s
}

// work counts a missing request as the scheduler's scoring does: 100m, or 200 MiB.
func (s scale) work(pods []*Pod) (cores float64) {
	for _, pod := range pods {
		requests, _ := pod.requests() // a pod that cannot be read requests nothing
		cores += float64(cmp.Or(max(0, requests.milliCPU), 100)) / 1000
		cores += float64(cmp.Or(max(0, requests.memory), 200<<20)) / bytesPerCore
		for _, extended := range requests.extended {
			cores += extended.units * cmp.Or(s[extended.name], defaultUnitCores)
		}
	}
	return cores
}

// idleAccelerator names an accelerator of the option's nodes if none of its pods wants any.
func idleAccelerator(o Option) v1.ResourceName {
	if o.Node == nil {
		return ""
	}
	var idle v1.ResourceName
	for name, supply := range o.Node.Status.Capacity {
		if isAccelerator(name) && supply.Sign() > 0 {
			idle = max(idle, name)
		}
	}
	if idle == "" || slices.ContainsFunc(o.Pods, wantsAccelerator) {
		return ""
	}
	return idle
}

func wantsAccelerator(pod *Pod) bool {
	requests, _ := pod.requests()
	return slices.ContainsFunc(requests.extended, func(e extendedRequest) bool { return isAccelerator(e.name) })
}
