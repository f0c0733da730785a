// Package scanners compares our JSON scanner with two libraries, on the whole filter.
package scanners

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"testing"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	v1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/kubemoor/kubemoor/internal/files/jsonscan"
	"github.com/kubemoor/kubemoor/internal/testing/bench"
	"github.com/kubemoor/kubemoor/internal/testing/samples"
)

// node is what a filter needs of one: its name and labels, and its bytes for the reply.
type node struct {
	name   string
	labels map[string]string
	raw    []byte
}

// scan checks that the request is JSON, and finds the pod and the nodes in it.
type scan func(body []byte) (pod []byte, nodes []node, err error)

func withJSONScan(body []byte) (pod []byte, nodes []node, err error) {
	s := jsonscan.New(body)
	readNode := func() {
		n := node{labels: map[string]string{}}
		metadata := func(key []byte) {
			switch string(key) {
			case "name":
				n.name = string(s.Text())
			case "labels":
				s.Object(func(key []byte) { n.labels[string(key)] = string(s.Text()) })
			default:
				s.Skip()
			}
		}
		n.raw = s.Span(func() { s.Member("metadata", func() { s.Object(metadata) }) })
		nodes = append(nodes, n)
	}
	s.Object(func(key []byte) {
		switch string(key) {
		case "Pod":
			pod = s.Span(s.Skip)
		case "Nodes":
			s.Member("items", func() { s.Array(readNode) })
		default:
			s.Skip()
		}
	})
	return pod, nodes, s.Finish()
}

// tokens walks a jsontext.Decoder, and keeps its first error.
type tokens struct {
	*jsontext.Decoder
	err error
}

func (t *tokens) next() jsontext.Token {
	token, err := t.ReadToken()
	t.err = cmp.Or(t.err, err)
	return token
}

// value skips a value, which reading it whole does fastest.
func (t *tokens) value() []byte {
	value, err := t.ReadValue()
	t.err = cmp.Or(t.err, err)
	return value
}

// each reads an object or an array, up to the closing character.
func (t *tokens) each(end jsontext.Kind, read func()) {
	t.next()
	for t.err == nil && t.PeekKind() != end {
		read()
	}
	t.next()
}

// member reads one member of an object, and skips the others.
func (t *tokens) member(quotedKey string, read func()) {
	t.each('}', func() {
		if string(t.value()) == quotedKey {
			read()
		} else {
			t.value()
		}
	})
}

func withJSONText(body []byte) (pod []byte, nodes []node, err error) {
	t := tokens{Decoder: jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
	readNode := func() {
		n := node{labels: map[string]string{}}
		metadata := func() {
			switch string(t.value()) {
			case `"name"`:
				n.name = t.next().String()
			case `"labels"`:
				t.each('}', func() {
					key := t.next().String()
					n.labels[key] = t.next().String()
				})
			default:
				t.value()
			}
		}
		start := t.InputOffset()
		t.member(`"metadata"`, func() { t.each('}', metadata) })
		n.raw = bytes.TrimLeft(body[start:t.InputOffset()], ", ")
		nodes = append(nodes, n)
	}
	t.each('}', func() {
		switch string(t.value()) {
		case `"Pod"`:
			pod = bytes.Clone(t.value())
		case `"Nodes"`:
			t.member(`"items"`, func() { t.each(']', readNode) })
		default:
			t.value()
		}
	})
	return pod, nodes, t.err
}

func withGJSON(body []byte) (pod []byte, nodes []node, err error) {
	if !gjson.ValidBytes(body) { // gjson checks nothing by itself
		return nil, nil, errors.New("malformed JSON")
	}
	text := unsafe.String(&body[0], len(body)) // which spares gjson a copy
	gjson.Get(text, "Nodes.items").ForEach(func(_, item gjson.Result) bool {
		n := node{name: item.Get("metadata.name").Str, labels: map[string]string{}, raw: body[item.Index : item.Index+len(item.Raw)]}
		item.Get("metadata.labels").ForEach(func(key, value gjson.Result) bool {
			n.labels[key.Str] = value.Str
			return true
		})
		nodes = append(nodes, n)
		return true
	})
	return []byte(gjson.Get(text, "Pod").Raw), nodes, nil
}

// filter does all that the real handler does for a pod that needs arm64: it reads the body,
// decodes the pod, judges each node, and echoes those that pass.
func filter(read scan) http.HandlerFunc {
	var body bytes.Buffer // kept, as the real handler keeps its buffers
	return func(w http.ResponseWriter, r *http.Request) {
		body.Reset()
		_, _ = body.ReadFrom(r.Body)
		pod, nodes, err := read(body.Bytes())
		if err := cmp.Or(err, json.Unmarshal(pod, new(v1.Pod))); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		refused := map[string]string{}
		separator := ""
		_, _ = io.WriteString(w, `{"Nodes":{"items":[`)
		for _, n := range nodes {
			if n.labels[v1.LabelArchStable] != "arm64" {
				refused[n.name] = "not arm64"
				continue
			}
			_, _ = io.WriteString(w, separator)
			_, _ = w.Write(n.raw)
			separator = ","
		}
		_, _ = io.WriteString(w, `]},"FailedNodes":`)
		_ = json.NewEncoder(w).Encode(refused)
		_, _ = io.WriteString(w, "}")
	}
}

func request(t testing.TB, nodes int) []byte {
	var list v1.NodeList
	for _, n := range samples.MixedNodes(nodes) {
		list.Items = append(list.Items, *n)
	}
	body, err := json.Marshal(extenderv1.ExtenderArgs{Pod: samples.Pod("api", "shop/api:2"), Nodes: &list})
	require.NoError(t, err)
	return body
}

var libraries = map[string]scan{"jsontext": withJSONText, "gjson": withGJSON}

func TestTheScannersDoTheSameWork(t *testing.T) {
	body := request(t, 4)
	wantPod, wantNodes, err := withJSONScan(body)
	require.NoError(t, err)
	require.Len(t, wantNodes, 4)
	for name, read := range libraries {
		pod, nodes, err := read(body)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(wantPod, pod) && reflect.DeepEqual(wantNodes, nodes), name)
		_, _, err = read(bytes.Replace(body, []byte(`"status":{"capacity"`), []byte(`"status":{capacity"`), 1))
		assert.Error(t, err, name)
	}
}

// BenchmarkScanners gives, as x-speed, how much faster the filter is with our scanner.
func BenchmarkScanners(b *testing.B) {
	for name, read := range libraries {
		for _, nodes := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/nodes=%d", name, nodes), func(b *testing.B) {
				body := request(b, nodes)
				bench.Against(b, bench.Post(b, filter(read), "/", body), bench.Post(b, filter(withJSONScan), "/", body))
			})
		}
	}
}
