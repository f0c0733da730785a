// Package testautoscaler asks an expander as Cluster Autoscaler does. It shares no
// code with the server.
package testautoscaler

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kubemoor/kubemoor/expander"
)

// Method is what the autoscaler calls.
const Method = "/grpcplugin.Expander/BestOptions"

// Format is the field numbers that a release uses for pods and for nodes.
type Format struct{ Pods, Nodes []protowire.Number }

// The formats, by release.
var (
	Old  = Format{[]protowire.Number{4}, []protowire.Number{2}}
	New  = Format{[]protowire.Number{5}, []protowire.Number{3}}
	Both = Format{[]protowire.Number{4, 5}, []protowire.Number{2, 3}}
)

// Field appends a length-delimited field.
func Field(to []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(to, number, protowire.BytesType), value)
}

// Encode makes a request. A pod that cannot be read becomes garbage.
func (f Format) Encode(options []expander.Option) (request []byte) {
	encoded := map[*expander.Pod][]byte{}
	for _, option := range options {
		body := protowire.AppendVarint(append(Field(nil, 1, []byte(option.ID)), 2<<3), uint64(option.NodeCount))
		for _, number := range f.Pods {
			for _, lazy := range option.Pods {
				if pod, err := lazy.Get(); err != nil {
					encoded[lazy] = []byte("\x0a\xffgarbage")
				} else if encoded[lazy] == nil {
					encoded[lazy], _ = pod.Marshal()
				}
				body = Field(body, number, encoded[lazy])
			}
		}
		request = Field(request, 1, body)
	}
	for _, option := range options {
		for _, number := range f.Nodes {
			if option.Node != nil {
				node, _ := option.Node.Marshal()
				request = Field(request, number, Field(Field(nil, 1, []byte(option.ID)), 2, node))
			}
		}
	}
	return request
}

// Fields returns the length-delimited values with the number.
func Fields(message []byte, number protowire.Number) (values [][]byte) {
	for len(message) > 0 {
		n, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return values
		}
		_, _, tag := protowire.ConsumeTag(message)
		if n == number && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[tag:])
			values = append(values, value)
		}
		message = message[size:]
	}
	return values
}

// Ask sends a request, and returns the IDs in the reply.
func Ask(ctx context.Context, conn *grpc.ClientConn, request []byte, timeout time.Duration) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var reply []byte
	err := conn.Invoke(ctx, Method, &request, &reply, grpc.ForceCodec(Raw{}), grpc.MaxCallRecvMsgSize(1<<30))
	return IDs(reply), err
}

// IDs returns the node groups in a reply.
func IDs(reply []byte) []string {
	ids := []string{}
	for _, option := range Fields(reply, 1) {
		for _, id := range Fields(option, 1) {
			ids = append(ids, string(id))
		}
	}
	return ids
}

// Raw is a gRPC codec for *[]byte.
type Raw struct{}

// Name implements encoding.Codec.
func (Raw) Name() string { return "proto" }

// Marshal implements encoding.Codec.
func (Raw) Marshal(v any) ([]byte, error) { return *v.(*[]byte), nil }

// Unmarshal implements encoding.Codec.
func (Raw) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = data
	return nil
}
