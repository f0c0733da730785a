// Package e2e tests the adapters and binaries against real programs. It is one
// package so that only one control plane runs at a time.
package e2e

import (
	"testing"

	"github.com/kubemoor/kubemoor/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }
