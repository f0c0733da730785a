// Package start is the part of a container that decides which program it starts.
package start

import (
	"fmt"
	"path"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// Start is what a container overrides of its image.
type Start struct {
	Command, Args []string
	WorkingDir    string
	// Path is the container's PATH, if SetsPath. It is [Unknown] if it comes from a ConfigMap or Secret.
	Path     string
	SetsPath bool
	// Mounts hide what the image has in their place.
	Mounts []string
}

// Unknown is a value that only the kubelet can fill in, in the form of one of its variables.
const Unknown = "$(valueFrom)"

// Of copies what matters of the container, which may be nil.
func Of(c *v1.Container) Start {
	if c == nil {
		return Start{}
	}
	s := Start{Command: slices.Clone(c.Command), Args: slices.Clone(c.Args), WorkingDir: c.WorkingDir}
	for _, variable := range c.Env {
		if variable.Name != "PATH" {
			continue
		}
		s.SetsPath = true
		s.Path = variable.Value
		if variable.ValueFrom != nil {
			s.Path = Unknown
		}
	}
	for _, mount := range c.VolumeMounts {
		s.Mounts = append(s.Mounts, path.Join("/", mount.MountPath))
	}
	return s
}

// Key is equal for equal starts.
func (s Start) Key() string {
	return fmt.Sprintf("%q%q%q%q%t%q", s.Command, s.Args, s.WorkingDir, s.Path, s.SetsPath, s.Mounts)
}
