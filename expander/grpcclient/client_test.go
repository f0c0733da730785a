package grpcclient_test

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/expandertest"
	"github.com/kubemoor/kubemoor/expander/grpcclient"
	"github.com/kubemoor/kubemoor/expander/grpcserver"
	"github.com/kubemoor/kubemoor/internal/serving/certs"
)

func serve(t *testing.T, e expander.Expander, opts grpcserver.Options) (address string) {
	server, err := grpcserver.New(e, opts)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	stopped := make(chan error)
	go func() { stopped <- server.Serve(t.Context(), listener) }()
	t.Cleanup(func() { assert.NoError(t, <-stopped) })
	return listener.Addr().String()
}

func dial(t *testing.T, address string, opts grpcclient.Options) *grpcclient.Client {
	opts.Timeout = time.Minute
	client, err := grpcclient.New(address, opts)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

var two = []expander.Option{expandertest.Option("a", 3, expandertest.Pods(2, "1", "1Gi")...), {ID: "no template", NodeCount: 1}}

func TestEachFormatArrivesWhole(t *testing.T) {
	fake := new(expandertest.Expander)
	fake.Drop("no template", "no")
	address := serve(t, fake, grpcserver.Options{})
	for _, format := range []grpcclient.Format{grpcclient.BothFormats, grpcclient.OldFormat, grpcclient.NewFormat} {
		result, err := dial(t, address, grpcclient.Options{Format: format}).BestOptions(t.Context(), two)
		require.NoError(t, err)
		assert.Equal(t, []string{"a"}, result.IDs())
		got := fake.Offered()
		require.Len(t, got, 2)
		assert.Equal(t, 3, got[0].NodeCount)
		assert.Equal(t, two[0].Node.Labels, got[0].Node.Labels)
		require.Len(t, got[0].Pods, 2)
		pod, err := got[0].Pods[1].Get()
		require.NoError(t, err)
		assert.Equal(t, "1Gi", pod.Spec.Containers[0].Resources.Requests.Memory().String())
	}
}

func TestAServersUnaryInterceptorSeesTheCall(t *testing.T) {
	var allowed atomic.Bool
	guard := func(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if !allowed.Load() {
			return nil, status.Error(codes.PermissionDenied, info.FullMethod)
		}
		return next(ctx, request)
	}
	address := serve(t, expander.LeastNodes(), grpcserver.Options{ServerOptions: []grpc.ServerOption{grpc.UnaryInterceptor(guard)}})
	client := dial(t, address, grpcclient.Options{})
	_, err := client.BestOptions(t.Context(), two)
	require.ErrorContains(t, err, "PermissionDenied desc = /grpcplugin.Expander/BestOptions")
	allowed.Store(true)
	result, err := client.BestOptions(t.Context(), two)
	require.NoError(t, err)
	assert.Equal(t, []string{"no template"}, result.IDs())
}

func TestAServerFollowsItsTLSFiles(t *testing.T) {
	dir := t.TempDir()
	files := grpcserver.TLSFiles{Cert: filepath.Join(dir, "crt"), Key: filepath.Join(dir, "key"), ClientCA: filepath.Join(dir, "ca")}
	rotate := func() *tls.Config {
		authority, err := certs.NewAuthority("test", time.Hour)
		require.NoError(t, err)
		pair, err := authority.Issue(time.Hour, "127.0.0.1")
		require.NoError(t, err)
		for path, data := range map[string][]byte{files.Cert: pair.Cert, files.Key: pair.Key, files.ClientCA: authority.Cert} {
			require.NoError(t, os.WriteFile(path, data, 0o600))
		}
		certificate, err := pair.TLS()
		require.NoError(t, err)
		return &tls.Config{RootCAs: authority.Pool(), Certificates: []tls.Certificate{certificate}}
	}
	_, err := grpcserver.New(expander.LeastNodes(), grpcserver.Options{TLSFiles: files})
	require.ErrorIs(t, err, os.ErrNotExist)

	first := rotate()
	address := serve(t, expander.LeastNodes(), grpcserver.Options{TLSFiles: files})
	ask := func(config *tls.Config) error {
		_, err := dial(t, address, grpcclient.Options{TLS: config}).BestOptions(t.Context(), two)
		return err
	}
	require.NoError(t, ask(first))
	require.ErrorContains(t, ask(&tls.Config{RootCAs: first.RootCAs}), "a client certificate is required")
	second := rotate()
	require.NoError(t, ask(second))
	require.ErrorContains(t, ask(first), "certificate")
	require.NoError(t, os.WriteFile(files.Key, []byte("half written"), 0o600))
	require.NoError(t, ask(second), "the last good files stay")
}
