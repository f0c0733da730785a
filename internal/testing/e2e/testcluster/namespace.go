package testcluster

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const insideVariable = "KUBEMOOR_TEST_NAMESPACE"

// PodIP is the nth address of the range that is local inside [InNetworkNamespace].
func PodIP(n int) string { return fmt.Sprintf("10.77.%d.%d", 1+n/250, 1+n%250) }

// InNetworkNamespace runs a top-level test again in a network namespace of its own,
// which has no way out. The API server's proxy refuses pods on loopback addresses.
// It returns true in that run, and false, with the result recorded, in this one.
func InNetworkNamespace(t *testing.T) bool {
	t.Helper()
	ip := Program(t, "ip")
	if os.Getenv(insideVariable) != "" {
		Output(t, "", ip, "link", "set", "lo", "up")
		Output(t, "", ip, "address", "add", "10.77.0.1/16", "dev", "lo")
		return true
	}
	Program(t, "kube-apiserver")
	unshare := Program(t, "unshare")
	args := []string{"--net"}
	if os.Geteuid() != 0 {
		args = append(args, "--map-root-user")
	}
	if result := Exec(t, "", unshare, append(args, "true")...); result.Status != 0 {
		Unavailable(t, "cannot make a network namespace: "+result.Stderr)
	}
	self, err := os.Executable()
	require.NoError(t, err)
	pattern := "^" + t.Name() + "$"
	if _, subtests, ok := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); ok {
		pattern += "/" + subtests
	}
	args = append(args, "env", insideVariable+"="+binaries.dir, self, "-test.v", "-test.run="+pattern)
	if release := flag.Lookup("release"); release != nil {
		args = append(args, "-release="+release.Value.String())
	}
	result := Exec(t, "", unshare, args...)
	t.Log(result.Stdout, result.Stderr)
	require.Zero(t, result.Status)
	require.Contains(t, result.Stdout, "--- PASS: "+t.Name()+" ")
	return false
}
