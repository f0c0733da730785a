package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/grpcserver"
	"github.com/kubemoor/kubemoor/expander/record"
	"github.com/kubemoor/kubemoor/internal/cli"
	"github.com/kubemoor/kubemoor/internal/metrics"
	"github.com/kubemoor/kubemoor/internal/serve"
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
	registry := metrics.New()
	o.policy.opts.OnReload = registry.Reloads("expander_policy")
	o.policy.opts.OnPrices = registry.Reloads("expander_prices")
	policy, done, err := o.policy.load(ctx, env, registry)
	if err != nil {
		return err
	}
	defer done()
	tasks := []serve.Task{policy.Start}

	observe := observeRequests(registry, policy)
	o.grpc.Logger, o.grpc.RequireClientCertificate, o.grpc.OnRequest = env.Log, o.server.TLS.ClientCA != "", observe
	if o.record.Logger = env.Log; o.recordDir != "" {
		dir, err := record.NewDir(o.recordDir, o.record)
		if err != nil {
			return cli.BadInputf("--record-dir: %w", err)
		}
		tasks = append(tasks, dir.Start)
		o.grpc.OnRequest = func(s grpcserver.Served) {
			if observe(s); len(s.Options) > 0 {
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

func observeRequests(registry *metrics.Registry, prices expander.PriceSource) func(grpcserver.Served) {
	observe := registry.Timer("expander_request_seconds", "Requests from the autoscaler.", "result")
	warn := registry.Counter("expander_step_warnings_total", "Steps that failed in whole or part.", "step")
	refused := registry.Counter("expander_refusals_total", "Requests in which hard rules refused every option.")
	unreadable := registry.Counter("expander_unreadable_requests_total", "Requests in which no pod could be read.")
	chosen := registry.Sum("expander_chosen_hourly_cost_total", "The hourly cost of the chosen option, added up over requests.")
	dearest := registry.Sum("expander_dearest_hourly_cost_total", "The same for the dearest option offered.")
	highest := func(options []expander.Option) (most float64, priced bool) {
		for _, option := range options {
			if cost, ok := hourlyCost(context.Background(), prices, option); ok {
				most, priced = max(most, cost), true
			}
		}
		return most, priced
	}
	return func(s grpcserver.Served) {
		if cost, priced := highest(s.Result.Best); priced {
			chosen(cost)
			cost, _ = highest(s.Options)
			dearest(cost)
		}
		result := metrics.Result(s.Err)
		if s.Err == nil && len(s.Result.Best) == 0 {
			result = "no_scale_up"
		}
		observe(s.Duration, result)
		for _, warning := range s.Result.Warnings {
			switch {
			case errors.Is(warning.Err, grpcserver.ErrAllRefused):
				refused()
			case errors.Is(warning.Err, grpcserver.ErrNoReadablePod):
				unreadable()
			default:
				warn(warning.Step)
			}
		}
	}
}
