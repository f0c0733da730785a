package arch

import (
	"strings"
	"time"
)

// silences holds, for each registry with look-ups running, how long it has gone
// without answering any.
type silences map[string]silence

type silence struct {
	since   time.Time
	running int
}

func (s silences) begin(image string) (since time.Time) {
	host := registryOf(image)
	current := s[host]
	if current.running++; current.running == 1 {
		current.since = time.Now()
	}
	s[host] = current
	return current.since
}

func (s silences) end(image string, answered bool) {
	host := registryOf(image)
	current := s[host]
	if answered {
		current.since = time.Now()
	}
	if current.running--; current.running == 0 {
		delete(s, host)
	} else {
		s[host] = current
	}
}

// registryOf is empty for a name without a host.
func registryOf(image string) string {
	if host, _, ok := strings.Cut(image, "/"); ok && strings.ContainsAny(host, ".:") {
		return host
	}
	return ""
}
