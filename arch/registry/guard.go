package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/kubemoor/kubemoor/arch"
)

const (
	maxRedirects   = 5
	maxHeaderBytes = 64 << 10
	dialTimeout    = 5 * time.Second
	// Behind a proxy, local DNS often never answers. It gets this long, and a name
	// that timed out is then left to the proxy for noDNSFor.
	proxiedDNSTimeout = 500 * time.Millisecond
	noDNSFor          = time.Minute
	// maxStreamBytes is what HTTP/2 may buffer of an answer that is not being read yet.
	maxStreamBytes = 128 << 10
	// maxLayerStreamBytes is the same for a layer, of which only a few are read at once.
	maxLayerStreamBytes = 2 << 20
)

var (
	// Cloud metadata services outside the link-local ranges, and "this network".
	forbidden = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.100.100.200/32"),
		netip.MustParsePrefix("168.63.129.16/32"),
		netip.MustParsePrefix("fd00:ec2::/32"),
		netip.MustParsePrefix("fd20:ce::254/128"),
	}
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

// guard is the transport of every request, redirects and token realms included.
// It checks the very address that it dials, so DNS cannot change its mind between.
type guard struct {
	insecure        []string // HOST:PORT
	dial            func(ctx context.Context, network, address string) (net.Conn, error)
	lookupIP        func(ctx context.Context, host string) ([]netip.Addr, error)
	direct, proxied *http.Transport
	// noDNS holds the hosts for which local DNS timed out, and when.
	noDNS *lru.Cache[string, time.Time]
}

func newGuard(opts Options, streamBytes int) (*guard, error) {
	noDNS, err := lru.New[string, time.Time](1024)
	if err != nil {
		return nil, err
	}
	g := &guard{dial: opts.Dial, lookupIP: opts.LookupIP, noDNS: noDNS}
	for _, host := range opts.Insecure {
		u, err := url.Parse("//" + strings.ToLower(host))
		if err != nil || u.Hostname() == "" || u.Host != strings.ToLower(host) {
			return nil, fmt.Errorf("insecure registry %q is not HOST:PORT, without a scheme or path", host)
		}
		if u.Port() == "" {
			g.insecure = append(g.insecure, net.JoinHostPort(u.Hostname(), "80"), net.JoinHostPort(u.Hostname(), "443"))
		} else {
			g.insecure = append(g.insecure, u.Host)
		}
	}
	if g.dial == nil {
		g.dial = new(net.Dialer).DialContext
	}
	if g.lookupIP == nil {
		g.lookupIP = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	transport := func() *http.Transport {
		return &http.Transport{
			TLSClientConfig:        &tls.Config{RootCAs: opts.RootCAs, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout:    10 * time.Second,
			ForceAttemptHTTP2:      true,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: 15 * time.Second, MaxReceiveBufferPerStream: streamBytes},
			MaxIdleConns:           256,
			MaxIdleConnsPerHost:    opts.Concurrency,
			IdleConnTimeout:        90 * time.Second,
			MaxResponseHeaderBytes: maxHeaderBytes,
		}
	}
	g.direct = transport()
	g.proxied = transport()
	g.direct.DialContext = g.dialChecked
	g.proxied.DialContext = g.dial
	g.proxied.Proxy = http.ProxyFromEnvironment
	if opts.Proxy != nil {
		g.proxied.Proxy = opts.Proxy
	}
	return g, nil
}

func (g *guard) listed(hostPort string) bool {
	return slices.Contains(g.insecure, strings.ToLower(hostPort))
}

func hostPort(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Host
	case u.Scheme == "http":
		return net.JoinHostPort(u.Hostname(), "80")
	}
	return net.JoinHostPort(u.Hostname(), "443")
}

func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	target := hostPort(req.URL)
	if req.URL.Scheme != "https" && !g.listed(target) {
		return nil, &refusal{fmt.Sprintf("%.100s is not HTTPS, and is not listed as an insecure registry", target)}
	}
	proxy, err := g.proxied.Proxy(req)
	if err != nil {
		return nil, errors.New("the proxy setting is not a URL") // err would quote its password
	}
	if proxy == nil {
		return g.direct.RoundTrip(req)
	}
	if err := g.checkProxied(req.Context(), target); err != nil {
		return nil, err
	}
	return g.proxied.RoundTrip(req)
}

// checkProxied refuses a target only if local DNS shows that it is off limits. The
// proxy does the dialling, and may know names that this host does not.
func (g *guard) checkProxied(ctx context.Context, target string) error {
	timedOut, ok := g.noDNS.Get(target)
	if ok && time.Since(timedOut) < noDNSFor {
		return nil
	}
	brief, cancel := context.WithTimeout(ctx, proxiedDNSTimeout)
	defer cancel()
	_, err := g.addresses(brief, target)
	if errors.Is(err, arch.ErrDenied) {
		return err
	}
	if err != nil && brief.Err() != nil && ctx.Err() == nil {
		g.noDNS.Add(target, time.Now())
	}
	return nil
}

func (g *guard) CloseIdleConnections() {
	g.direct.CloseIdleConnections()
	g.proxied.CloseIdleConnections()
}

func (g *guard) dialChecked(ctx context.Context, network, target string) (conn net.Conn, err error) {
	addresses, err := g.addresses(ctx, target)
	for _, address := range addresses {
		attempt, cancel := context.WithTimeout(ctx, dialTimeout)
		conn, err = g.dial(attempt, network, address)
		cancel()
		if err == nil {
			break
		}
	}
	return conn, err
}

// addresses resolves HOST:PORT, and refuses it if any of its addresses is off limits.
func (g *guard) addresses(ctx context.Context, target string) ([]string, error) {
	host, port, err := net.SplitHostPort(target)
	if err != nil {
		return nil, err
	}
	var ips []netip.Addr
	if ip, err := netip.ParseAddr(host); err == nil {
		ips = append(ips, ip)
	} else if ips, err = g.lookupIP(ctx, host); err != nil {
		return nil, err
	}
	if len(ips) == 0 {
		return nil, fmt.Errorf("%s has no address", host)
	}
	var addresses []string
	for _, ip := range ips {
		to := destination(ip)
		switch {
		case to.IsLinkLocalUnicast(), to.IsMulticast(), to.IsUnspecified(),
			slices.ContainsFunc(forbidden, func(p netip.Prefix) bool { return p.Contains(to) }):
			return nil, &refusal{fmt.Sprintf("%.100s is a link-local or reserved address", target)}
		case to.IsLoopback() && !g.listed(target):
			return nil, &refusal{fmt.Sprintf("%.100s is a loopback address, and is not listed as an insecure registry", target)}
		}
		addresses = append(addresses, net.JoinHostPort(ip.Unmap().String(), port))
	}
	return addresses, nil
}

// destination unwraps an IPv4 address that is written as IPv6.
func destination(ip netip.Addr) netip.Addr {
	ip = ip.WithZone("").Unmap()
	if nat64.Contains(ip) {
		b := ip.As16()
		return netip.AddrFrom4([4]byte(b[12:]))
	}
	return ip
}

// checkRedirect keeps credentials at the host and port that they were meant for.
// net/http alone would pass them to subdomains and other ports.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	req.Header.Del("Referer")
	if hostPort(req.URL) != hostPort(via[0].URL) || req.URL.Scheme != via[0].URL.Scheme {
		if req.Method == http.MethodPost {
			return &refusal{"the token realm redirects a credential to another host"}
		}
		req.Header.Del("Authorization")
	}
	return nil
}

// refusal is the guard's own "no".
type refusal struct{ why string }

func (r *refusal) Error() string { return arch.ErrDenied.Error() + ": " + r.why }
func (r *refusal) Unwrap() error { return arch.ErrDenied }
