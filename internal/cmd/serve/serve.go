// Package serve runs the binaries' HTTP servers: time limits, health routes, TLS
// files that may change, and a shutdown that finishes the requests in flight.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubemoor/kubemoor/internal/cmd/cli"
)

// ShutdownTimeout is inside the 30 seconds that Kubernetes gives a pod to end.
const ShutdownTimeout = 20 * time.Second

// Task runs until its context ends.
type Task func(ctx context.Context) error

// All runs the tasks until ctx ends or one of them fails.
func All(ctx context.Context, tasks ...Task) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, task := range tasks {
		group.Go(func() error { return task(ctx) })
	}
	return group.Wait()
}

// Listen opens the address that a flag gave.
func Listen(ctx context.Context, flag, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if _, malformed := errors.AsType[*net.AddrError](err); malformed {
		return nil, cli.BadInputf("--%s=%s is not HOST:PORT: %w", flag, address, err)
	} else if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return listener, nil
}

// Mux serves /healthz, /readyz and, if given, /metrics. It is ready while no check fails.
func Mux(metrics http.Handler, checks ...func() error) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", Check())
	mux.Handle("GET /readyz", Check(checks...))
	if metrics != nil {
		mux.Handle("GET /metrics", metrics)
	}
	return mux
}

// Check answers 200, or 503 with the first error.
func Check(checks ...func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, check := range checks {
			if err := check(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
		}
		_, _ = io.WriteString(w, "ok\n")
	}
}

// HTTP returns a task that serves on the listener, over TLS if config is not nil.
func HTTP(listener net.Listener, handler http.Handler, config *tls.Config, log *slog.Logger) Task {
	server := &http.Server{
		Handler:           handler,
		TLSConfig:         config,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		// HTTP/2 buffers what a handler has not read yet, by default 1 MiB for each connection.
		HTTP2:    &http.HTTP2Config{MaxReceiveBufferPerConnection: 256 << 10, MaxReceiveBufferPerStream: 128 << 10},
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	return func(ctx context.Context) error {
		log.Info("listening", "address", listener.Addr().String(), "tls", config != nil)
		failed := make(chan error, 1)
		go func() {
			if config != nil {
				failed <- server.ServeTLS(listener, "", "")
			} else {
				failed <- server.Serve(listener)
			}
		}()
		select {
		case err := <-failed:
			return err
		case <-ctx.Done():
		}
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), ShutdownTimeout)
		defer cancel()
		if err := server.Shutdown(grace); err != nil {
			log.Warn("requests were still running at shutdown", "error", err)
			return server.Close()
		}
		return nil
	}
}
