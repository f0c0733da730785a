package policy_test

import (
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/grpcserver"
	ca "github.com/kubemoor/kubemoor/internal/testing/testautoscaler"
)

// replay sends recorded requests through the server, checks the replies, and returns the first one's options.
func replay(t *testing.T, e expander.Expander, exchanges []ca.Exchange) []expander.Option {
	served := make(chan grpcserver.Served, len(exchanges))
	server, err := grpcserver.New(e, grpcserver.Options{OnRequest: func(s grpcserver.Served) { served <- s }})
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(t.Context(), listener) }()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()

	var first []expander.Option
	for _, exchange := range exchanges {
		best, err := ca.Ask(t.Context(), conn, exchange.Request, time.Minute)
		require.NoError(t, err)
		assert.Equal(t, exchange.Best, best)
		s := <-served
		assert.Empty(t, s.Result.Warnings)
		if first == nil {
			first = s.Options
		}
	}
	return first
}

func sizes(options []expander.Option) (all []string) {
	for _, o := range options {
		all = append(all, fmt.Sprintf("%s: %d nodes for %d pods", o.ID, o.NodeCount, len(o.Pods)))
	}
	return all
}

// TestRecordedRuns holds the server and the model of the loop to what real autoscalers did.
func TestRecordedRuns(t *testing.T) {
	for version, podFields := range map[string][]bool{"1.34.0": {true, false}, "1.34.5": {true, true}, "1.36.1": {false, true}} {
		recordings, err := ca.ReadRecordings(filepath.Join("testdata", "autoscaler-"+version+".gob.gz"))
		require.NoError(t, err)
		require.Len(t, recordings, len(ca.Recorded()))
		option := ca.Fields(recordings[0].Exchanges[0].Request, 1)[0]
		assert.Equal(t, podFields, []bool{len(ca.Fields(option, 4)) > 0, len(ca.Fields(option, 5)) > 0}, "the wire format of %s", version)

		for i, b := range ca.Recorded() {
			t.Run(version+"/"+b.Name, func(t *testing.T) {
				recorded := recordings[i]
				offered := replay(t, shippedFor(t, b, recorded.Repository), recorded.Exchanges)
				assert.ElementsMatch(t, sizes(offered), sizes(ca.Start(b).Options(repository)), "the model offers what the autoscaler did")
				modelled := run(t, b, shipped(t, b)).Hourly
				t.Logf("%.2f an hour, and %.2f in the model", recorded.Hourly, modelled)
				if most, ok := ca.SampleCosts[b.Name]; ok {
					assert.InDelta(t, recorded.Hourly, modelled, 1e-9)
					assert.LessOrEqual(t, modelled, most+1e-9)
				}
			})
		}
	}
}
