package admission

import (
	"errors"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/internal/record"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
)

// The reasons of the webhook's events.
const (
	reasonConflict = "NoMatchingPlatform"
	reasonUnknown  = "PlatformUnknown"
	reasonPolicy   = "PolicyNotApplied"
	reasonHeld     = "WaitingForRegistry"
)

// maxNamedImages is the most unresolved images that a warning names.
const maxNamedImages = 8

type warning = record.Warning

// warningFor says what the author should know of a decision, and is zero if all is well.
func warningFor(spec *v1.PodSpec, d arch.Decision) warning {
	if problem := conflict(spec, d); problem != "" {
		return warningUnder(d.Rule, reasonConflict, problem)
	}
	var unresolved []string
	for _, image := range d.Images {
		// An image with nothing to resolve, such as one that is never pulled, is no news to the author.
		if image.Err != nil && !errors.Is(image.Err, arch.ErrNoPlatform) {
			unresolved = append(unresolved, image.String())
		}
	}
	switch {
	case len(unresolved) > 0:
		return warningUnder(d.Rule, reasonUnknown, strings.Join(unresolved[:min(len(unresolved), maxNamedImages)], "; "))
	case d.Rule.Problem != "":
		return warningUnder(d.Rule, reasonPolicy, d.Rule.Problem)
	}
	return warning{}
}

// warningUnder names the rule first, unless the message does, since a long message is cut.
func warningUnder(rule arch.Rule, reason, message string) warning {
	if !strings.Contains(message, rule.Name) {
		message = "under " + rule.Name + ": " + message
	}
	return warning{Reason: reason, Message: oneLine(message)}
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
