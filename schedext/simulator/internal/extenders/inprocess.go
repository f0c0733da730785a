package extenders

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/kubemoor/kubemoor/schedext"
)

// inProcess is a transport to a handler in this process.
type inProcess struct{ handler http.Handler }

// RoundTrip gives up on a handler that hangs, and survives one that panics, as a network would.
func (t inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.RequestURI = req.URL.RequestURI()
	reply := &memoryReply{header: http.Header{}, body: replyBuffers.Get().(*bytes.Buffer)}
	done := make(chan error, 1)
	go func() {
		err := errors.New("the handler ended its goroutine")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the handler panicked: %v", cause)
			}
			done <- err
		}()
		t.handler.ServeHTTP(reply, req)
		err = reply.err
	}()
	var err error
	select {
	case err = <-done:
	case <-req.Context().Done():
	}
	if err := cmp.Or(req.Context().Err(), err); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: cmp.Or(reply.status, http.StatusOK), Header: reply.header, Body: reply, Request: req}, nil
}

// replyBuffers are put back only after a call has ended well, when no handler can still be writing.
var replyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// memoryReply is a handler's http.ResponseWriter, and then the body of the response.
type memoryReply struct {
	header http.Header
	status int
	body   *bytes.Buffer
	err    error
}

func (m *memoryReply) Header() http.Header    { return m.header }
func (m *memoryReply) WriteHeader(status int) { m.status = cmp.Or(m.status, status) }

func (m *memoryReply) Write(p []byte) (int, error) {
	m.WriteHeader(http.StatusOK)
	if m.body.Len()+len(p) > schedext.DefaultMaxBodyBytes {
		m.err = ErrTooLarge
		return 0, m.err
	}
	return m.body.Write(p)
}

func (m *memoryReply) Read(p []byte) (int, error) { return m.body.Read(p) }

func (m *memoryReply) Close() error {
	used := m.body
	m.body = new(bytes.Buffer)
	used.Reset()
	replyBuffers.Put(used)
	return nil
}
