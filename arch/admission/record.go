package admission

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
)

const (
	recordVersion  = "kubemoor/v1"
	maxRecordBytes = 4 << 10
	// maxRecordImages is the most images in each of a record's two lists.
	maxRecordImages = 8
)

// The reasons of the webhook's events.
const (
	reasonConflict = "NoMatchingPlatform"
	reasonUnknown  = "PlatformUnknown"
	reasonHeld     = "WaitingForRegistry"
)

// record is the value of [DecisionAnnotation].
type record struct {
	APIVersion string `json:"apiVersion"`
	// For is the pod's namespace and name, which tells a copy from the original.
	For string `json:"for"`
	// Platforms is null if nothing restricts the pod, and empty if it can run nowhere.
	Platforms []string `json:"platforms"`
	// Images are those that restrict the pod, the narrowest first.
	Images  []recordedImage `json:"images,omitempty"`
	Unknown []string        `json:"unknown,omitempty"`
	Added   affinity.Added  `json:"added,omitzero"`
	// Warning becomes an event once the pod is stored.
	Warning warning `json:"warning,omitzero"`
	// Truncated says that a list was cut to keep the annotation small.
	Truncated bool `json:"truncated,omitempty"`
}

type recordedImage struct {
	Image     string   `json:"image"`
	Platforms []string `json:"platforms"`
}

type warning struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// identity is the same at admission, when a pod may have only a generateName, and after it.
func identity(pod *v1.Pod) string {
	return fmt.Sprintf("%.63s/%.253s", pod.Namespace, cmp.Or(pod.GenerateName, pod.Name))
}

func newRecord(pod *v1.Pod, d arch.Decision) record {
	r := record{APIVersion: recordVersion, For: identity(pod)}
	if d.Restricted {
		r.Platforms = names(d.Platforms)
	}
	for _, image := range d.Images {
		name := fmt.Sprintf("%.300s", image.Name)
		if image.Err != nil {
			r.Unknown = append(r.Unknown, name)
		} else if image.Restricts {
			r.Images = append(r.Images, recordedImage{Image: name, Platforms: names(image.Platforms)})
		}
	}
	slices.SortStableFunc(r.Images, func(a, b recordedImage) int { return len(a.Platforms) - len(b.Platforms) })
	r.Truncated = max(len(r.Images), len(r.Unknown)) > maxRecordImages
	r.Images = r.Images[:min(len(r.Images), maxRecordImages)]
	r.Unknown = r.Unknown[:min(len(r.Unknown), maxRecordImages)]
	return r
}

func names(platforms []arch.Platform) []string {
	all := make([]string, len(platforms))
	for i, p := range platforms {
		all[i] = p.String()
	}
	return all
}

// encode cuts lists, the least important first, until the record fits.
func (r record) encode() string {
	for {
		text, _ := json.Marshal(r) // it holds only strings and numbers
		if len(text) <= maxRecordBytes {
			return string(text)
		}
		r.Truncated = true
		switch {
		case len(r.Images)+len(r.Unknown) > 0:
			r.Images = r.Images[:len(r.Images)/2]
			r.Unknown = r.Unknown[:len(r.Unknown)/2]
		case len(r.Added.Required) > 0:
			r.Added.Required = nil // and so that stays on a reinvocation, which is the safe side
		case len(r.Platforms) > 1:
			r.Platforms = r.Platforms[:len(r.Platforms)/2]
		case r.Warning.Message != "":
			r.Warning.Message = strings.ToValidUTF8(r.Warning.Message[:len(r.Warning.Message)/2], "")
		default:
			r = record{APIVersion: recordVersion, Truncated: true}
		}
	}
}

// recordOf reads the pod's annotation, unless that was written for another pod.
func recordOf(pod *v1.Pod) (record, bool) {
	text := pod.Annotations[DecisionAnnotation]
	if text == "" || len(text) > maxRecordBytes {
		return record{}, false
	}
	var r record
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		return record{}, false
	}
	return r, r.APIVersion == recordVersion && r.For == identity(pod)
}

// warningFor says what the author should know of a decision, and is zero if all is well.
func warningFor(spec *v1.PodSpec, d arch.Decision) warning {
	if problem := conflict(spec, d); problem != "" {
		return warning{Reason: reasonConflict, Message: oneLine(problem)}
	}
	var unresolved []string
	for _, image := range d.Images {
		// An image with nothing to resolve, such as one that is never pulled, is no news to the author.
		if image.Err != nil && !errors.Is(image.Err, arch.ErrNoPlatform) {
			unresolved = append(unresolved, image.String())
		}
	}
	if len(unresolved) == 0 {
		return warning{}
	}
	return warning{Reason: reasonUnknown, Message: oneLine(strings.Join(unresolved[:min(len(unresolved), maxRecordImages)], "; "))}
}

// conflict says why the pod's images leave it no node, and is empty if they do not.
func conflict(spec *v1.PodSpec, d arch.Decision) string {
	switch {
	case !d.Restricted, slices.ContainsFunc(d.Platforms, func(p arch.Platform) bool { return affinity.Admits(spec, p) }):
		return ""
	case len(d.Platforms) == 0:
		return d.String()
	}
	return "the pod's node selector or affinity contradicts its images; it " + d.String()
}

// oneLine fits a message into an event, and into the header that carries a warning.
func oneLine(message string) string {
	const most = 1000
	message = strings.Join(strings.Fields(message), " ")
	if len(message) > most {
		return strings.ToValidUTF8(message[:most], "") + "..."
	}
	return message
}
