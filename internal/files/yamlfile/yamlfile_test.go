package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/internal/files/yamlfile"
)

func TestAliasesAreBoundedWhateverTheirName(t *testing.T) {
	for _, name := range []string{"a", "-", "--", "_", "0", "-a"} {
		bomb := fmt.Sprintf("text: &%s %s\ncopies: [%s]\n", name, strings.Repeat("x", 100<<10), strings.Repeat("*"+name+",", 20_000))
		_, err := yamlfile.ToJSON([]byte(bomb))
		assert.ErrorContains(t, err, "aliases expand", name)
		_, err = yamlfile.Parse("f", []byte("---\n---\n"+bomb))
		assert.ErrorContains(t, err, "aliases expand", "%s in a later document", name)
	}
}

func TestCheck(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"an alias inside its own anchor": {"a: &- [*-]", "aliases expand"},
		"many small aliases":             {"a: &- [" + strings.Repeat("x,", 2000) + "]\nb: [" + strings.Repeat("*-,", 2000) + "]", "aliases expand"},
		"bad syntax beside an alias":     {"a: &a x\nb: *a\nc: [", "line 3"},
		"lists nested on few lines":      {strings.Repeat(strings.Repeat("- ", 5000)+"x\n", 300), "more than a million lists"},
		"too many lines":                 {strings.Repeat("\n", 1_000_001), "more than a million lines"},
	} {
		assert.ErrorContains(t, yamlfile.Check([]byte(c.text)), c.want, name)
	}
}

func TestOrdinaryAliasesAreExpanded(t *testing.T) {
	data, err := yamlfile.ToJSON([]byte("a: &- {x: '*', z: a && b}\nb: *-\n"))
	require.NoError(t, err)
	assert.JSONEq(t, `{"a":{"x":"*","z":"a && b"},"b":{"x":"*","z":"a && b"}}`, string(data))
}

func TestParseNamesWhatWasPastedFromAPage(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\nkind: Policy\n```\n":                      "f:1: this is a Markdown fence",
		"kind: Policy\nrules:\n\t- mode: protect\n":         "f:3: a tab indents this line",
		"apiVersion:\u00a0kubemoor/v1\nkind: Policy\n":      "f:1: this line has a non-breaking space",
		"kind: Policy\n---\nkind: Other\nrules: [a\nb: c\n": "did not find expected",
	} {
		_, err := yamlfile.Parse("f", []byte(text))
		assert.ErrorContains(t, err, want)
	}
}
