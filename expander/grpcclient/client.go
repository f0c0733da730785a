// Package grpcclient asks a gRPC expander as Cluster Autoscaler does, so that you can test
// one from outside. A [Client] is itself an [expander.Expander].
//
//	client, err := grpcclient.New("127.0.0.1:7000", grpcclient.Options{TLS: &tls.Config{RootCAs: pool}})
//	defer client.Close()
//	result, err := client.BestOptions(ctx, options)
package grpcclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/kubemoor/kubemoor/expander"
)

const (
	method = "/grpcplugin.Expander/BestOptions"
	// maxReplyBytes is the autoscaler's own limit.
	maxReplyBytes = 128 << 20
)

// Format is the way in which a release of the autoscaler sends pods and nodes.
type Format int

const (
	// BothFormats sends each twice, as 1.34.5 does.
	BothFormats Format = iota
	// OldFormat has only the fields pod and nodeMap, as 1.34.0 and earlier releases do.
	OldFormat
	// NewFormat has only the fields podBytes and nodeBytesMap, as 1.35 and later releases do.
	NewFormat
)

// Options configure a [Client].
type Options struct {
	// TLS says whom to trust. Without it the client speaks plain text, which the autoscaler never does.
	TLS    *tls.Config
	Format Format
	// Timeout bounds each call. The default is the autoscaler's 5 seconds.
	Timeout time.Duration
	// DialOptions are gRPC's own.
	DialOptions []grpc.DialOption
}

// Client is safe for concurrent use.
type Client struct {
	conn *grpc.ClientConn
	opts Options
}

// New returns a Client, which connects at its first call and must be closed.
func New(target string, opts Options) (*Client, error) {
	if opts.Format < BothFormats || opts.Format > NewFormat {
		return nil, fmt.Errorf("format %d is unknown", opts.Format)
	}
	if opts.Timeout < 0 {
		return nil, fmt.Errorf("the timeout %v is negative", opts.Timeout)
	}
	opts.Timeout = cmp.Or(opts.Timeout, 5*time.Second)
	transport := insecure.NewCredentials()
	if opts.TLS != nil {
		transport = credentials.NewTLS(opts.TLS)
	}
	conn, err := grpc.NewClient(target, append([]grpc.DialOption{grpc.WithTransportCredentials(transport)}, opts.DialOptions...)...)
	if err != nil {
		return nil, err
	}
	return &Client{conn, opts}, nil
}

// Close closes the connection.
func (c *Client) Close() error { return c.conn.Close() }

// Hard is true: a server may refuse every option.
func (*Client) Hard() bool { return true }

// BestOptions implements [expander.Expander]. The protocol carries no reasons. Like the
// autoscaler, it ignores node groups in the reply that were not offered.
func (c *Client) BestOptions(ctx context.Context, options []expander.Option) (expander.Result, error) {
	request, err := encodeRequest(options, c.opts.Format)
	if err != nil {
		return expander.Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout)
	defer cancel()
	var reply []byte
	err = c.conn.Invoke(ctx, method, &request, &reply, grpc.ForceCodec(encoded{}), grpc.MaxCallRecvMsgSize(maxReplyBytes))
	if err != nil {
		return expander.Result{}, err
	}
	chosen, err := decodeReply(reply)
	if err != nil {
		return expander.Result{}, fmt.Errorf("reading the expander's reply: %w", err)
	}
	var result expander.Result
	for _, option := range options {
		if chosen[option.ID] {
			result.Best = append(result.Best, option)
		} else {
			result.Dropped = append(result.Dropped, expander.Drop{ID: option.ID, Reason: "the server did not choose it"})
		}
	}
	return result, nil
}
