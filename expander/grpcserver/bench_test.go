package grpcserver

import (
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archexp"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/expandertest"
	"github.com/kubemoor/kubemoor/internal/testing/bench"
	"github.com/kubemoor/kubemoor/internal/testing/samples"
	ca "github.com/kubemoor/kubemoor/internal/testing/testautoscaler"
)

// naive decodes every node, and every pod of every option, and echoes the first option.
func naive(request []byte) ([]byte, error) {
	var pods []*v1.Pod
	options := ca.Fields(request, 1)
	for _, option := range options {
		for _, data := range ca.Fields(option, 5) {
			pods = append(pods, new(v1.Pod))
			if pods[len(pods)-1].Unmarshal(data) != nil {
				return nil, errTruncated
			}
		}
	}
	for _, entry := range ca.Fields(request, 3) {
		if err := new(v1.Node).Unmarshal(ca.Fields(entry, 2)[0]); err != nil {
			return nil, err
		}
	}
	return ca.Field(nil, 1, options[0]), nil
}

// BenchmarkBestOptions runs a policy that reads every pod: arch, cheapest and leastWaste.
// "handler" is from the request's bytes to the reply's; "loopback" adds gRPC, with its client.
func BenchmarkBestOptions(b *testing.B) {
	for _, size := range []struct{ groups, pods int }{{100, 1000}, {100, 100}, {10, 1000}} {
		resolver := new(archtest.Resolver)
		prices := new(expandertest.Prices)
		var pods []*expander.Pod
		for i := range size.pods {
			image := fmt.Sprint("registry.example/app:", i%20)
			resolver.Set(image, "linux/amd64", "linux/arm64")
			pods = append(pods, expander.Pods(samples.Pod(fmt.Sprint("pod-", i), image))...)
		}
		var options []expander.Option
		for i, node := range samples.MixedNodes(size.groups) {
			node.Status.Images, node.ManagedFields = nil, nil // a template has neither
			options = append(options, expander.Option{ID: node.Name, NodeCount: 30 + i%7, Node: node, Pods: pods})
			prices.Set(node.Name, expander.Price{Hourly: 1})
		}
		decider, err := arch.NewDecider(resolver, arch.DeciderOptions{Prefer: []string{"arm64"}})
		require.NoError(b, err)
		cheapest, err := expander.Cheapest(prices, expander.CheapestOptions{Tolerance: 0.1})
		require.NoError(b, err)
		chain := expander.Chain(archexp.New(decider), cheapest, expander.LeastWaste())
		data := ca.New.Encode(options)

		b.Run(fmt.Sprintf("handler/%dx%d", size.groups, size.pods), func(b *testing.B) {
			bench.Against(b, func() {
				_, err := naive(data)
				require.NoError(b, err)
			}, func() {
				req := new(request)
				require.NoError(b, req.read([][]byte{data}))
				result, _ := chain.BestOptions(b.Context(), req.options)
				require.Empty(b, result.Warnings)
				_, err := codec{}.Marshal(reply(result.Best))
				require.NoError(b, err)
			})
		})
		b.Run(fmt.Sprintf("loopback/%dx%d", size.groups, size.pods), func(b *testing.B) {
			baseline := grpc.NewServer(grpc.ForceServerCodec(ca.Raw{}), grpc.MaxRecvMsgSize(DefaultMaxRequestBytes),
				grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
					var message []byte
					require.NoError(b, stream.RecvMsg(&message))
					message, err := naive(message)
					require.NoError(b, err)
					return stream.SendMsg(&message)
				}))
			defer baseline.Stop()
			ask := func(conn *grpc.ClientConn) func() {
				return func() {
					ids, err := ca.Ask(b.Context(), conn, data, time.Minute)
					require.NoError(b, err)
					require.NotEmpty(b, ids)
				}
			}
			bench.Against(b, ask(dial(b, func(l net.Listener) { _ = baseline.Serve(l) })), ask(start(b, chain, Options{})))
		})
	}
}
