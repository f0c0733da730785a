// Package httpbody reads request bodies within a limit for each, and within a
// budget for all that are held at once.
package httpbody

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"golang.org/x/sync/semaphore"
)

// small bodies do not wait for the budget, so that large ones cannot starve them.
const small = 1 << 20

// Reader reads bodies into reused buffers.
type Reader struct {
	limit  int64
	budget *semaphore.Weighted
	pool   sync.Pool
}

// NewReader allows bodies of up to limit bytes, and as many bytes at once.
func NewReader(limit int64) *Reader {
	return &Reader{limit: limit, budget: semaphore.NewWeighted(limit), pool: sync.Pool{New: func() any { return new(bytes.Buffer) }}}
}

// Error is a refused request, and the status for it.
type Error struct {
	Status int
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf makes an [Error].
func Errorf(status int, format string, args ...any) error {
	return &Error{Status: status, Err: fmt.Errorf(format, args...)}
}

// Status gives the status of an [Error], and otherwise fallback.
func Status(err error, fallback int) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return fallback
}

// Use calls use with the request's body, which is valid only until use returns.
func (b *Reader) Use(r *http.Request, use func(body []byte) error) error {
	if r.ContentLength > b.limit {
		return b.tooLarge()
	}
	buf := b.pool.Get().(*bytes.Buffer)
	defer b.pool.Put(buf)
	buf.Reset()

	// A client claims its share only after it has sent something.
	if err := readUpTo(buf, r.Body, min(small, b.limit)+1); err != nil {
		return err
	}
	if buf.Len() > small {
		size := r.ContentLength
		if size < 0 {
			size = b.limit
		}
		if err := b.budget.Acquire(r.Context(), size); err != nil {
			return Errorf(http.StatusServiceUnavailable, "too many large requests at once: %w", context.Cause(r.Context()))
		}
		defer b.budget.Release(size)
		// One allocation, not a doubling series; pages that stay unwritten cost nothing.
		if room := int(size) + 1 + bytes.MinRead; buf.Cap() < room {
			*buf = *bytes.NewBuffer(append(make([]byte, 0, room), buf.Bytes()...))
		}
		if err := readUpTo(buf, r.Body, size+1); err != nil {
			return err
		}
	}
	if int64(buf.Len()) > b.limit {
		return b.tooLarge()
	}
	return use(buf.Bytes())
}

func readUpTo(buf *bytes.Buffer, body io.Reader, total int64) error {
	if _, err := buf.ReadFrom(io.LimitReader(body, total-int64(buf.Len()))); err != nil {
		return Errorf(http.StatusBadRequest, "reading the request: %w", err)
	}
	return nil
}

func (b *Reader) tooLarge() error {
	return Errorf(http.StatusRequestEntityTooLarge, "the request is larger than the limit of %d bytes", b.limit)
}
