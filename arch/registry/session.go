package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kubemoor/kubemoor/arch"
)

// maxRetryAfter caps the pause that a registry can ask for.
const maxRetryAfter = 10 * time.Minute

var errRateLimited = fmt.Errorf("%w: rate-limited", arch.ErrUnavailable)

type sessionKey struct {
	host, repository string
	credential       arch.Credential
}

// session is one credential's access to one repository. Tokens and rate limits
// belong to it, so that no credential affects another's answers.
type session struct {
	sessionKey
	client    *Client
	loggingIn chan struct{} // held while a token is fetched

	mu            sync.Mutex
	authorization string
	pausedUntil   time.Time
}

// reply is a response whose body has been read.
type reply struct {
	status int
	header http.Header
	body   []byte
	from   *url.URL // after redirects
}

// fetch requests a path of the repository, logs in if asked to, and turns any
// status but 200 into an error.
func (s *session) fetch(ctx context.Context, method, path string) (reply, error) {
	s.mu.Lock()
	authorization, paused := s.authorization, time.Now().Before(s.pausedUntil)
	s.mu.Unlock()
	if paused {
		return reply{}, fmt.Errorf("%w by %s", errRateLimited, s.host)
	}
	target := &url.URL{Scheme: "https", Host: s.host, Path: "/v2/" + s.repository + "/" + path}
	r, err := s.client.sendFirst(ctx, method, target, authorization)
	if err == nil && r.status == http.StatusUnauthorized {
		if hostPort(r.from) == hostPort(target) {
			authorization, err = s.logIn(ctx, r, authorization)
		} else {
			// A redirect led to another registry, which the credential is not for.
			target = r.from
			authorization, err = s.answer(ctx, r, arch.Credential{})
		}
		if err == nil {
			r, err = s.client.send(ctx, method, target, authorization, nil)
		}
	}
	if err != nil {
		return reply{}, err
	}
	return r, s.check(r)
}

// logIn replaces a refused authorization, once for all who are waiting.
func (s *session) logIn(ctx context.Context, refusal reply, refused string) (string, error) {
	select {
	case s.loggingIn <- struct{}{}:
		defer func() { <-s.loggingIn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	s.mu.Lock()
	current := s.authorization
	s.mu.Unlock()
	if current != refused && current != "" {
		return current, nil
	}
	authorization, err := s.answer(ctx, refusal, s.credential)
	s.mu.Lock()
	s.authorization = authorization
	s.mu.Unlock()
	return authorization, err
}

func (s *session) check(r reply) error {
	switch r.status {
	case http.StatusOK:
		return nil
	case http.StatusNotFound:
		return fmt.Errorf("%w at %s", arch.ErrNotFound, s.host)
	case http.StatusUnauthorized, http.StatusForbidden:
		return s.denied()
	case http.StatusTooManyRequests:
		s.mu.Lock()
		s.pausedUntil = time.Now().Add(min(retryAfter(r.header), maxRetryAfter))
		s.mu.Unlock()
		return fmt.Errorf("%w by %s", errRateLimited, s.host)
	}
	return fmt.Errorf("%w: %s answered with status %d", arch.ErrUnavailable, s.host, r.status)
}

func (s *session) denied() error {
	return fmt.Errorf("%w by %s: the image does not exist, or needs a credential that the registry accepts", arch.ErrDenied, s.host)
}

func retryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	return 0
}

// sendFirst is send, but it sets target's scheme to plain HTTP for an insecure
// registry that does not speak TLS.
func (c *Client) sendFirst(ctx context.Context, method string, target *url.URL, authorization string) (reply, error) {
	if _, plain := c.plain.Load(target.Host); !plain {
		r, err := c.send(ctx, method, target, authorization, nil)
		// Without a port, plain HTTP lives on another one than HTTPS.
		noTLS := errors.Is(err, http.ErrSchemeMismatch) || target.Port() == "" && errors.Is(err, syscall.ECONNREFUSED)
		if !noTLS || !c.guard.listed(hostPort(target)) {
			return r, err
		}
	}
	target.Scheme = "http"
	r, err := c.send(ctx, method, target, authorization, nil)
	if err == nil && r.status != http.StatusBadRequest { // which is how a TLS port answers plain HTTP
		c.plain.Store(target.Host, true)
	} else {
		c.plain.Delete(target.Host)
	}
	return r, err
}

// send makes one request, with a form as its body if there is one.
func (c *Client) send(ctx context.Context, method string, target *url.URL, authorization string, form url.Values) (reply, error) {
	req, err := http.NewRequestWithContext(ctx, method, target.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return reply{}, fmt.Errorf("%w: it names an unusable URL", arch.ErrUnavailable)
	}
	req.Header.Set("User-Agent", "kubemoor")
	req.Header.Set("Accept", accepted)
	if authorization != "" {
		req.Header.Set("Authorization", authorization)
	}
	if form != nil {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return reply{}, transportError(ctx, target, err)
	}
	defer func() { _ = resp.Body.Close() }()
	r := reply{status: resp.StatusCode, header: resp.Header, from: resp.Request.URL}
	if r.body, err = io.ReadAll(io.LimitReader(resp.Body, maxDocumentBytes+1)); err != nil {
		return reply{}, transportError(ctx, target, err)
	}
	if len(r.body) > maxDocumentBytes {
		return reply{}, fmt.Errorf("%w: %.100s sent more than %d MiB", arch.ErrUnavailable, target.Host, maxDocumentBytes>>20)
	}
	return r, nil
}

func transportError(ctx context.Context, target *url.URL, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err // the URL may be a signed one
	}
	return fmt.Errorf("%w: %.100s: %w", arch.ErrUnavailable, target.Host, unquoted{err})
}

// unquoted cuts an error's text at its first quote. net/http quotes what it could
// not parse, which may be a signed URL or the banner of a service that is no registry.
type unquoted struct{ error }

func (u unquoted) Error() string {
	text, _, _ := strings.Cut(u.error.Error(), `"`)
	return fmt.Sprintf("%.200s", strings.TrimSpace(text))
}

func (u unquoted) Unwrap() error { return u.error }
