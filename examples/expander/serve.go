package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/kubemoor/kubemoor/expander/expanderprom"
	"github.com/kubemoor/kubemoor/expander/grpcserver"
	"github.com/kubemoor/kubemoor/expander/record"
	"github.com/kubemoor/kubemoor/internal/cmd/cli"
	"github.com/kubemoor/kubemoor/internal/cmd/scrape"
	"github.com/kubemoor/kubemoor/internal/cmd/serve"
)

type serveOptions struct {
	server    serve.Flags
	plaintext bool
	grpc      grpcserver.Options
	recordDir string
	record    record.DirOptions
	policy    *policyFlags
}

func setupServe(flags *pflag.FlagSet) cli.Run {
	var o serveOptions
	o.server.Add(flags, "127.0.0.1:7000")
	flags.BoolVar(&o.plaintext, "plaintext", false, "serve without TLS, which the autoscaler cannot use")
	flags.IntVar(&o.grpc.MaxRequestBytes, "max-request-bytes", grpcserver.DefaultMaxRequestBytes, "the largest request")
	flags.StringVar(&o.recordDir, "record-dir", "", "keep the latest requests here, for expander explain")
	flags.IntVar(&o.record.Keep, "record-keep", 20, "how many requests to keep")
	o.policy = addPolicyFlags(flags)
	return o.run
}

func (o *serveOptions) run(ctx context.Context, env cli.Env) (err error) {
	if o.grpc.TLS, err = o.server.TLS.Config(env.Log); err != nil {
		return err
	}
	if o.plaintext == (o.grpc.TLS != nil) {
		return cli.BadInputf("give either --tls-cert-file and --tls-private-key-file, or --plaintext")
	}
	if o.grpc.MaxRequestBytes <= 0 || o.record.Keep <= 0 {
		return cli.BadInputf("--max-request-bytes and --record-keep must be above zero")
	}
	registry := scrape.New()
	reloads, err := expanderprom.NewReloads(registry)
	if err != nil {
		return err
	}
	o.policy.opts.OnReload = reloads.OnReload
	o.policy.opts.OnPrices = reloads.OnPrices
	policy, done, err := o.policy.load(ctx, env, registry)
	if err != nil {
		return err
	}
	defer done()
	tasks := append(slices.Clone(o.policy.tasks), policy.Start)

	requests, err := expanderprom.NewRequests(registry, policy)
	if err != nil {
		return err
	}
	o.grpc.Logger = env.Log
	o.grpc.RequireClientCertificate = o.server.TLS.ClientCA != ""
	o.grpc.OnRequest = requests.OnRequest
	if o.recordDir != "" {
		o.record.Logger = env.Log
		dir, err := record.NewDir(o.recordDir, o.record)
		if err != nil {
			return cli.BadInputf("--record-dir: %w", err)
		}
		tasks = append(tasks, dir.Start)
		o.grpc.OnRequest = func(s grpcserver.Served) {
			requests.OnRequest(s)
			if len(s.Options) > 0 {
				dir.Add(record.Request{Time: time.Now().Add(-s.Duration), Options: s.Options})
			}
		}
	}
	server, err := grpcserver.New(policy, o.grpc)
	if err != nil {
		return err
	}
	listener, err := serve.Listen(ctx, "listen", o.server.Listen)
	if err != nil {
		return err
	}
	tasks = append(tasks, func(ctx context.Context) error { return server.Serve(ctx, listener) })
	return o.server.RunBeside(ctx, serve.Service{Metrics: registry, Tasks: tasks, Log: env.Log})
}
