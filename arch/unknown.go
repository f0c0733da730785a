package arch

import (
	"fmt"
	"strings"
)

// UnknownPolicy says what an image that cannot be resolved means for its pod.
// With the zero value it means nothing: the pod's other images still restrict it.
// A pointer to one is a command-line flag value.
type UnknownPolicy struct {
	// Deny keeps the pod off every node.
	Deny bool
	// Assume, if set, is taken as the image's only platform.
	Assume Platform
}

// Set reads "allow", "deny" or a platform.
func (u *UnknownPolicy) Set(s string) error {
	switch word := strings.ToLower(strings.TrimSpace(s)); word {
	case "allow":
		*u = UnknownPolicy{}
	case "deny":
		*u = UnknownPolicy{Deny: true}
	default:
		// A misspelt "deny" must not pass for an architecture, so a bare word has to be a known one.
		p, err := ParsePlatform(word)
		isUnknownWord := !strings.Contains(word, "/") && p.Check() != nil
		if err != nil || isUnknownWord {
			return fmt.Errorf("%q is not allow, deny or a platform such as linux/amd64", s)
		}
		*u = UnknownPolicy{Assume: p}
	}
	return nil
}

// String gives the form that Set reads.
func (u UnknownPolicy) String() string {
	switch {
	case u.Deny:
		return "deny"
	case u.Assume != Platform{}:
		return u.Assume.String()
	}
	return "allow"
}

// Type names the value in a flag's help.
func (UnknownPolicy) Type() string { return "allow|deny|PLATFORM" }
