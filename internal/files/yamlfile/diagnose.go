package yamlfile

import (
	"bytes"
	"regexp"
	"slices"
	"sort"
	"strings"

	"sigs.k8s.io/yaml"
)

// maxDiagnosedBytes bounds the documents that are parsed again to find a fault.
const maxDiagnosedBytes = 1 << 20

var (
	fence            = regexp.MustCompile("^\\s*(```|~~~)")
	tabIndent        = regexp.MustCompile(`^[ -]*\t`)
	nonBreakingSpace = regexp.MustCompile(`^[ -]*\x{a0}|[:-]\x{a0}`)
)

// Diagnose is [Locate] for a document that did not parse. The parser often gives the line on
// which a block began, so this finds the first line with which the document fails in that way.
func Diagnose(text []byte, err error) (line int, message string) {
	line, message = Locate(err)
	if len(text) > maxDiagnosedBytes || Check(text) != nil {
		return line, message
	}
	lines := slices.Collect(bytes.Lines(text))
	failsAlike := func(last int) bool {
		_, err := yaml.YAMLToJSON(bytes.Join(lines[:last+1], nil))
		if err == nil {
			return false
		}
		_, other := Locate(err)
		return other == message
	}
	at := sort.Search(len(lines), failsAlike)
	if at == len(lines) {
		return line, message
	}
	// What was pasted from a page often breaks the line after it.
	for i := at; i >= max(at-1, 0); i-- {
		if cause := pasted(lines[i]); cause != "" {
			return i + 1, cause
		}
	}
	if strings.Contains(message, "tab character") {
		message = "a tab indents this line; YAML needs spaces"
	}
	return at + 1, message
}

func pasted(line []byte) string {
	switch {
	case fence.Match(line):
		return "this is a Markdown fence; remove the lines of ```"
	case tabIndent.Match(line):
		return "a tab indents this line; YAML needs spaces"
	case nonBreakingSpace.Match(line):
		return NonBreakingSpace
	}
	return ""
}

// NonBreakingSpace is the message for a line that has one where YAML needs a space.
const NonBreakingSpace = "this line has a non-breaking space (U+00A0); YAML needs plain spaces"

// brokenKey is a key that took in a non-breaking space, which was meant to indent it or to follow its colon.
var brokenKey = regexp.MustCompile(`[{,]"(-?\x{a0}[^"]*|[^"]*:\x{a0}[^"]*)":`)

// MisreadLine gives the line of a non-breaking space that did not make the document fail
// but changed its shape, or 0. converted is what [ToJSON] made of the text.
func MisreadLine(text, converted []byte) int {
	if !bytes.Contains(converted, []byte("\u00a0")) || !brokenKey.Match(converted) {
		return 0
	}
	return slices.IndexFunc(slices.Collect(bytes.Lines(text)), nonBreakingSpace.Match) + 1
}
