package agent

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const ownPrefix = "kubemoor_consumer_"

var notInAGaugeName = regexp.MustCompile(`[^A-Za-z0-9_:]`)

// gaugeName is what Prometheus can read of a metric's name, which is not empty.
func gaugeName(metric string) string {
	name := notInAGaugeName.ReplaceAllString(metric, "_")
	switch {
	case name[0] >= '0' && name[0] <= '9':
		return "_" + name
	case strings.HasPrefix(name, ownPrefix):
		return "bumped_" + name
	}
	return name
}

// bumps holds the requests that change a metric. They take no process, so there may be many.
type bumps struct {
	byID   map[string]*request
	serial uint64
	// running counts the bumps of each gauge that has any.
	running map[string]int
	// idle has the gauges whose bumps have all ended, oldest first. They read 0 and
	// do not vanish, as long as there are at most maxGauges in all.
	idle      []string
	maxGauges int
}

func newBumps(maxGauges int) bumps {
	return bumps{byID: map[string]*request{}, running: map[string]int{}, maxGauges: maxGauges}
}

// put makes r, which is new or one of the bumps, equal to next.
func (b *bumps) put(r *request, next request) {
	if b.byID[next.id] == r {
		b.remove(r)
	} else {
		b.serial++
		next.serial = b.serial
	}
	*r = next
	b.byID[r.id] = r
	name := gaugeName(r.metric)
	b.running[name]++
	b.idle = slices.DeleteFunc(b.idle, func(idle string) bool { return idle == name })
	b.forgetOldGauges()
}

func (b *bumps) remove(r *request) {
	delete(b.byID, r.id)
	name := gaugeName(r.metric)
	b.running[name]--
	if b.running[name] == 0 {
		delete(b.running, name)
		b.idle = append(b.idle, name)
		b.forgetOldGauges()
	}
}

func (b *bumps) forgetOldGauges() {
	room := max(0, b.maxGauges-len(b.running))
	b.idle = b.idle[max(0, len(b.idle)-room):]
}

// inOrder lists the bumps, oldest first.
func (b *bumps) inOrder() []*request {
	return slices.SortedFunc(maps.Values(b.byID), func(x, y *request) int { return cmp.Compare(x.serial, y.serial) })
}

// sums gives each gauge's value. It adds them anew, so that no rounding error outlives its bump.
func (b *bumps) sums() map[string]float64 {
	byMetric := map[string]float64{}
	for _, r := range b.inOrder() {
		byMetric[r.metric] += r.delta
	}
	sums := map[string]float64{}
	for _, name := range b.idle {
		sums[name] = 0
	}
	for metric, sum := range byMetric {
		sums[gaugeName(metric)] += sum
	}
	return sums
}
