package layout

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// controller-runtime's manager starts what does not say otherwise on the leader alone.
func TestWhatCanBeStartedSaysWhereItMustRun(t *testing.T) {
	startMethod := regexp.MustCompile(`(?m)^func \(\w+ (\*[A-Z]\w*)\) Start\(ctx context.Context\) error`)
	found := 0
	for _, dir := range list(t, "-f", "{{.Dir}}", "./arch/...", "./schedext/...", "./expander/...", "./nanny/...", "./consumer/...") {
		if strings.Contains(filepath.ToSlash(dir), "/simulator/internal/") {
			continue
		}
		files, err := filepath.Glob(filepath.Join(dir, "*.go"))
		require.NoError(t, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			for _, match := range startMethod.FindAllStringSubmatch(string(text), -1) {
				found++
				assert.True(t, strings.Contains(string(text), match[1]+") NeedLeaderElection() bool"), "%s in %s", match[1], file)
			}
		}
	}
	assert.Greater(t, found, 10)
}
