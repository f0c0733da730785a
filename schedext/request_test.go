package schedext

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/kubemoor/kubemoor/internal/files/jsonscan"
)

// repeatsAKey finds what no encoder writes, and what encoding/json merges in ways of its own.
func repeatsAKey(s *jsonscan.Scanner) (repeats bool) {
	switch s.Peek() {
	case '{':
		var keys []string
		s.Object(func(key []byte) {
			for _, earlier := range keys {
				repeats = repeats || jsonscan.Is(key, earlier)
			}
			keys = append(keys, string(key))
			repeats = repeatsAKey(s) || repeats
		})
	case '[':
		s.Array(func() { repeats = repeatsAKey(s) || repeats })
	default:
		s.Skip()
	}
	return repeats
}

func FuzzScanRequestAgreesWithEncodingJSON(f *testing.F) {
	f.Add([]byte(`{"Pod":{"metadata":{"name":"p"}},"Nodes":{"items":[{"metadata":{"name":"a","labels":{"k":"v","n":null}},"status":{}},null,{}]}}`))
	f.Add([]byte(`{"pod":{},"nodenames":["a",null,"\u00e9"],"nodes":null}`))
	f.Add([]byte(`{ "POD" : {} , "Node\u017f" : { "Items" : [ { "Metadata" : { "N\u0061me" : "a\"b" } } ] } }`))
	f.Add([]byte(`{"Pod":{},"Nodes":{"items":[{"status":{"x":tru}}]}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		got, err := scanRequest(body, NamesAndLabels)
		if !json.Valid(body) {
			require.Error(t, err)
			return
		}
		var want extenderv1.ExtenderArgs
		if json.Unmarshal(body, &want) != nil || want.Pod == nil || repeatsAKey(jsonscan.New(body)) {
			return
		}
		require.NoError(t, err)
		require.Equal(t, want.Pod, got.pod)
		if !got.whole {
			require.True(t, want.Nodes == nil || len(want.Nodes.Items) == 0)
			if want.NodeNames != nil {
				require.Equal(t, *want.NodeNames, got.names)
			}
			return
		}
		require.Len(t, got.nodes, len(want.Nodes.Items))
		for i, node := range got.nodes {
			require.Equal(t, want.Nodes.Items[i].Name, node.Name)
			require.Equal(t, want.Nodes.Items[i].Labels, node.Labels)
			require.True(t, json.Valid(got.raw[i]))
		}
	})
}
