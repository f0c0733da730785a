package serve_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/internal/cmd/serve"
)

func TestARequestInFlightIsFinishedAtShutdown(t *testing.T) {
	listener, err := serve.Listen(t.Context(), "listen", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	handler := func(w http.ResponseWriter, _ *http.Request) {
		stop()
		// The listener closes once the shutdown has begun.
		assert.Eventually(t, func() bool {
			conn, err := net.Dial("tcp", listener.Addr().String())
			return err != nil || conn.Close() != nil
		}, time.Minute, time.Millisecond)
		w.WriteHeader(http.StatusTeapot)
	}
	stopped := make(chan error)
	go func() {
		stopped <- serve.HTTP(listener, http.HandlerFunc(handler), nil, slog.New(slog.DiscardHandler))(ctx)
	}()
	reply, err := http.Get("http://" + listener.Addr().String())
	require.NoError(t, err)
	require.NoError(t, reply.Body.Close())
	assert.Equal(t, http.StatusTeapot, reply.StatusCode)
	assert.NoError(t, <-stopped)
}

func TestAFailedTaskEndsTheOthers(t *testing.T) {
	failure := errors.New("failed")
	waits := func(ctx context.Context) error {
		<-ctx.Done()
		return nil
	}
	assert.ErrorIs(t, serve.All(t.Context(), waits, func(context.Context) error { return failure }), failure)
}

func TestReadinessIsApartFromLiveness(t *testing.T) {
	mux := serve.Mux(nil, func() error { return errors.New("not listed yet") })
	assert.HTTPStatusCode(t, mux.ServeHTTP, http.MethodGet, "/healthz", nil, http.StatusOK)
	assert.HTTPStatusCode(t, mux.ServeHTTP, http.MethodGet, "/readyz", nil, http.StatusServiceUnavailable)
	assert.HTTPBodyContains(t, mux.ServeHTTP, http.MethodGet, "/readyz", nil, "not listed yet")
}

func TestAClientCAGuardsARoute(t *testing.T) {
	assert.HTTPStatusCode(t, serve.TLSFiles{}.Guard(serve.Check()).ServeHTTP, http.MethodGet, "/", nil, http.StatusOK)
	assert.HTTPStatusCode(t, serve.TLSFiles{ClientCA: "ca"}.Guard(serve.Check()).ServeHTTP, http.MethodGet, "/", nil, http.StatusUnauthorized)
}

func TestBadFlagsAreNamed(t *testing.T) {
	_, err := serve.Listen(t.Context(), "listen", "8080")
	require.ErrorContains(t, err, "--listen=8080 is not HOST:PORT")
	_, err = serve.TLSFiles{Cert: "only"}.Config(nil)
	require.ErrorContains(t, err, "--tls-private-key-file")
	_, err = serve.TLSFiles{Cert: "missing.crt", Key: "missing.key"}.Config(nil)
	require.ErrorContains(t, err, "missing.crt")
}
