// Package grpcserver serves an [expander.Expander] to Cluster Autoscaler, in the
// wire formats of all its releases, with gRPC health and reflection.
//
//	server, _ := grpcserver.New(chain, grpcserver.Options{TLS: config})
//	err := server.Serve(ctx, listener)
package grpcserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	reflectionv1alpha "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/internal/budget"
)

// DefaultMaxRequestBytes holds about 200 groups with 1,000 pods each.
const DefaultMaxRequestBytes = 256 << 20

const (
	serviceName = "grpcplugin.Expander"
	// autoscalerTimeout is how long the autoscaler waits. A fifth of it is kept for
	// the hard rules and the reply, should a step take all the time that it is given.
	autoscalerTimeout = 5 * time.Second
	shutdownTimeout   = 20 * time.Second
)

// ErrNoReadablePod is the warning for a request without a single pod that can be decoded.
var ErrNoReadablePod = errors.New("no pod in the request can be read, so every step that looks at pods is blind; " +
	"this autoscaler may use an unknown wire format")

// ErrAllRefused is wrapped by the warning for a request in which hard rules left no option.
var ErrAllRefused = errors.New("no option is left, so the autoscaler will not scale up")

// Options configure a [Server].
type Options struct {
	// TLS is what the autoscaler insists on. Without it the server speaks plain text.
	TLS *tls.Config
	// RequireClientCertificate refuses calls, but for health, without a verified
	// certificate. The autoscaler itself presents none.
	RequireClientCertificate bool
	// MaxRequestBytes defaults to [DefaultMaxRequestBytes].
	MaxRequestBytes int
	Logger          *slog.Logger
	// OnRequest is called after each reply has been sent.
	OnRequest func(Served)
}

// Served is one request and its answer.
type Served struct {
	Options  []expander.Option
	Result   expander.Result
	Duration time.Duration
	// Err is why a request could not be read or answered.
	Err error
}

// Server answers the autoscaler.
type Server struct {
	step   expander.Step
	opts   Options
	budget *budget.Budget
	grpc   *grpc.Server
	health *health.Server
}

// New returns a Server. Whatever fails in e is logged, and its options are all kept.
func New(e expander.Expander, opts Options) (*Server, error) {
	if e == nil || opts.MaxRequestBytes < 0 {
		return nil, errors.New("a server needs an expander, and a request limit that is not negative")
	}
	files, err := newDescriptors()
	if err != nil {
		return nil, err
	}
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.MaxRequestBytes = cmp.Or(opts.MaxRequestBytes, DefaultMaxRequestBytes)
	s := &Server{step: expander.Chain(e), opts: opts, budget: budget.New(int64(opts.MaxRequestBytes) + spareBytes), health: health.NewServer()}
	serverOptions := []grpc.ServerOption{
		grpc.ForceServerCodecV2(codec{}), grpc.MaxRecvMsgSize(opts.MaxRequestBytes),
		grpc.ConnectionTimeout(10 * time.Second), grpc.MaxConcurrentStreams(100), grpc.ReadBufferSize(256 << 10),
	}
	if opts.TLS != nil {
		serverOptions = append(serverOptions, grpc.Creds(credentials.NewTLS(opts.TLS)))
	}
	s.grpc = grpc.NewServer(serverOptions...)
	// As a stream, the handler runs before the request is read, and so can charge it to the budget.
	s.grpc.RegisterService(&grpc.ServiceDesc{ServiceName: serviceName, Streams: []grpc.StreamDesc{{
		StreamName: "BestOptions", Handler: func(_ any, stream grpc.ServerStream) error { return s.handle(stream) },
	}}}, nil)
	healthv1.RegisterHealthServer(s.grpc, s.health)
	s.health.SetServingStatus(serviceName, healthv1.HealthCheckResponse_SERVING)
	reflect := reflection.ServerOptions{Services: s.grpc, DescriptorResolver: files}
	reflectionv1.RegisterServerReflectionServer(s.grpc, reflection.NewServerV1(reflect))
	reflectionv1alpha.RegisterServerReflectionServer(s.grpc, reflection.NewServer(reflect))
	return s, nil
}

// Serve blocks until ctx ends, and then finishes the calls in flight. It can be called once.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	s.opts.Logger.Info("listening", "address", listener.Addr().String(), "tls", s.opts.TLS != nil)
	failed := make(chan error, 1)
	go func() { failed <- s.grpc.Serve(listener) }()
	select {
	case err := <-failed:
		s.grpc.Stop()
		return err
	case <-ctx.Done():
	}
	s.health.Shutdown()
	defer time.AfterFunc(shutdownTimeout, s.grpc.Stop).Stop()
	s.grpc.GracefulStop()
	if err := <-failed; !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

func (s *Server) handle(stream grpc.ServerStream) error {
	ctx, began := stream.Context(), time.Now()
	if s.opts.RequireClientCertificate && !verified(ctx) {
		return status.Error(codes.Unauthenticated, "a client certificate is required")
	}
	var served Served
	req, release, err := s.receive(stream)
	defer release()
	if err == nil {
		served.Options, served.Result = req.options, s.decide(ctx, req)
		err = stream.SendMsg(reply(served.Result.Best))
	}
	served.Duration, served.Err = time.Since(began), err
	s.report(served)
	return err
}

func verified(ctx context.Context) bool {
	p, ok := peer.FromContext(ctx)
	if !ok {
		return false
	}
	info, ok := p.AuthInfo.(credentials.TLSInfo)
	return ok && len(info.State.VerifiedChains) > 0
}

func (s *Server) decide(ctx context.Context, req *request) expander.Result {
	left := autoscalerTimeout
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline)
	}
	ctx, cancel := context.WithTimeout(ctx, left-min(autoscalerTimeout/5, left/2))
	defer cancel()
	result, _ := s.step.BestOptions(ctx, req.options) // a step never fails
	if len(result.Best) == 0 && len(result.Dropped) > 0 {
		last := result.Dropped[len(result.Dropped)-1]
		err := fmt.Errorf("%w; the last was %.200q: %s", ErrAllRefused, last.ID, last.Reason)
		result.Warnings = append(result.Warnings, expander.Warning{Step: last.Step, Err: err})
	}
	if len(req.options) > 0 && !anyPodReadable(req.options) {
		result.Warnings = append(result.Warnings, expander.Warning{Step: "request", Err: ErrNoReadablePod})
	}
	if err := req.unreadable.Load(); err != nil {
		result.Warnings = append(result.Warnings, expander.Warning{Step: "request", Err: *err})
	}
	return result
}

func anyPodReadable(options []expander.Option) bool {
	for _, option := range options {
		for _, pod := range option.Pods {
			if _, err := pod.Get(); err == nil {
				return true
			}
		}
	}
	return false
}

func (s *Server) report(served Served) {
	log := s.opts.Logger
	for _, warning := range served.Result.Warnings {
		switch {
		case errors.Is(warning.Err, ErrNoReadablePod):
			log.Error("the autoscaler's request is not understood", "error", warning.Err)
		case errors.Is(warning.Err, ErrAllRefused):
			log.Warn("the hard rules refused every option", "step", warning.Step, "error", warning.Err)
		default:
			log.Warn("a step could not do all of its work", "step", warning.Step, "error", warning.Err)
		}
	}
	level, best := slog.LevelDebug, served.Result.IDs()
	if len(best) == 0 {
		level = slog.LevelInfo // people will ask why nothing scales up
	}
	for _, drop := range served.Result.Dropped {
		log.Log(context.Background(), level, "dropped", "group", drop.ID, "step", drop.Step, "reason", drop.Reason)
	}
	if served.Err != nil {
		log.Warn("a request failed", "error", served.Err)
	} else {
		log.Info("answered", "options", len(served.Options), "best", best[:min(len(best), 10)], "duration", served.Duration)
	}
	if s.opts.OnRequest != nil {
		s.opts.OnRequest(served)
	}
}
