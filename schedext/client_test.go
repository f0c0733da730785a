package schedext_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/schedext"
)

func TestClientReadsRepliesAsTheSchedulerDoes(t *testing.T) {
	nodes := []*v1.Node{archtest.Node("a", "amd64"), archtest.Node("b", "amd64")}
	for name, c := range map[string]struct {
		names  bool
		status int
		reply  string
		passed []bool
		err    string
	}{
		"lower-case keys in any order":       {true, 200, `{"nodenames":["b","a"]} trailing`, []bool{true, true}, ""},
		"names are ignored with whole nodes": {false, 200, `{"NodeNames":["a"]}`, []bool{false, false}, ""},
		"nodes stand in for missing names":   {true, 200, `{"Nodes":{"items":[{"metadata":{"name":"b"}}]}}`, []bool{false, true}, ""},
		"a node that was not offered":        {true, 200, `{"NodeNames":["z"]}`, nil, `node "z", which it was not offered`},
		"an error in a 200":                  {true, 200, `{"Error":"later"}`, nil, "later"},
		"another status loses its body":      {true, 500, `{"Error":"later"}`, nil, "status 500"},
		"nonsense":                           {true, 200, `<html>`, nil, "unreadable"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.reply)
			}))
			defer server.Close()
			client, err := schedext.NewClient(server.URL, schedext.ClientOptions{FilterVerb: "f", NodeCacheCapable: c.names})
			require.NoError(t, err)
			verdicts, err := client.Filter(t.Context(), archtest.Pod("p"), nodes)
			if c.err != "" {
				require.ErrorContains(t, err, c.err)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.passed, []bool{verdicts[0].Passed(), verdicts[1].Passed()})
		})
	}
}
