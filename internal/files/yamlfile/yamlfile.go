// Package yamlfile converts YAML as kubectl does, within bounds, and finds the line of an error.
package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

const (
	// maxValues bounds a document's tree, which takes some 300 bytes a value.
	maxValues = 1_000_000
	// maxExpandedBytes bounds what aliases can add to a document.
	maxExpandedBytes = 32 << 20
)

// Check refuses a file that would take far more memory than its size suggests.
func Check(text []byte) error {
	if count(text, "\n", ",") > maxValues {
		return errors.New("the document has more than a million lines and commas")
	}
	if count(text, "[", "{", "- ", "? ") > maxValues {
		return errors.New("the document has more than a million lists, items and mappings")
	}
	if bytes.IndexByte(text, '*') < 0 || bytes.IndexByte(text, '&') < 0 {
		return nil // no alias can be written without both
	}
	decoder := yamlv3.NewDecoder(bytes.NewReader(text))
	aliases := expansion{anchors: map[*yamlv3.Node]int{}}
	for {
		var document yamlv3.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err // what this parser cannot measure, another must not expand
		}
		aliases.measure(&document)
		if aliases.added > maxExpandedBytes {
			return errors.New("the document's aliases expand to more than 32 MiB")
		}
	}
}

func count(text []byte, marks ...string) int {
	total := 0
	for _, mark := range marks {
		total += bytes.Count(text, []byte(mark))
	}
	return total
}

// expansion adds up what aliases would add to a tree.
type expansion struct {
	anchors map[*yamlv3.Node]int
	added   int
}

// measure returns the size of a node with its aliases written out, up to just past the limit.
func (e *expansion) measure(n *yamlv3.Node) int {
	const tooLarge, perNode = maxExpandedBytes + 1, 32
	if n.Alias != nil {
		size, ok := e.anchors[n.Alias]
		if !ok {
			size = tooLarge // an alias inside its own anchor
		}
		e.added = min(e.added+size, tooLarge)
		return size
	}
	size := len(n.Value) + perNode
	for _, child := range n.Content {
		size = min(size+e.measure(child), tooLarge)
	}
	if n.Anchor != "" {
		e.anchors[n] = size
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
