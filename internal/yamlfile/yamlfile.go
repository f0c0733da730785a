// Package yamlfile converts YAML as kubectl does, within bounds, and finds the line of an error.
package yamlfile

import (
	"bytes"
	"errors"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

const (
	// maxValues bounds a document's tree, which takes some 300 bytes a value.
	maxValues = 1_000_000
	// maxExpandedBytes bounds what aliases can blow a document up to.
	maxExpandedBytes = 32 << 20
)

// Check refuses a document that would take far more memory than its size suggests.
func Check(text []byte) error {
	if bytes.Count(text, []byte("\n"))+bytes.Count(text, []byte(",")) > maxValues {
		return errors.New("the document has more than a million lines and commas")
	}
	var root yamlv3.Node
	if !alias.Match(text) || yamlv3.Unmarshal(text, &root) != nil {
		return nil // the real parser reports bad syntax
	}
	if expandedSize(&root, map[*yamlv3.Node]int{}) > maxExpandedBytes {
		return errors.New("the document's aliases expand to more than 32 MiB")
	}
	return nil
}

var alias = regexp.MustCompile(`\*\w`)

func expandedSize(n *yamlv3.Node, known map[*yamlv3.Node]int) int {
	if n.Alias != nil {
		if size, ok := known[n.Alias]; ok {
			return size
		}
		return maxExpandedBytes + 1 // an alias inside its own anchor
	}
	size := len(n.Value) + 8
	for _, child := range n.Content {
		size = min(size+expandedSize(child, known), maxExpandedBytes+1)
	}
	if n.Anchor != "" {
		known[n] = size
	}
	return size
}

// ToJSON converts one document.
func ToJSON(text []byte) ([]byte, error) {
	if err := Check(text); err != nil {
		return nil, err
	}
	return yaml.YAMLToJSON(text)
}

var located = regexp.MustCompile(`(?s)^.*?line (\d+): (.*)$`)

// Locate splits a parser's error into its line, or 1, and the rest.
func Locate(err error) (line int, message string) {
	m := located.FindStringSubmatch(err.Error())
	if m == nil {
		// The converter's own errors go on to print a value, which may be a Secret's.
		message, _, _ = strings.Cut(strings.TrimPrefix(err.Error(), "yaml: "), ", key: ")
		message, _, _ = strings.Cut(message, ": map[")
		return 1, message
	}
	line, _ = strconv.Atoi(m[1])
	return line, m[2]
}
