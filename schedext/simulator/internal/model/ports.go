package model

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// hostPort is one that a pod takes on its node. An empty address is all of them.
type hostPort struct {
	address  string
	protocol v1.Protocol
	number   int32
}

func hostPortsOf(spec *v1.PodSpec) []hostPort {
	hasEnded := func(c v1.Container) bool {
		return c.RestartPolicy == nil || *c.RestartPolicy != v1.ContainerRestartPolicyAlways
	}
	sidecars := slices.DeleteFunc(slices.Clone(spec.InitContainers), hasEnded)
	var ports []hostPort
	for _, c := range append(sidecars, spec.Containers...) {
		for _, p := range c.Ports {
			port := hostPort{address: p.HostIP, protocol: cmp.Or(p.Protocol, v1.ProtocolTCP), number: p.HostPort}
			if spec.HostNetwork {
				port.number = cmp.Or(p.HostPort, p.ContainerPort)
			}
			if port.address == "0.0.0.0" {
				port.address = ""
			}
			if port.number > 0 {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

func (a hostPort) clashes(b hostPort) bool {
	shareAddress := a.address == b.address || a.address == "" || b.address == ""
	return a.number == b.number && a.protocol == b.protocol && shareAddress
}

func (p *pod) portsAreFree(n *node) bool {
	for _, port := range p.ports {
		for _, other := range n.pods {
			if !other.absent && slices.ContainsFunc(other.ports, port.clashes) {
				return false
			}
		}
	}
	return true
}
