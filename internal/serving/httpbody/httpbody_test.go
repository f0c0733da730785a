package httpbody

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// post reads a body of the declared size, or of no declared size for -1.
func post(b *Reader, w http.ResponseWriter, body io.Reader, declared int64, use func([]byte) error) error {
	r := httptest.NewRequest(http.MethodPost, "/", body)
	r.ContentLength = declared
	return b.Use(w, r, use)
}

func ignore([]byte) error { return nil }

func TestBodiesArriveWholeUpToTheLimit(t *testing.T) {
	const limit = 1 << 20
	b := NewReader(limit)
	for _, size := range []int{0, 1, firstBufferBytes, firstBufferBytes + 1, freeBytes, freeBytes + 1, limit - 1, limit, limit + 1} {
		sent := bytes.Repeat([]byte("0123456"), size)[:size]
		for _, declared := range []int64{int64(size), -1} {
			var got []byte
			err := post(b, httptest.NewRecorder(), iotest.HalfReader(bytes.NewReader(sent)), declared, func(body []byte) error {
				got = bytes.Clone(body)
				return nil
			})
			if size > limit {
				assert.Equal(t, http.StatusRequestEntityTooLarge, Status(err, 0))
				continue
			}
			require.NoError(t, err)
			assert.True(t, bytes.Equal(sent, got), "%d bytes, declared as %d", size, declared)
		}
	}
	assert.EqualValues(t, limit+spareBytes, b.budget.Free(), "all was given back")
}

// connection is a request's body, and a ResponseWriter that can set its deadline.
type connection struct {
	http.ResponseWriter
	server net.Conn
}

func (c connection) SetReadDeadline(deadline time.Time) error {
	return c.server.SetReadDeadline(deadline)
}

// stall declares one size, sends less, and then reports the status that it is refused with.
func stall(b *Reader, declared int64, sent int, status chan<- int) {
	client, server := net.Pipe()
	go func() { _, _ = client.Write(make([]byte, sent)) }()
	go func() {
		err := post(b, connection{httptest.NewRecorder(), server}, server, declared, ignore)
		_ = server.Close()
		status <- Status(err, 0)
	}()
}

func TestAStalledUploadHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 32 << 20
		b := NewReader(limit)
		status := make(chan int)
		began := time.Now()
		stall(b, limit, 2<<20, status)
		synctest.Wait()
		require.NoError(t, post(b, httptest.NewRecorder(), bytes.NewReader(make([]byte, limit)), limit, ignore))
		assert.Zero(t, time.Since(began))
		assert.Equal(t, http.StatusRequestTimeout, <-status)
		assert.Equal(t, stallTimeout, time.Since(began))
	})
}

func TestUploadsThatFillTheBudgetAreEndedAndSpareSmallOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, uploads = 1 << 20, 40
		b := NewReader(limit)
		status := make(chan int, uploads)
		began := time.Now()
		for range uploads {
			stall(b, limit, limit-1, status)
		}
		synctest.Wait()
		require.NoError(t, post(b, httptest.NewRecorder(), bytes.NewReader(make([]byte, freeBytes)), freeBytes, ignore))
		assert.Zero(t, time.Since(began))
		require.NoError(t, post(b, httptest.NewRecorder(), bytes.NewReader(make([]byte, limit)), limit, ignore))
		assert.Equal(t, stallTimeout, time.Since(began))
		for range uploads {
			assert.Equal(t, http.StatusRequestTimeout, <-status)
		}
	})
}

func TestManyBodiesAtOnceStayInTheBudgetAndAllFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 4 << 20
		b := NewReader(limit)
		sent := make([]byte, limit)
		var held atomic.Int64
		var wg sync.WaitGroup
		for range 30 {
			wg.Go(func() {
				assert.NoError(t, post(b, httptest.NewRecorder(), bytes.NewReader(sent), limit, func([]byte) error {
					assert.LessOrEqual(t, held.Add(limit-freeBytes), int64(limit+spareBytes))
					time.Sleep(time.Second)
					held.Add(freeBytes - limit)
					return nil
				}))
			})
		}
		wg.Wait()
	})
}
