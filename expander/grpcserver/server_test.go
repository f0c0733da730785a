package grpcserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/expandertest"
	ca "github.com/kubemoor/kubemoor/internal/testing/testautoscaler"
)

func dial(t testing.TB, serve func(net.Listener)) *grpc.ClientConn {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go serve(listener)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	return conn
}

func start(t testing.TB, e expander.Expander, opts Options) *grpc.ClientConn {
	server, err := New(e, opts)
	require.NoError(t, err)
	return dial(t, func(l net.Listener) { _ = server.Serve(t.Context(), l) })
}

func sample() []expander.Option {
	a := expandertest.Option("a", 2, expandertest.Pods(3, "1", "1Gi")...)
	return []expander.Option{a, {ID: "b", NodeCount: -1, Pods: []*expander.Pod{a.Pods[2], a.Pods[0]}}}
}

func TestEveryFormatGivesTheSameOptions(t *testing.T) {
	fake := new(expandertest.Expander)
	fake.Drop("a", "no")
	conn := start(t, fake, Options{})
	for _, format := range []ca.Format{ca.Old, ca.New, ca.Both} {
		ids, err := ca.Ask(t.Context(), conn, format.Encode(sample()), time.Minute)
		require.NoError(t, err)
		assert.Equal(t, []string{"b"}, ids)
		got := fake.Offered()
		require.Len(t, got[0].Pods, 3)
		assert.Equal(t, []int{2, -1}, []int{got[0].NodeCount, got[1].NodeCount})
		assert.Equal(t, "template-a", got[0].Node.Name)
		assert.Nil(t, got[1].Node)
		assert.Same(t, got[0].Pods[2], got[1].Pods[0])
		pod, err := got[1].Pods[0].Get()
		require.NoError(t, err)
		assert.Equal(t, "pod-2", pod.Name)
	}
}

func TestBadRequests(t *testing.T) {
	served := make(chan Served, 10)
	conn := start(t, expander.LeastWaste(), Options{MaxRequestBytes: 6 << 20, OnRequest: func(s Served) { served <- s }})
	broken := sample()
	broken[0].Pods[1] = expander.LazyPod(func() (*v1.Pod, error) { return nil, errors.New("garbage") })
	two := ca.New.Encode([]expander.Option{expandertest.Option("a", 1), {ID: "b"}})
	withPod := func(pod []byte) []byte {
		return ca.Field(slices.Clone(two), 1, append(ca.Field(ca.Field(nil, 1, []byte("a")), 5, pod), 2<<3, 1))
	}
	for _, c := range []struct {
		name    string
		request []byte
		code    codes.Code
		want    []string
		warning string
	}{
		{"no options", nil, codes.OK, []string{}, ""},
		{"an undecodable pod", ca.New.Encode(broken), codes.OK, []string{"a"}, "a pod cannot be decoded"},
		{"an undecodable template", ca.Field(slices.Clone(two), 3, ca.Field(ca.Field(nil, 1, []byte("a")), 2, []byte("\xff"))), codes.OK, []string{"a", "b"}, "the template of a"},
		{"a pod that would swell", withPod(ca.Field(nil, 2, bytes.Repeat([]byte{0x12, 0}, 1<<20))), codes.OK, []string{"a"}, "too much memory"},
		{"a pod too large", withPod(make([]byte, 5<<20)), codes.InvalidArgument, []string{}, ""},
		{"a truncated request", two[:len(two)-1], codes.InvalidArgument, []string{}, ""},
		{"too many groups", bytes.Repeat([]byte{0x0a, 0}, 1<<20), codes.InvalidArgument, []string{}, ""},
		{"a request past the limit", make([]byte, 7<<20), codes.ResourceExhausted, []string{}, ""},
		{"duplicate ids", append(slices.Clone(two), two...), codes.OK, []string{"a"}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			ids, err := ca.Ask(t.Context(), conn, c.request, time.Minute)
			assert.Equal(t, c.code, status.Code(err))
			assert.Equal(t, c.want, ids)
			warnings := (<-served).Result.Warnings
			if c.warning != "" {
				assert.ErrorContains(t, warnings[len(warnings)-1].Err, c.warning)
			}
		})
	}
}

func TestAForksGroupIDsAreNotTakenForPods(t *testing.T) {
	pod, err := expandertest.Pods(1, "1", "1Gi")[0].Marshal()
	require.NoError(t, err)
	for _, id := range []string{"eks-general-b", "pp"} { // the second parses as a pod without containers
		req := new(request)
		require.NoError(t, req.read([][]byte{ca.Field(nil, 1, ca.Field(ca.Field(ca.Field(nil, 4, pod), 5, []byte(id)), 6, pod))}))
		got, err := req.options[0].Pods[0].Get()
		require.NoError(t, err)
		assert.Equal(t, "pod-0", got.Name)
		assert.Nil(t, req.unreadable.Load())
	}
}

func TestTheLimitsAreExact(t *testing.T) {
	groups := func(count int) []byte { return bytes.Repeat(ca.Field(nil, 1, nil), count) }
	templates := func(count int) (request []byte) {
		for i := range count {
			request = ca.Field(request, 3, ca.Field(nil, 1, fmt.Append(nil, i)))
		}
		return request
	}
	pods := func(count int) []byte {
		var option []byte
		for i := range count {
			option = ca.Field(option, 5, fmt.Append(nil, i))
		}
		return ca.Field(nil, 1, option)
	}
	for _, c := range []struct {
		build func(int) []byte
		limit int
	}{{groups, expander.MaxOptions}, {templates, expander.MaxOptions}, {pods, expander.MaxPods}} {
		assert.NoError(t, new(request).read([][]byte{c.build(c.limit)}))
		assert.ErrorContains(t, new(request).read([][]byte{c.build(c.limit + 1)}), fmt.Sprint("more than ", c.limit))
	}
}

func TestRefusingAllAndReadingNothingAreSaidLoudly(t *testing.T) {
	var log bytes.Buffer
	served := make(chan Served)
	conn := start(t, expander.Keep("closed", func(expander.Option) bool { return false }), Options{
		Logger: slog.New(slog.NewTextHandler(&log, nil)), OnRequest: func(s Served) { served <- s },
	})
	garbage := expander.LazyPod(func() (*v1.Pod, error) { return nil, errors.New("garbage") })
	go func() {
		_, err := ca.Ask(t.Context(), conn, ca.New.Encode([]expander.Option{{ID: "a", Pods: []*expander.Pod{garbage}}}), time.Minute)
		assert.NotEqual(t, codes.InvalidArgument, status.Code(err))
	}()
	warnings := (<-served).Result.Warnings
	require.ErrorIs(t, warnings[0].Err, ErrAllRefused)
	require.ErrorIs(t, warnings[1].Err, ErrNoReadablePod)
	assert.Regexp(t, `(?s)WARN msg="the hard rules refused every option" step=closed.*ERROR.*no pod in the request can be read`, log.String())
}

// stall opens a stream in HTTP/2 by hand, declares a message of one size and sends less.
func stall(t *testing.T, target string, declared, sent int) {
	body, w := io.Pipe()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+target+"/grpcplugin.Expander/BestOptions", body)
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/grpc")
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	go func() {
		if resp, err := transport.RoundTrip(req); err == nil {
			_ = resp.Body.Close()
		}
	}()
	t.Cleanup(func() { _ = w.Close() })
	_, err = w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(declared)), make([]byte, sent)...))
	require.NoError(t, err)
}

func TestIdleAndStalledStreamsHoldUpNoRequest(t *testing.T) {
	conn := start(t, expander.LeastWaste(), Options{})
	for range 20 {
		_, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, "/grpcplugin.Expander/BestOptions")
		require.NoError(t, err)
	}
	for range 4 {
		stall(t, conn.Target(), DefaultMaxRequestBytes, 2<<20)
	}
	large := ca.Field(ca.New.Encode(sample()), 15, make([]byte, 20<<20))
	ids, err := ca.Ask(t.Context(), conn, large, stallTimeout/2)
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, ids)
}

func TestStepsEndBeforeTheAutoscalerGivesUp(t *testing.T) {
	deadlines := make(chan time.Time, 1)
	conn := start(t, expander.Func(func(ctx context.Context, _ []expander.Option) (expander.Result, error) {
		deadline, _ := ctx.Deadline()
		deadlines <- deadline
		return expander.Result{}, errors.New("down")
	}), Options{})
	ids, err := ca.Ask(t.Context(), conn, ca.New.Encode(sample()), time.Minute)
	require.NoError(t, err)
	assert.Len(t, ids, 2)
	assert.LessOrEqual(t, time.Until(<-deadlines), time.Minute-time.Second)
}

// referenceReads survives the protobuf library's own panic on a map key of the wrong wire type.
func referenceReads(data []byte, into proto.Message) (ok bool) {
	defer func() { _ = recover() }()
	return proto.Unmarshal(data, into) == nil
}

// FuzzRead holds the reader to the protobuf library's, however the bytes are cut up.
func FuzzRead(f *testing.F) {
	for _, format := range []ca.Format{ca.Old, ca.New, ca.Both} {
		f.Add(format.Encode(sample()), uint8(7))
	}
	files, err := newDescriptors()
	require.NoError(f, err)
	found, err := files.FindDescriptorByName("grpcplugin.BestOptionsRequest")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, data []byte, chunk uint8) {
		ours := new(request)
		theirs := dynamicpb.NewMessage(found.(protoreflect.MessageDescriptor))
		err := ours.read(slices.Collect(slices.Chunk(data, int(chunk)+1)))
		if !referenceReads(data, theirs) {
			return
		}
		if err != nil {
			require.Regexp(t, "wire type 3|longer than|more than", err.Error()) // groups are not in proto3
			return
		}
		list := theirs.Get(theirs.Descriptor().Fields().ByNumber(1)).List()
		require.Len(t, ours.options, list.Len())
		for i, option := range ours.options {
			m := list.Get(i).Message()
			get := func(n protoreflect.FieldNumber) protoreflect.Value { return m.Get(m.Descriptor().Fields().ByNumber(n)) }
			require.Equal(t, get(1).String(), option.ID)
			require.Equal(t, get(2).Int(), int64(option.NodeCount))
			older := get(4).List().Len()
			newer := get(5).List().Len()
			require.Contains(t, []int{cmp.Or(newer, older), cmp.Or(older, newer)}, len(option.Pods))
			for _, pod := range option.Pods {
				decoded, err := pod.Get()
				require.NotEqual(t, decoded == nil, err == nil)
			}
		}
	})
}

func TestARunawayQuantityIsRefused(t *testing.T) {
	pod := expandertest.Pods(1, "123456789m", "1")[0]
	pod.Name = "123e456789"
	data, err := pod.Marshal()
	require.NoError(t, err)
	require.NoError(t, unmarshal(data, pod), "a name may look like one")
	assert.Equal(t, "123e456789", pod.Name)
	assert.Len(t, pod.Spec.Containers, 1)
	assert.ErrorContains(t, unmarshal([]byte(strings.Replace(string(data), "123456789m", "1e-9999999", 1)), pod), "exponent")
}
