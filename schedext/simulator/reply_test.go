package simulator

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

// FuzzReply checks that whatever the scheduler's types can write is recorded as it was written.
func FuzzReply(f *testing.F) {
	f.Add([]byte(`{"Nodes":{"items":[{"metadata":{"name":"a"}}]},"FailedNodes":{"b":"no"},"FailedAndUnresolvableNodes":{"b":"never"},"Error":"x"}`))
	f.Add([]byte(`{"nodenames":["b","a",null],"Nodes":null}`))
	f.Add([]byte(`[{"Host":"a","Score":-3},null]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		a := &wireNode{name: "a", quoted: []byte(`"a"`)}
		record := func(verb Verb, reply []byte) map[string]string {
			call := Call{Extender: "e", Verb: verb}
			_, _ = replyReader{known: map[string]*wireNode{"a": a}}.read(&call, reply, []*wireNode{a}, true)
			return Result{Calls: []Call{call}}.render()
		}
		for _, verb := range []Verb{Filter, Prioritize, Preempt, Bind} {
			for _, annotation := range record(verb, data) {
				require.True(t, json.Valid([]byte(annotation)))
			}
		}
		if len(data) > maxText/6 || bytes.Contains(bytes.ToLower(data), []byte("items")) {
			return
		}
		var scores extenderv1.HostPriorityList
		if json.Unmarshal(data, &scores) == nil {
			require.Equal(t, `{"e":`+string(encode(scores))+"}", record(Prioritize, encode(scores))[PrioritizeAnnotation])
		}
		var filter extenderv1.ExtenderFilterResult
		if json.Unmarshal(data, &filter) == nil && filter.Nodes == nil {
			require.Equal(t, `{"e":`+string(encode(filter))+"}", record(Filter, encode(filter))[FilterAnnotation])
		}
	})
}
