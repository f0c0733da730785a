package yamlfile

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// LineOf gives the line of the value at a path of keys and "[0]" indexes, or of as much of the
// path as there is. A document that is a list of one item stands for that item.
func LineOf(text []byte, path []string) int {
	var document yamlv3.Node
	if len(text) > maxDiagnosedBytes || yamlv3.Unmarshal(text, &document) != nil || len(document.Content) == 0 {
		return 1
	}
	at := document.Content[0]
	if at.Kind == yamlv3.SequenceNode && len(at.Content) == 1 {
		at = at.Content[0]
	}
	line := at.Line
	for _, step := range path {
		var next *yamlv3.Node
		for i, child := range at.Content {
			switch {
			case at.Kind == yamlv3.SequenceNode && step == "["+strconv.Itoa(i)+"]":
				next = child
				line = child.Line
			case at.Kind == yamlv3.MappingNode && i%2 == 0 && strings.EqualFold(child.Value, step):
				next = at.Content[i+1]
				line = child.Line
			}
		}
		if next == nil {
			break
		}
		at = next
	}
	return line
}

var repeatedKey = regexp.MustCompile(`key (".*?") already set`)

// ToJSONNotingRepeats is [ToJSON] that also gives, in quotes, a key that a mapping has twice.
func ToJSONNotingRepeats(text []byte) (data []byte, repeated string, err error) {
	if err := Check(text); err != nil {
		return nil, "", err
	}
	data, err = yaml.YAMLToJSONStrict(text)
	if err == nil {
		return data, "", nil
	}
	// A key may rightly override one that was merged in.
	if found := repeatedKey.FindStringSubmatch(err.Error()); found != nil && !bytes.Contains(text, []byte("<<:")) {
		repeated = found[1]
	}
	data, err = yaml.YAMLToJSON(text)
	return data, repeated, err
}
