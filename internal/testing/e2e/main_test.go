// Package e2e tests the adapters and binaries against real programs. It is one
// package so that only one control plane runs at a time.
package e2e

import (
	"flag"
	"testing"

	"github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
)

// These take several more builds of everything, which is too long for each change.
var release = flag.Bool("release", false, "also build for every platform, try the limits of the binaries as they ship, and use full sizes")

func TestMain(m *testing.M) { testcluster.Main(m) }

// sized is the full size under -release, and otherwise the quick one.
func sized(quick, full int) int {
	if *release {
		return full
	}
	return quick
}
