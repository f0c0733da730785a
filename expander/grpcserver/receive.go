package grpcserver

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
)

const (
	// freeBytes of each request are outside the budget, so that small ones never wait.
	freeBytes = 256 << 10
	// spareBytes is the budget beyond one largest request.
	spareBytes    = 64 << 20
	maxPieceBytes = 4 << 20
	// A client gets readTimeout in all, and stallTimeout for each piece once it holds some of the budget.
	readTimeout  = 30 * time.Second
	stallTimeout = 10 * time.Second
)

// piecewise is gRPC's own transport stream. RecvMsg reads a whole message at once, and so could
// only be limited before any of it has come; this can be read, and charged, piece by piece.
type piecewise interface {
	RecvCompress() string
	Read(n int) (mem.BufferSlice, error)
}

// receive reads a request. The caller must call release when it is done with it.
func (s *Server) receive(stream grpc.ServerStream) (req *request, release func(), err error) {
	ctx, cancel := context.WithTimeout(stream.Context(), readTimeout)
	defer cancel()
	u := upload{server: s}
	release = func() { s.budget.Give(u.charged) }
	req = new(request)

	raw, ok := grpc.ServerTransportStreamFromContext(ctx).(piecewise)
	if ok && (raw.RecvCompress() == "" || raw.RecvCompress() == "identity") {
		err = u.readPieces(ctx, raw, req)
	} else {
		err = u.readWhole(ctx, stream, req)
	}
	if err == nil {
		err = req.invalid()
	}
	return req, release, err
}

// invalid is what the client is told of a request that arrived, but could not be read.
func (r *request) invalid() error {
	if r.err == nil {
		return nil
	}
	return status.Errorf(codes.InvalidArgument, "reading the request: %v", r.err)
}

// upload is one request on its way in.
type upload struct {
	server  *Server
	charged int64
}

func (u *upload) charge(ctx context.Context, n, stillNeeded int) error {
	if err := u.server.budget.Take(ctx, int64(n), int64(stillNeeded)); err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	u.charged += int64(n)
	return nil
}

// readWhole is for a compressed request, which the autoscaler never sends. Its size is not
// known ahead, so it counts as the largest.
func (u *upload) readWhole(ctx context.Context, stream grpc.ServerStream, req *request) error {
	most := u.server.opts.MaxRequestBytes
	if err := u.charge(ctx, most, most); err != nil {
		return err
	}
	return within(ctx, stallTimeout, func() error { return stream.RecvMsg(req) })
}

func (u *upload) readPieces(ctx context.Context, raw piecewise, req *request) error {
	// A message starts with a flag for compression, and its size.
	prefix, err := readPiece(ctx, raw, 5, readTimeout)
	if err != nil {
		return err
	}
	header := prefix.Materialize()
	prefix.Free()
	size := int64(binary.BigEndian.Uint32(header[1:]))
	most := u.server.opts.MaxRequestBytes
	switch {
	case header[0] != 0:
		return status.Error(codes.InvalidArgument, "the request is compressed, but names no encoding")
	case size > int64(most):
		return status.Errorf(codes.ResourceExhausted, "the request of %d bytes is larger than the limit of %d", size, most)
	}

	var message mem.BufferSlice
	defer func() { message.Free() }()
	got := 0
	left := int(size)
	for left > 0 {
		n := min(left, freeBytes)
		timeout := readTimeout
		if got > 0 {
			// A piece is no larger than what has come, so a client cannot claim much more than it sends.
			n = min(left, got, maxPieceBytes)
			timeout = stallTimeout
			if err := u.charge(ctx, n, left); err != nil {
				return err
			}
		}
		piece, err := readPiece(ctx, raw, n, timeout)
		if err != nil {
			return err
		}
		message = append(message, piece...)
		got += n
		left -= n
	}
	return codec{}.Unmarshal(message, req)
}

func readPiece(ctx context.Context, raw piecewise, n int, timeout time.Duration) (mem.BufferSlice, error) {
	var piece mem.BufferSlice
	err := within(ctx, timeout, func() (err error) {
		piece, err = raw.Read(n)
		return err
	})
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, status.Error(codes.InvalidArgument, "the request ends early")
	}
	if err != nil {
		return nil, err
	}
	return piece, nil
}

// within gives up on a read, which then ends with the handler.
func within(ctx context.Context, timeout time.Duration, read func() error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- read() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return status.Error(status.FromContextError(ctx.Err()).Code(), "the request did not arrive in time")
	}
}
