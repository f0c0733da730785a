package yamlfile

import (
	"bytes"

	"go.yaml.in/yaml/v3"
)

// FromJSON writes JSON as block YAML, and keeps the order of its keys.
func FromJSON(data []byte) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	plain(&document)
	err := encoder.Encode(&document)
	return out.Bytes(), err
}

// plain keeps the quotes of short words, since kubectl's YAML takes y, no and off for booleans.
func plain(n *yaml.Node) {
	if n.Kind != yaml.ScalarNode || len(n.Value) > 3 {
		n.Style = 0
	}
	for _, child := range n.Content {
		plain(child)
	}
}
