package httpbody

import (
	"context"
	"errors"
	"io"
	"math/bits"
	"net/http"
	"sync"
	"time"

	"github.com/kubemoor/kubemoor/internal/serving/budget"
)

const (
	firstBufferBytes = 16 << 10
	// freeBytes of each body are outside the budget, so that ordinary requests never wait.
	freeBytes = 128 << 10
	// A client that holds some of the budget must send pieceBytes in each stallTimeout,
	// and everything in uploadTimeout.
	pieceBytes    = 256 << 10
	stallTimeout  = 5 * time.Second
	uploadTimeout = time.Minute
)

var errTooLarge = errors.New("the body is larger than it may be")

// upload is one body on its way in. Its buffer doubles each time that it is full.
type upload struct {
	budget  *budget.Budget
	control *http.ResponseController
	// most is the size that the body can reach.
	most     int64
	deadline time.Time
	body     []byte
	charged  int64
}

func (u *upload) read(ctx context.Context, from io.Reader) error {
	u.deadline = time.Now().Add(uploadTimeout)
	u.body = getBuffer(firstBufferBytes)
	for {
		err := u.fill(from)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if int64(len(u.body)) == u.most {
			return expectEnd(from)
		}
		if err := u.grow(ctx); err != nil {
			return err
		}
	}
}

// fill reads until the buffer is full, or the body has its largest size.
func (u *upload) fill(from io.Reader) error {
	end := int(min(int64(cap(u.body)), u.most))
	for pieceEnd := len(u.body); len(u.body) < end; {
		if u.charged > 0 && len(u.body) >= pieceEnd {
			pieceEnd = len(u.body) + pieceBytes
			wait := min(stallTimeout, time.Until(u.deadline))
			_ = u.control.SetReadDeadline(time.Now().Add(wait)) // a writer without deadlines has no connection to stall
		}
		n, err := from.Read(u.body[len(u.body):end])
		u.body = u.body[:len(u.body)+n]
		if err != nil {
			return err
		}
	}
	return nil
}

func expectEnd(from io.Reader) error {
	_, err := io.ReadFull(from, make([]byte, 1))
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err == nil {
		return errTooLarge
	}
	return err
}

func (u *upload) grow(ctx context.Context) error {
	size := 2 * cap(u.body)
	more := min(int64(size), u.most) - freeBytes - u.charged
	if more > 0 {
		ctx, cancel := context.WithDeadline(ctx, u.deadline)
		defer cancel()
		if err := u.budget.Take(ctx, more, u.most-freeBytes-u.charged); err != nil {
			return err
		}
		u.charged += more
	}
	larger := append(getBuffer(size), u.body...)
	putBuffer(u.body)
	u.body = larger
	return nil
}

func (u *upload) release() {
	putBuffer(u.body)
	u.budget.Give(u.charged)
}

// maxPooledBytes holds 5,000 whole nodes. A pool can keep a buffer for each processor, outside
// the budget and out of the collector's reach, so larger ones are not pooled.
const maxPooledBytes = 64 << 20

// buffers has a pool for each power of two.
var buffers [bits.UintSize + 1]sync.Pool

func getBuffer(size int) []byte {
	if buffer, ok := buffers[bits.Len(uint(size))].Get().(*[]byte); ok {
		return (*buffer)[:0]
	}
	return make([]byte, 0, size)
}

func putBuffer(buffer []byte) {
	if cap(buffer) <= maxPooledBytes {
		buffers[bits.Len(uint(cap(buffer)))].Put(&buffer)
	}
}
