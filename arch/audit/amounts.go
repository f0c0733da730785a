package audit

import (
	"errors"
	"math"
	"strconv"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/kubemoor/kubemoor/internal/files/manifest"
)

// A workload may request this much in all. That is far beyond any cluster.
const (
	maxCores = 1e9
	maxBytes = 1 << 53
)

// addRequests adds what so many pods request, or refuses an amount that could overflow.
func (w *Workload) addRequests(spec *v1.PodSpec, replicas float64) error {
	manifest.DefaultRequests(spec)
	requests := resourcehelper.PodRequests(&v1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
	cpu := requests.Cpu().AsApproximateFloat64()
	memory := requests.Memory().AsApproximateFloat64()
	switch {
	case cpu < 0 || memory < 0:
		return errors.New("it requests a negative amount")
	case replicas > math.MaxInt32:
		return errors.New("it has more replicas than Kubernetes allows")
	case cpu*max(replicas, 1) > maxCores || memory*max(replicas, 1) > maxBytes:
		return errors.New("it requests more than a billion cores or 8 PiB, so its requests are not counted")
	}
	w.MilliCPU = sum(w.MilliCPU, requests.Cpu().MilliValue()*int64(replicas))
	w.MemoryBytes = sum(w.MemoryBytes, requests.Memory().Value()*int64(replicas))
	return nil
}

// sum stops at the largest number, which a table shows as too large.
func sum(a, b int64) int64 { return a + min(b, math.MaxInt64-max(a, 0)) }

func cores(milli int64) string {
	if milli == math.MaxInt64 {
		return "too large"
	}
	return strconv.FormatFloat(float64(milli)/1000, 'f', -1, 64)
}

func memory(bytes int64) string {
	switch {
	case bytes == math.MaxInt64:
		return "too large"
	case bytes == 0:
		return "0"
	case bytes < 1<<30:
		return strconv.FormatFloat(math.Ceil(float64(bytes)/(1<<20)), 'f', -1, 64) + "Mi"
	}
	return strconv.FormatFloat(math.Round(float64(bytes)/(1<<30)*10)/10, 'f', -1, 64) + "Gi"
}
