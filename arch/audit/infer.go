package audit

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch/internal/imageref"
	"github.com/kubemoor/kubemoor/internal/files/jsonscan"
	"github.com/kubemoor/kubemoor/internal/files/manifest"
)

const maxInferDepth = 64

// fields is a mapping of a custom resource, whose schema is not known.
type fields = map[string]any

// infer gathers every pod template and image field of a custom resource into w.
func infer(o manifest.Object, w *Workload) error {
	var object fields
	if err := manifest.Decode(o, &object); err != nil {
		return err
	}
	delete(object, "metadata")
	delete(object, "status")
	w.Inferred = true
	if !search(object, 1, 0, w) {
		return o.Errorf("%s %q is nested more than %d deep", o.Kind, o.Name(), maxInferDepth)
	}
	return nil
}

// search takes replicas from the nearest mapping above that states them.
func search(value any, replicas int64, depth int, w *Workload) (ok bool) {
	var children []any
	switch v := value.(type) {
	case []any:
		children = v
	case fields:
		if n, ok := v["replicas"].(float64); ok && n >= 0 {
			replicas = int64(min(n, 1<<30))
		}
		take(v, replicas, w)
		for _, key := range slices.Sorted(maps.Keys(v)) {
			children = append(children, v[key])
		}
	}
	for _, child := range children {
		if depth == maxInferDepth || !search(child, replicas, depth+1, w) {
			return false
		}
	}
	return true
}

// take adds the mapping's own images, and removes the fields that need no further search.
func take(m fields, replicas int64, w *Workload) {
	var spec v1.PodSpec
	whole := false
	if image := imageOf(m["image"]); image != "" {
		c := v1.Container{Image: image}
		reshape(m["resources"], &c.Resources)
		reshape(m["imagePullPolicy"], &c.ImagePullPolicy)
		spec.Containers = []v1.Container{c}
	} else if _, isList := m["containers"].([]any); isList {
		// A template often leaves images to the operator's defaults.
		noImage := func(c v1.Container) bool { return imageOf(c.Image) == "" }
		whole = reshape(m, &spec)
		if !whole {
			spec = v1.PodSpec{}
		}
		spec.Containers, spec.InitContainers = slices.DeleteFunc(spec.Containers, noImage), slices.DeleteFunc(spec.InitContainers, noImage)
	}
	var secrets []v1.LocalObjectReference
	reshape(m["imagePullSecrets"], &secrets)
	w.Spec.ImagePullSecrets = append(w.Spec.ImagePullSecrets, secrets...)
	if len(spec.Containers)+len(spec.InitContainers) > 0 {
		w.MilliCPU += milliCPU(&spec, replicas)
		w.Spec.Containers = append(append(w.Spec.Containers, spec.InitContainers...), spec.Containers...)
		w.Spec.Volumes = append(w.Spec.Volumes, spec.Volumes...)
	}
	// Beside its pod fields, such a mapping may have an operator's own, with more images.
	if whole {
		delete(m, "containers")
		delete(m, "initContainers")
		delete(m, "volumes") // an image volume is not a container
	}
}

// reshape decodes a value into a type, and reports whether it fits.
func reshape[T any](value any, into *T) bool {
	if value == nil {
		return false
	}
	data, err := json.Marshal(value)
	return err == nil && jsonscan.Decode(data, len(data), into) == nil
}

// imageOf reads a reference, or the {registry, repository, tag} of a chart's values.
// Without a tag that stands for a version which only the chart knows.
func imageOf(value any) string {
	image, _ := value.(string)
	if m, ok := value.(fields); ok {
		text := func(key string) string {
			if m[key] == nil {
				return ""
			}
			return fmt.Sprint(m[key])
		}
		name := strings.TrimPrefix(text("registry")+"/"+text("repository"), "/")
		if text("digest") != "" {
			image = name + "@" + text("digest")
		} else if text("tag") != "" {
			image = name + ":" + text("tag")
		}
	}
	if _, err := imageref.Parse(image); err != nil {
		return ""
	}
	return image
}
