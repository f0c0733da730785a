// Package httpbody reads request bodies within a limit for each, and within a
// budget for all that are held at once.
package httpbody

import (
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/kubemoor/kubemoor/internal/serving/budget"
)

// spareBytes is the budget beyond one largest body.
const spareBytes = 24 << 20

// Reader reads bodies.
type Reader struct {
	limit  int64
	budget *budget.Budget
}

// NewReader allows bodies of up to limit bytes, and 24 MiB more than that at once.
func NewReader(limit int64) *Reader {
	return &Reader{limit: limit, budget: budget.New(limit + spareBytes)}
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

// Use calls use with the request's body, which is valid only until use returns. The
// body is charged to the budget as it arrives, so a client that stalls holds at most twice
// what it has sent, and that for a few seconds.
func (b *Reader) Use(w http.ResponseWriter, r *http.Request, use func(body []byte) error) error {
	if r.ContentLength > b.limit {
		return b.tooLarge()
	}
	u := upload{budget: b.budget, control: http.NewResponseController(w), most: b.limit}
	if r.ContentLength > 0 {
		u.most = r.ContentLength
	}
	defer u.release()

	err := u.read(r.Context(), r.Body)
	switch {
	case errors.Is(err, errTooLarge):
		return b.tooLarge()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Errorf(http.StatusRequestTimeout, "the request came too slowly")
	case errors.Is(err, budget.ErrNoRoom):
		return Errorf(http.StatusServiceUnavailable, "%w", err)
	case err != nil:
		return Errorf(http.StatusBadRequest, "reading the request: %w", err)
	}
	return use(u.body)
}

func (b *Reader) tooLarge() error {
	return Errorf(http.StatusRequestEntityTooLarge, "the request is larger than the limit of %d bytes", b.limit)
}
