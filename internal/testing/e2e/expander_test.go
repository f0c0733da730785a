package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/internal/serving/certs"
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
	"github.com/kubemoor/kubemoor/internal/testing/samples"
)

const archAndPrice = "apiVersion: kubemoor/v1\nkind: ExpanderPolicy\nsteps:\n- arch: {prefer: [arm64]}\n- cheapest: {source: prices.csv}\n"

// grpcurlRequest offers the groups amd-1, amd-2 and arm, in JSON, under the field names of one wire format.
func grpcurlRequest(t *testing.T, podField, nodeField, image string, podCount int) string {
	pods := make([][]byte, podCount)
	nodes := map[string][]byte{}
	var options []map[string]any
	for i := range pods {
		pods[i], _ = samples.Pod(fmt.Sprint("pod-", i), image).Marshal()
	}
	for _, id := range []string{"amd-1", "amd-2", "arm"} {
		nodes[id], _ = archtest.Node(id, "linux/"+id[:3]+"64").Marshal()
		options = append(options, map[string]any{"nodeGroupId": id, "nodeCount": 2, podField: pods})
	}
	request, err := json.Marshal(map[string]any{"options": options, nodeField: nodes})
	require.NoError(t, err)
	return string(request)
}

func TestExpanderWithGrpcurl(t *testing.T) {
	grpcurl := tc.Program(t, "grpcurl")
	registry := tc.StartRegistry(t, "", "")
	files := tc.NewTLS(t)
	amd := tc.Push(t, registry, "amd:1", "linux/amd64")
	multi := tc.Push(t, registry, "multi:1", "linux/amd64", "linux/arm64")
	config := tc.WriteFile(t, "policy.yaml", archAndPrice)
	address := tc.FreeAddress(t)
	health := tc.FreeAddress(t)
	records := t.TempDir()
	setPrices := func(rows string) {
		require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(config), "prices.csv"), []byte("node_group,price\n"+rows), 0o600))
	}
	setPrices("amd-1,1\namd-2,2\narm,3")
	binary := tc.Binary(t, "expander")
	flags := []string{"--config=" + config, "--insecure-registry=" + registry.Host}
	refused := tc.Exec(t, "", binary, flags...)
	assert.Equal(t, 2, refused.Status)
	assert.Contains(t, refused.Stderr, "--plaintext")

	server := tc.Run(t, binary, append(append(files.Flags(), flags...), "--listen="+address, "--http-listen="+health, "--record-dir="+records)...)
	server.WaitForURL(t, "http://"+health+"/readyz")
	call := func(stdin string, args ...string) string {
		return tc.Output(t, stdin, grpcurl, append([]string{"-cacert", files.CAFile}, args...)...)
	}
	ask := func(request string) string {
		reply := call(request, "-d", "@", address, "grpcplugin.Expander/BestOptions")
		assert.Less(t, len(reply), 300, "pods are not echoed")
		return strings.Join(regexp.MustCompile(`amd-\d|arm`).FindAllString(reply, -1), " ")
	}

	assert.Contains(t, call("", address, "grpc.health.v1.Health/Check"), "SERVING")
	for _, symbol := range []string{"Expander", "BestOptionsRequest", "BestOptionsResponse", "Option"} {
		fromFile := call("", "-import-path", filepath.Join(tc.Root(), "expander/grpcserver"), "-proto", "expander.proto", "describe", "grpcplugin."+symbol)
		assert.Equal(t, regexp.MustCompile(`(?m) *//.*\n|^\n`).ReplaceAllString(regexp.MustCompile(`; //.*`).ReplaceAllString(fromFile, ";"), ""),
			call("", address, "describe", "grpcplugin."+symbol), "reflection agrees with expander.proto")
	}
	for podField, nodeField := range map[string]string{"pod": "nodeMap", "podBytes": "nodeBytesMap"} {
		assert.Equal(t, "arm", ask(grpcurlRequest(t, podField, nodeField, multi, 3)))
		assert.Equal(t, "amd-1", ask(grpcurlRequest(t, podField, nodeField, amd, 3)))
	}
	small := grpcurlRequest(t, "podBytes", "nodeBytesMap", amd, 3)

	setPrices("amd-1,2\namd-2,1")
	server.WaitForLog(t, "read new prices")
	assert.Equal(t, "amd-2", ask(small))

	require.NoError(t, os.WriteFile(config, []byte(archAndPrice+"- keep: (\n"), 0o600))
	server.WaitForLog(t, "policy.yaml:6")
	assert.Equal(t, "amd-2", ask(small))
	page, err := tc.Get(t.Context(), http.DefaultClient, "http://"+health+"/metrics")
	require.NoError(t, err)
	assert.Contains(t, page, "kubemoor_expander_policy_reload_failing 1")
	assert.Contains(t, page, "kubemoor_expander_chosen_hourly_cost_total 20\n", "2 nodes each, at 3, 1, 3, 1, 1 and 1")
	assert.Contains(t, page, "kubemoor_expander_dearest_hourly_cost_total 32\n", "at 3 four times, and at 2 twice")
	assert.Equal(t, 2, tc.Exec(t, "", binary, "check", config).Status)
	small50 := tc.WriteFile(t, "policy.yaml", "apiVersion: kubemoor/v1\nkind: ExpanderPolicy\nsteps: [keep: nodeCount <= 50]")
	assert.Contains(t, tc.Exec(t, "", binary, "check", small50).Stderr, "does not cap")
	require.NoError(t, os.WriteFile(config, []byte(archAndPrice), 0o600))

	recorded, _ := filepath.Glob(filepath.Join(records, "request-*"))
	explained := tc.Output(t, "", binary, append([]string{"explain", recorded[3]}, flags...)...)
	assert.Regexp(t, `(?s)amd-1 +2 +3 +4.00\n.*dropped arm: none of its pods can run there.*amd:1.*dropped amd-1: it costs 100.0% more.*best: amd-2`, explained)

	// A certificate from another authority proves that the new one is served.
	files.Authority, err = certs.NewAuthority("next", tc.Timeout*10)
	require.NoError(t, err)
	files.Rotate(t)
	files.CAFile = tc.WriteFile(t, "ca.crt", files.Authority.Cert)
	large := grpcurlRequest(t, "pod", "nodeMap", amd, 15_000)
	require.Greater(t, len(large)*3/4, 50<<20)
	assert.Equal(t, "amd-2", ask(large))
	assert.Zero(t, server.Stop())
}
