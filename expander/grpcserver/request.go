package grpcserver

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"sync/atomic"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/internal/files/quantity"
)

// The field numbers of expander.proto.
const (
	fieldOptions, fieldNodeMap, fieldNodeBytesMap         = 1, 2, 3
	fieldGroupID, fieldNodeCount, fieldPod, fieldPodBytes = 1, 2, 4, 5
	fieldKey, fieldValue                                  = 1, 2
)

const (
	maxIDBytes     = 4 << 10
	maxPodMentions = 5_000_000
	// maxObjectBytes is above the 3 MiB that an API server takes.
	maxObjectBytes = 4 << 20
	// maxDecodedBytes bounds one request's pods and nodes in memory, as estimated by footprint.
	maxDecodedBytes    = 1 << 30
	maxObjectFootprint = maxDecodedBytes / 32
)

var errTooManyGroups = fmt.Errorf("there are more than %d node groups", expander.MaxOptions)

// request is a BestOptionsRequest. It keeps one copy of each distinct pod.
type request struct {
	options []expander.Option
	size    int
	err     error

	decoded    atomic.Int64
	unreadable atomic.Pointer[error] // the first pod or node that could not be decoded
}

type knownPod struct {
	data []byte
	pod  *expander.Pod
	// isPod says that arePods has checked it.
	isPod bool
}

// reader is the state of reading one request.
type reader struct {
	*request
	wire
	seed      maphash.Seed
	pods      map[uint64]*knownPod
	mentions  int
	previous  []*knownPod // the last option's, which the next one mostly repeats in order
	templates map[string][]byte
}

func (req *request) read(chunks [][]byte) error {
	for _, chunk := range chunks {
		req.size += len(chunk)
	}
	r := reader{request: req, wire: wire{chunks: chunks}, seed: maphash.MakeSeed(), pods: map[uint64]*knownPod{}, templates: map[string][]byte{}}
	err := r.fields(req.size, func(f field) error {
		switch {
		case !f.isBytes:
		case f.number == fieldOptions:
			return r.option(f.end)
		case f.number == fieldNodeMap, f.number == fieldNodeBytesMap:
			return r.template(f.end)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, option := range req.options {
		data := r.templates[option.ID]
		if len(data) == 0 {
			continue
		}
		node := new(v1.Node)
		if err := req.decode("the template of "+option.ID, data, node); err == nil {
			req.options[i].Node = node
		}
	}
	return nil
}

// option takes one of the two lists of pods: later 1.34 releases send both.
func (r *reader) option(end int) error {
	if len(r.options) == expander.MaxOptions {
		return errTooManyGroups
	}
	var option expander.Option
	var older, newer []*knownPod
	err := r.fields(end, func(f field) (err error) {
		switch {
		case !f.isBytes && f.number == fieldNodeCount:
			option.NodeCount = int(int32(f.value))
		case !f.isBytes:
		case f.number == fieldGroupID:
			option.ID, err = r.id(f.end)
		case f.number == fieldPod:
			older, err = r.appendPod(older, f.end)
		case f.number == fieldPodBytes:
			newer, err = r.appendPod(newer, f.end)
		}
		return err
	})
	r.previous = newer
	if len(older) > 0 && !slices.Equal(newer, older) && !arePods(newer) {
		r.previous = older
	}
	r.mentions += len(r.previous)
	option.Pods = make([]*expander.Pod, len(r.previous))
	for i, known := range r.previous {
		option.Pods[i] = known.pod
	}
	r.options = append(r.options, option)
	return err
}

// arePods is false for an empty list, and for what one fork of the autoscaler sends in the
// place of pod bytes: the IDs of similar groups. Some text parses as a pod, but has no containers.
func arePods(list []*knownPod) bool {
	for _, known := range list {
		if known.isPod {
			continue
		}
		var pod v1.Pod
		if footprint(known.data, 0) > maxObjectFootprint || unmarshal(known.data, &pod) != nil || len(pod.Spec.Containers) == 0 {
			return false
		}
		known.isPod = true
	}
	return len(list) > 0
}

func (r *reader) id(end int) (string, error) {
	if end-r.offset > maxIDBytes {
		return "", fmt.Errorf("a node group ID is longer than %d bytes", maxIDBytes)
	}
	id := r.bytes(end)
	if !utf8.Valid(id) {
		return "", errors.New("a node group ID is not UTF-8")
	}
	return string(id), nil
}

func (r *reader) object(end int) ([]byte, error) {
	if end-r.offset > maxObjectBytes {
		return nil, fmt.Errorf("a pod or node is larger than %d MiB", maxObjectBytes>>20)
	}
	return r.bytes(end), nil
}

func (r *reader) appendPod(list []*knownPod, end int) ([]*knownPod, error) {
	if r.mentions+len(list) == maxPodMentions {
		return nil, fmt.Errorf("there are more than %d pods over all options", maxPodMentions)
	}
	data, err := r.object(end)
	if err != nil {
		return nil, err
	}
	if list == nil {
		list = make([]*knownPod, 0, len(r.previous))
	}
	if at := len(list); at < len(r.previous) && bytes.Equal(r.previous[at].data, data) {
		return append(list, r.previous[at]), nil
	}
	hash := maphash.Bytes(r.seed, data)
	known := r.pods[hash]
	if known == nil || !bytes.Equal(known.data, data) {
		if len(r.pods) == expander.MaxPods {
			return nil, fmt.Errorf("there are more than %d distinct pods", expander.MaxPods)
		}
		req := r.request
		own := bytes.Clone(data)
		known = &knownPod{data: own, pod: expander.LazyPod(func() (*v1.Pod, error) {
			pod := new(v1.Pod)
			if err := req.decode("a pod", own, pod); err != nil {
				return nil, err
			}
			return pod, nil
		})}
		r.pods[hash] = known
	}
	return append(list, known), nil
}

func (r *reader) template(end int) error {
	var id string
	var node []byte
	err := r.fields(end, func(f field) (err error) {
		switch {
		case f.isBytes && f.number == fieldKey:
			id, err = r.id(f.end)
		case f.isBytes && f.number == fieldValue:
			node, err = r.object(f.end)
			node = bytes.Clone(node)
		}
		return err
	})
	if len(node) > 0 || r.templates[id] == nil {
		r.templates[id] = node
	}
	if len(r.templates) > expander.MaxOptions {
		return errTooManyGroups
	}
	return err
}

// message is a pod or a node.
type message interface {
	Unmarshal([]byte) error
	Reset()
}

func (req *request) decode(what string, data []byte, into message) error {
	err := errors.New("it would take too much memory")
	if size := footprint(data, 0); size <= maxObjectFootprint && req.decoded.Add(int64(size+len(data))) <= maxDecodedBytes {
		err = unmarshal(data, into)
	}
	if err != nil {
		err = fmt.Errorf("%.200s cannot be decoded: %w", what, err)
		req.unreadable.CompareAndSwap(nil, &err)
	}
	return err
}

// unmarshal refuses a runaway quantity, which is a string in field 1 of its message.
func unmarshal(data []byte, into message) error {
	var spoiled []byte
	rest := data
	for found := true; found; {
		_, rest, found = bytes.Cut(rest, []byte{1<<3 | byte(protowire.BytesType)})
		if text, n := protowire.ConsumeBytes(rest); n > 0 && quantity.Runaway(text) {
			if spoiled == nil {
				spoiled = bytes.Clone(data)
			}
			spoiled[len(data)-len(rest)+n-len(text)] = '!'
		}
	}
	if spoiled != nil && errors.Is(into.Unmarshal(spoiled), resource.ErrFormatWrong) {
		return quantity.ErrRunaway
	}
	into.Reset()
	return into.Unmarshal(data)
}

// footprint estimates the size in memory of a pod or node, in which two bytes can
// stand for a struct of hundreds. Lacking the schema, it takes whatever parses as
// a message for one.
func footprint(data []byte, depth int) (size int) {
	for len(data) > 0 && depth < 10 {
		number, kind, n := protowire.ConsumeTag(data)
		if n < 0 {
			break
		}
		m := protowire.ConsumeFieldValue(number, kind, data[n:])
		if m < 0 {
			break
		}
		if kind == protowire.BytesType {
			inner, _ := protowire.ConsumeBytes(data[n:])
			size += 64 + footprint(inner, depth+1)
			if depth == 1 { // containers and volumes
				size += 448
			}
		}
		data = data[n+m:]
	}
	return size
}
