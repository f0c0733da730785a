package registry_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/registry"
)

func serveIndex(w io.Writer) {
	_, _ = io.WriteString(w, `{"manifests":[{"platform":{"architecture":"arm64"}}]}`)
}

// pipes is a listener without sockets, so that it works on fake time.
type pipes struct {
	net.Listener
	conns chan net.Conn
	done  chan struct{}
}

func (p pipes) Close() error {
	close(p.done)
	return nil
}

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.done:
		return nil, net.ErrClosed
	}
}

// peeked is a connection whose first bytes were looked at.
type peeked struct {
	net.Conn
	reader io.Reader
}

func (p peeked) Read(b []byte) (int, error) { return p.reader.Read(b) }

// inMemory gives a client for which r.example and h0.example to h63.example are the handler,
// in plain HTTP. They hang up on TLS.
func inMemory(t *testing.T, opts registry.Options, handler http.HandlerFunc) *registry.Client {
	const tlsHandshake = 0x16
	listener := pipes{conns: make(chan net.Conn), done: make(chan struct{})}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	opts.Insecure = []string{"r.example"}
	for i := range 64 {
		opts.Insecure = append(opts.Insecure, fmt.Sprintf("h%d.example", i))
	}
	if opts.LookupIP == nil {
		opts.LookupIP = func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("192.0.2.1")}, nil
		}
	}
	opts.Dial = func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			reader := bufio.NewReader(far)
			first, err := reader.Peek(1)
			if err != nil || first[0] == tlsHandshake {
				_ = far.Close()
				return
			}
			select {
			case listener.conns <- peeked{far, reader}:
			case <-listener.done:
				_ = far.Close()
			}
		}()
		return near, nil
	}
	client, err := registry.New(opts)
	require.NoError(t, err)
	t.Cleanup(func() {
		client.Close()
		_ = server.Close()
	})
	return client
}

func TestAnInsecureRegistryThatHangsUpOnTLSGetsPlainHTTP(t *testing.T) {
	client := inMemory(t, registry.Options{}, func(w http.ResponseWriter, _ *http.Request) { serveIndex(w) })
	_, err := client.Resolve(t.Context(), arch.Request{Image: "r.example/app"})
	require.NoError(t, err)
	_, err = client.Resolve(t.Context(), arch.Request{Image: "unlisted.example/app"})
	assert.ErrorIs(t, err, arch.ErrUnavailable)
}

func TestBehindAProxySilentDNSCostsAMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := inMemory(t, registry.Options{
			Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.example:3128"}),
			LookupIP: func(ctx context.Context, _ string) ([]netip.Addr, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			},
		}, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodConnect {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			serveIndex(w)
		})
		began := time.Now()
		for range 5 {
			_, err := client.Resolve(t.Context(), arch.Request{Image: "r.example/app"})
			require.NoError(t, err)
		}
		assert.Equal(t, time.Second, time.Since(began), "half a second for each of the two ports, once")
	})
}

func TestRetryAfterIsHonouredForAnyTrouble(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			var asked []time.Duration
			began := time.Now()
			client := inMemory(t, registry.Options{}, func(w http.ResponseWriter, _ *http.Request) {
				asked = append(asked, time.Since(began))
				if len(asked) > 1 {
					serveIndex(w)
					return
				}
				w.Header().Set("Retry-After", "7")
				w.WriteHeader(status)
			})
			_, err := arch.Retry(client, 15*time.Second).Resolve(t.Context(), arch.Request{Image: "r.example/app"})
			require.NoError(t, err)
			require.Len(t, asked, 2)
			assert.GreaterOrEqual(t, asked[1], 7*time.Second)
		})
	}
}

func TestTimeInTheQueueIsNotTheRegistrysFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := inMemory(t, registry.Options{}, func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(time.Second)
			serveIndex(w)
		})
		cache, err := arch.NewCache(client, arch.CacheOptions{})
		require.NoError(t, err)
		defer cache.Close()
		began := time.Now()
		var wg sync.WaitGroup
		for i := range 400 {
			wg.Go(func() {
				_, err := cache.Resolve(t.Context(), arch.Request{Image: fmt.Sprint("r.example/app:", i)})
				assert.NoError(t, err)
			})
		}
		wg.Wait()
		assert.Equal(t, 25*time.Second, time.Since(began))
	})
}

func TestAllRegistriesShareOneBudgetOfLookUps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		finish := make(chan struct{})
		client := inMemory(t, registry.Options{}, func(w http.ResponseWriter, r *http.Request) {
			if r.Host != "r.example" {
				running.Add(1)
				<-finish
			}
			serveIndex(w)
		})
		var wg sync.WaitGroup
		resolve := func(image string) {
			_, err := client.Resolve(t.Context(), arch.Request{Image: image})
			assert.NoError(t, err)
		}
		for i := range 640 {
			wg.Go(func() { resolve(fmt.Sprintf("h%d.example/app:%d", i%20, i)) })
		}
		synctest.Wait()
		assert.EqualValues(t, 256, running.Load())

		time.AfterFunc(time.Second, func() { finish <- struct{}{} })
		resolve("r.example/app") // it came last, and gets the first free slot
		close(finish)
		wg.Wait()
	})
}

func TestAllRegistriesShareOneBudgetOfBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var received atomic.Int32
		finish := make(chan struct{})
		padding := strings.Repeat(" ", 1<<20)
		client := inMemory(t, registry.Options{}, func(w http.ResponseWriter, r *http.Request) {
			if r.Host != "r.example" {
				_, _ = io.WriteString(w, padding)
				received.Add(1)
				<-finish
			}
			serveIndex(w)
		})
		var wg sync.WaitGroup
		for i := range 40 {
			wg.Go(func() {
				_, err := client.Resolve(t.Context(), arch.Request{Image: fmt.Sprintf("h%d.example/app", i)})
				assert.NoError(t, err)
			})
		}
		synctest.Wait()
		assert.EqualValues(t, 8, received.Load())
		_, err := client.Resolve(t.Context(), arch.Request{Image: "r.example/app"})
		require.NoError(t, err, "an ordinary document does not wait for them")
		close(finish)
		wg.Wait()
	})
}

func TestAMirrorsOutageOutweighsTheOriginsRefusal(t *testing.T) {
	var origin archtest.Resolver
	resolver, err := registry.UseMirrors(arch.ResolverFunc(func(ctx context.Context, req arch.Request) (arch.Resolution, error) {
		if strings.HasPrefix(req.Image, "mirror.example/") {
			return arch.Resolution{}, arch.ErrUnavailable
		}
		return origin.Resolve(ctx, req)
	}), registry.Mirror{From: "r.example", To: "mirror.example"})
	require.NoError(t, err)
	_, err = resolver.Resolve(t.Context(), arch.Request{Image: "r.example/app"})
	require.EqualError(t, err, "mirror: registry unavailable; not found")
	assert.True(t, arch.Temporary(err))
}
