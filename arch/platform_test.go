package arch_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/arch"
)

func TestParsePlatform(t *testing.T) {
	for text, want := range map[string]string{
		"linux/arm64": "linux/arm64", "arm64": "linux/arm64", "arm64/v8": "linux/arm64", "Linux/AArch64": "linux/arm64",
		"linux/arm64/v8": "linux/arm64", "windows/x86_64": "windows/amd64", "linux/arm/v7": "linux/arm", "freebsd/riscv64": "freebsd/riscv64",
	} {
		got, err := arch.ParsePlatform(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got.String())
	}
	for _, text := range []string{"", "linux", "linux/", "/arm64", "unknown/unknown", "a/b/c/d", "linux/arm 64", "arm64/linux"} {
		_, err := arch.ParsePlatform(text)
		assert.ErrorContains(t, err, "is not a platform", text)
	}
}

func TestNodePlatform(t *testing.T) {
	for want, labels := range map[string]map[string]string{
		"windows/amd64": {"kubernetes.io/os": "windows", "kubernetes.io/arch": "amd64", "beta.kubernetes.io/arch": "arm64"},
		"windows/arm64": {"beta.kubernetes.io/os": "windows", "beta.kubernetes.io/arch": "arm64"},
		"linux/s390x":   {"kubernetes.io/arch": "s390x"},
		"unknown":       {"kubernetes.io/os": "linux"},
	} {
		assert.Equal(t, want, arch.NodePlatform(labels).String())
	}
}

func TestUnknownPolicyFlag(t *testing.T) {
	var policy arch.UnknownPolicy
	for text, want := range map[string]string{"allow": "allow", "Deny": "deny", "amd64": "linux/amd64", "plan9/mips": "plan9/mips"} {
		require.NoError(t, policy.Set(text))
		assert.Equal(t, want, policy.String())
	}
	assert.ErrorContains(t, policy.Set("denny"), "not allow, deny or a platform")
}

func TestACredentialNeverPrints(t *testing.T) {
	req := arch.Request{Credentials: []arch.Credential{{Username: "u", Password: "s3cret", IdentityToken: "s3cret"}}}
	var out strings.Builder
	fmt.Fprintf(&out, "%v %+v %#v", req, req, req)
	require.NoError(t, json.NewEncoder(&out).Encode(req))
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "request", req, "credential", req.Credentials[0])
	assert.NotContains(t, out.String(), "s3cret")
}

func TestParsePlatformIgnoresSurroundingSpace(t *testing.T) {
	p, err := arch.ParsePlatform(" linux/arm64 ")
	require.NoError(t, err)
	assert.Equal(t, "linux/arm64", p.String())
}
