package move

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kubemoor/kubemoor/internal/cmd/table"
)

// WriteTable prints the obstacles, a row for each workload, and the totals.
func (s Status) WriteTable(w io.Writer) error {
	var out bytes.Buffer
	for _, obstacle := range s.Obstacles {
		fmt.Fprintln(&out, "Obstacle:", table.Clean(obstacle))
	}
	if len(s.Obstacles) > 0 {
		out.WriteString("\n")
	}
	rows := [][]string{{"NAMESPACE", "KIND", "NAME", "PODS", "STATE", "REASON"}}
	for _, r := range s.Workloads {
		var pods []string
		for _, place := range slices.Sorted(maps.Keys(r.Pods)) {
			pods = append(pods, fmt.Sprint(r.Pods[place], " ", place))
		}
		rows = append(rows, []string{r.Namespace, r.Kind, r.Name, strings.Join(pods, ", "), string(r.State), r.Reason})
	}
	_ = table.Write(&out, rows) // a buffer takes everything
	var counts []string
	for _, state := range States() {
		counts = append(counts, fmt.Sprint(s.Count(state), " ", state))
	}
	fmt.Fprintf(&out, "\nToward %s: %s.\n", s.To, strings.Join(counts, ", "))
	_, err := out.WriteTo(w)
	return err
}
