package expander

import (
	"errors"
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Pod is a pending pod that is decoded when a step first asks for it. Options that
// hold the same pod share one *Pod, so a step can remember its work by pointer.
type Pod struct {
	decode func() (*v1.Pod, error)

	decoded sync.Once
	pod     *v1.Pod
	err     error

	measured sync.Once
	size     size
}

// size is what a pod requests.
type size struct {
	milliCPU, memory int64
	extended         []extendedRequest
}

type extendedRequest struct {
	name  v1.ResourceName
	units float64
}

// Pods wraps pods that are already decoded.
func Pods(pods ...*v1.Pod) []*Pod {
	wrapped := make([]*Pod, len(pods))
	for i, pod := range pods {
		wrapped[i] = &Pod{pod: pod}
	}
	return wrapped
}

// LazyPod returns a Pod that calls decode at most once.
func LazyPod(decode func() (*v1.Pod, error)) *Pod { return &Pod{decode: decode} }

var errNoPod = errors.New("the pod is missing")

// Get returns the pod, which is shared and must not be changed.
func (p *Pod) Get() (*v1.Pod, error) {
	if p == nil {
		return nil, errNoPod
	}
	p.decoded.Do(func() {
		if p.decode != nil {
			p.pod, p.err = p.decode()
		}
		if p.err == nil && p.pod == nil {
			p.err = errNoPod
		}
	})
	return p.pod, p.err
}

func (p *Pod) requests() (size, error) {
	pod, err := p.Get()
	if err != nil {
		return size{}, err
	}
	p.measured.Do(func() {
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
		p.size = size{milliCPU: requests.Cpu().MilliValue(), memory: requests.Memory().Value()}
		for name, amount := range requests {
			if isExtended(name) && amount.Sign() > 0 {
				p.size.extended = append(p.size.extended, extendedRequest{name, amount.AsApproximateFloat64()})
			}
		}
	})
	return p.size, nil
}
