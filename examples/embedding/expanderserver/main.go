// Command expanderserver is an expander of your own: kubemoor's policy with one more
// step, served over TLS, with metrics.
//
//	go run ./examples/embedding/expanderserver -cert tls.crt -key tls.key
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/expanderprom"
	"github.com/kubemoor/kubemoor/expander/grpcserver"
	"github.com/kubemoor/kubemoor/expander/policy"
)

const policyText = `
apiVersion: kubemoor/v1
kind: ExpanderPolicy
steps:
  - avoidZones: [eu-west-1c]
  - leastWaste
`

// avoidZones is the custom step. It is a hard rule, and so may refuse every option.
func avoidZones(settings policy.Settings) (expander.Expander, error) {
	var zones []string
	if err := settings.Decode(&zones); err != nil {
		return nil, err
	}
	return expander.Keep("avoidZones", func(option expander.Option) bool {
		return option.Node == nil || !slices.Contains(zones, option.Node.Labels[v1.LabelTopologyZone])
	}), nil
}

func serve(ctx context.Context, listener, metricsListener net.Listener, files grpcserver.TLSFiles) error {
	steps := map[string]policy.StepBuilder{"avoidZones": avoidZones}
	rules, err := policy.Parse(ctx, "policy", []byte(policyText), policy.Options{Steps: steps})
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	requests, err := expanderprom.NewRequests(registry, rules)
	if err != nil {
		return err
	}
	server, err := grpcserver.New(rules, grpcserver.Options{TLSFiles: files, OnRequest: requests.OnRequest, Logger: slog.Default()})
	if err != nil {
		return err
	}
	metrics := &http.Server{Handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), ReadHeaderTimeout: 10 * time.Second}

	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { _ = metrics.Close() })
	group.Go(func() error { return rules.Start(ctx) })
	group.Go(func() error { return server.Serve(ctx, listener) })
	group.Go(func() error {
		if err := metrics.Serve(metricsListener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return group.Wait()
}

func run() error {
	var files grpcserver.TLSFiles
	flag.StringVar(&files.Cert, "cert", "tls.crt", "the certificate; reloaded when it changes")
	flag.StringVar(&files.Key, "key", "tls.key", "its private key")
	address := flag.String("listen", "127.0.0.1:7000", "where to serve the autoscaler")
	metricsAddress := flag.String("metrics", "127.0.0.1:8080", "where to serve metrics")
	flag.Parse()

	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	metricsListener, err := net.Listen("tcp", *metricsAddress)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	return serve(ctx, listener, metricsListener, files)
}

func main() {
	if err := run(); err != nil {
		slog.Error("the expander stopped", "error", err)
		os.Exit(1)
	}
}
