package simulator

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/transport"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/schedext"
)

// extender is an entry of a configuration, and the way to reach it.
type extender struct {
	schedulerv1.Extender
	name   string
	client *http.Client
}

func newExtenders(config *schedulerv1.KubeSchedulerConfiguration) ([]*extender, error) {
	if err := validate(config); err != nil {
		return nil, err
	}
	var all []*extender
	for i, entry := range config.Extenders {
		e := &extender{Extender: *entry.DeepCopy(), name: entry.URLPrefix}
		e.URLPrefix, e.HTTPTimeout.Duration = strings.TrimRight(e.URLPrefix, "/"), cmp.Or(e.HTTPTimeout.Duration, 5*time.Second)
		if u, _ := url.Parse(e.URLPrefix); u.User != nil {
			e.name = u.Redacted()
		}
		given := cmp.Or(e.TLSConfig, new(schedulerv1.ExtenderTLSConfig))
		tls, err := transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{
			CAFile: given.CAFile, CertFile: given.CertFile, KeyFile: given.KeyFile, CAData: given.CAData, CertData: given.CertData, KeyData: given.KeyData,
			// kube-scheduler checks nothing under enableHTTPS without an authority.
			ServerName: given.ServerName, Insecure: given.Insecure || e.EnableHTTPS && given.CAFile == "" && len(given.CAData) == 0,
		}})
		if err != nil {
			return nil, fmt.Errorf("extenders[%d].tlsConfig: %w", i, err)
		}
		e.client = &http.Client{Transport: &http.Transport{
			TLSClientConfig: tls, Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 90 * time.Second, MaxIdleConnsPerHost: 32, DisableCompression: true,
			ReadBufferSize: 64 << 10, WriteBufferSize: 64 << 10,
		}}
		all = append(all, e)
	}
	return all, nil
}

func closeIdle(extenders []*extender) {
	for _, e := range extenders {
		e.client.CloseIdleConnections()
	}
}

func (e *extender) path(verb Verb) string {
	switch verb {
	case Filter:
		return e.FilterVerb
	case Prioritize:
		return e.PrioritizeVerb
	case Preempt:
		return e.PreemptVerb
	}
	return e.BindVerb
}

// takes reports whether the scheduler would make this call for the pod.
func (e *extender) takes(verb Verb, pod *v1.Pod) bool {
	asks := func(c v1.Container) bool {
		return slices.ContainsFunc(e.ManagedResources, func(r schedulerv1.ExtenderManagedResource) bool {
			_, request := c.Resources.Requests[v1.ResourceName(r.Name)]
			_, limit := c.Resources.Limits[v1.ResourceName(r.Name)]
			return request || limit
		})
	}
	return e.path(verb) != "" && (len(e.ManagedResources) == 0 || slices.ContainsFunc(pod.Spec.Containers, asks) || slices.ContainsFunc(pod.Spec.InitContainers, asks))
}

func (e *extender) newCall(verb Verb, offered int) Call {
	c := Call{Extender: e.name, Verb: verb, Offered: offered}
	if verb == Prioritize {
		c.Weight = e.Weight
	}
	return c
}

func (c *Call) fail(err error) error {
	if err == nil {
		return nil
	}
	c.Error = clip(err.Error())
	return fmt.Errorf("extender %s, %s: %s", c.Extender, c.Verb, c.Error)
}

// replyBuffers are put back only after a call has ended well, when no handler can still be writing.
var replyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (e *extender) post(ctx context.Context, handler http.Handler, path string, body []byte) (*bytes.Buffer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, e.HTTPTimeout.Duration, timeout(e.HTTPTimeout.Duration))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URLPrefix+"/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("the verb %q makes no valid URL", path)
	}
	req.Header.Set("Content-Type", "application/json")
	reply := &memoryReply{header: http.Header{}, body: replyBuffers.Get().(*bytes.Buffer)}
	reply.body.Reset()
	if handler != nil {
		err = serveInProcess(handler, reply, req)
	} else {
		err = e.serveRemotely(reply, req)
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	case reply.tooLarge:
		return nil, errTooLarge
	}
	return reply.body, statusError(cmp.Or(reply.status, http.StatusOK))
}

type timeout time.Duration

func (t timeout) Error() string { return fmt.Sprint("timeout: no reply within ", time.Duration(t)) }

var errTooLarge = fmt.Errorf("the reply is larger than %d MiB", schedext.DefaultMaxBodyBytes>>20)

func statusError(status int) error {
	if status != http.StatusOK {
		return fmt.Errorf("it answered with status %d", status)
	}
	return nil
}

func (e *extender) serveRemotely(reply *memoryReply, req *http.Request) error {
	resp, err := e.client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	reply.status = resp.StatusCode
	n, err := reply.body.ReadFrom(io.LimitReader(resp.Body, schedext.DefaultMaxBodyBytes+1))
	reply.tooLarge = n > schedext.DefaultMaxBodyBytes
	return err
}

// serveInProcess gives up on a handler that hangs, and survives one that panics, as a client would.
func serveInProcess(handler http.Handler, reply *memoryReply, req *http.Request) error {
	done := make(chan error, 1)
	req.RequestURI = req.URL.RequestURI()
	go func() {
		err := errors.New("the handler ended its goroutine")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the handler panicked: %v", cause)
			}
			done <- err
		}()
		handler.ServeHTTP(reply, req)
		err = nil
	}()
	select {
	case err := <-done:
		return err
	case <-req.Context().Done():
		return req.Context().Err()
	}
}

// memoryReply is an http.ResponseWriter.
type memoryReply struct {
	header   http.Header
	status   int
	body     *bytes.Buffer
	tooLarge bool
}

func (m *memoryReply) Header() http.Header    { return m.header }
func (m *memoryReply) WriteHeader(status int) { m.status = cmp.Or(m.status, status) }

func (m *memoryReply) Write(p []byte) (int, error) {
	if m.WriteHeader(http.StatusOK); m.body.Len()+len(p) > schedext.DefaultMaxBodyBytes {
		m.tooLarge = true
		return 0, errTooLarge
	}
	return m.body.Write(p)
}
