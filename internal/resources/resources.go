// Package resources compares and merges containers' requests and limits.
package resources

import (
	"maps"

	v1 "k8s.io/api/core/v1"
)

// Conflict reports whether an amount that is to be set has changed since it was read, if it was.
func Conflict(read, current, set *v1.ResourceRequirements) bool {
	changed := func(read, current, set v1.ResourceList) bool {
		for name := range set {
			if !read[name].Equal(current[name]) {
				return true
			}
		}
		return false
	}
	return read != nil && (changed(read.Requests, current.Requests, set.Requests) || changed(read.Limits, current.Limits, set.Limits))
}

// Merge copies the amounts in set into r.
func Merge(r, set *v1.ResourceRequirements) {
	for into, from := range map[*v1.ResourceList]v1.ResourceList{&r.Requests: set.Requests, &r.Limits: set.Limits} {
		if *into == nil && len(from) > 0 {
			*into = v1.ResourceList{}
		}
		maps.Copy(*into, from.DeepCopy())
	}
}
