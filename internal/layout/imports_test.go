// Package layout holds the module to its rules of dependence.
package layout

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	tc "github.com/kubemoor/kubemoor/internal/testcluster"
)

const module = "github.com/kubemoor/kubemoor/"

var roots = []string{"arch", "schedext", "expander", "nanny", "consumer"}

// light is what a root may import, beside the standard library.
var light = []string{
	"k8s.io/api/", "k8s.io/apimachinery/", "k8s.io/component-helpers/", "k8s.io/kube-scheduler/extender/",
	"golang.org/x/sync/", "github.com/hashicorp/golang-lru/", "gopkg.in/inf.v0", module + "internal/",
}

// heavy is what a root may not link, even by way of something light.
var heavy = []string{"client-go", "grpc", "containerregistry", "prometheus", "testify", "uber.org", "cel-go", "pflag"}

func list(t *testing.T, args ...string) []string {
	return strings.Fields(tc.Output(t, "", "go", append([]string{"list", "-C", tc.Root()}, args...)...))
}

func TestRootsStayLight(t *testing.T) {
	for _, root := range roots {
		for _, path := range list(t, "-f", `{{join .Imports " "}}`, "./"+root) {
			first, _, _ := strings.Cut(path, "/")
			allowed := !strings.Contains(first, ".") || slices.ContainsFunc(light, func(p string) bool { return strings.HasPrefix(path, p) })
			assert.True(t, allowed, "%s imports %s", root, path)
		}
		for _, path := range list(t, "-deps", "./"+root) {
			assert.False(t, slices.ContainsFunc(heavy, func(h string) bool { return strings.Contains(path, h) }), "%s links %s", root, path)
			assert.NotEqual(t, "testing", path, root)
			other := strings.TrimPrefix(path, module)
			assert.False(t, other != root && slices.Contains(roots, other), "%s links the root %s", root, other)
		}
	}
}
