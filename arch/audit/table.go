package audit

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/internal/cmd/table"
)

// WriteTable prints the workloads, then the blocking images by the CPU that each
// would free, then the images that could not be resolved.
func (r Report) WriteTable(w io.Writer) error {
	if len(r.Workloads) == 0 {
		_, err := io.WriteString(w, "The input has no workloads.\n")
		return err
	}
	var out bytes.Buffer
	section := func(title string, rows [][]string) {
		if len(rows) > 1 {
			out.WriteString(title)
			_ = table.Write(&out, rows) // a buffer takes everything
		}
	}
	rows := [][]string{{"KIND", "NAMESPACE", "NAME", "CPU", "PLATFORMS", strings.ToUpper(list(r.Targets)), "BLOCKED BY"}}
	for _, result := range r.Workloads {
		rows = append(rows, result.row())
	}
	if slices.ContainsFunc(r.Workloads, func(w Result) bool { return w.Placement.String() != "" }) {
		rows[0] = append(rows[0], "POLICY")
		for i, result := range r.Workloads {
			rows[i+1] = append(rows[i+1], result.Placement.String())
		}
	}
	section("", rows)

	rows = [][]string{{"IMAGE", "FREES CPU", "BLOCKS CPU", "WORKLOADS", "PLATFORMS"}}
	for _, b := range r.Blockers {
		rows = append(rows, []string{b.Image, cores(b.FreesMilliCPU), cores(b.BlocksMilliCPU), strconv.Itoa(b.Workloads), list(b.Platforms)})
	}
	section("\nBlocking images, by the requested CPU that each alone would free to move:\n", rows)

	rows = [][]string{{"IMAGE", "ERROR"}}
	for _, image := range r.Unresolved() {
		rows = append(rows, []string{image.Image, image.Error})
	}
	section("\nImages that could not be resolved:\n", rows)

	fmt.Fprintf(&out, "\n%d of %d workloads can run on %s; %d blocked, %d unknown.\n",
		r.Count(Ready), len(r.Workloads), list(r.Targets), r.Count(Blocked), r.Count(Unknown))
	_, err := out.WriteTo(w)
	return err
}

func (r Result) row() []string {
	kind, verdict := r.Kind, map[Status]string{Ready: "yes", Blocked: "no", Unknown: "unknown"}[r.Status]
	if r.Inferred {
		kind += " (inferred)"
	}
	var blockers []string
	for _, image := range r.blocking() {
		blockers = append(blockers, image.Image)
	}
	if r.Pinned {
		blockers = append(blockers, "(its own node selector)")
	}
	if len(r.Placement.Forbids) > 0 {
		blockers = append(blockers, "(the policy)")
	}
	return []string{kind, r.Namespace, r.Name, cores(r.MilliCPU), brief(r.Platforms), verdict, strings.Join(blockers, ", ")}
}

func list(platforms []arch.Platform) string {
	names := make([]string, len(platforms))
	for i, p := range platforms {
		names[i] = p.String()
	}
	return strings.Join(names, ",")
}

// brief keeps a row readable: official images have eight platforms.
func brief(platforms []arch.Platform) string {
	const most = 4
	if len(platforms) > most {
		return fmt.Sprintf("%d platforms", len(platforms))
	}
	return list(platforms)
}

func cores(milli int64) string { return strconv.FormatFloat(float64(milli)/1000, 'f', -1, 64) }
