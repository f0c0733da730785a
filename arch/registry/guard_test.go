package registry_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/registry"
	"github.com/kubemoor/kubemoor/arch/registry/registrytest"
)

// stubbed resolves an image with DNS giving ip for every name, and with a dialer
// that connects only to the test's own registry. It returns what else was dialled.
func stubbed(t *testing.T, image, ip string, insecure []string, own string) (dialled []string, err error) {
	client, err := registry.New(registry.Options{
		Insecure: insecure,
		LookupIP: func(context.Context, string) ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr(ip)}, nil },
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == own {
				return new(net.Dialer).DialContext(ctx, network, address)
			}
			dialled = append(dialled, address)
			return nil, errors.New("stub dialer")
		},
	})
	require.NoError(t, err)
	defer client.Close()
	_, err = client.Resolve(t.Context(), arch.Request{Image: image})
	return dialled, err
}

func TestTheGuardRefusesAtDialTime(t *testing.T) {
	for _, ip := range []string{
		"169.254.169.254", "127.0.0.1", "127.9.9.9", "::1", "fe80::1%eth0", "0.0.0.0", "::", "::ffff:169.254.169.254",
		"::ffff:127.0.0.1", "64:ff9b::a9fe:a9fe", "fd00:ec2::254", "100.100.100.200", "224.0.0.1",
	} {
		dialled, err := stubbed(t, "registry.example/app", ip, []string{"registry.example:5000"}, "")
		require.ErrorIs(t, err, arch.ErrDenied, ip)
		assert.Empty(t, dialled, ip)
	}
	dialled, err := stubbed(t, "registry.example/app", "169.254.169.254", []string{"registry.example"}, "")
	require.ErrorIs(t, err, arch.ErrDenied, "listing a host does not open link-local addresses")
	assert.Empty(t, dialled)

	dialled, err = stubbed(t, "registry.local/app", "10.1.2.3", nil, "")
	require.ErrorIs(t, err, arch.ErrUnavailable)
	assert.Equal(t, []string{"10.1.2.3:443"}, dialled, "a private address is fine, and gets HTTPS only")
}

func TestTheGuardCoversRedirectsAndRealms(t *testing.T) {
	reg := registrytest.Start(registrytest.Options{})
	defer reg.Close()
	for target, ip := range map[string]string{
		"https://169.254.169.254/x?sig=s3cret": "10.0.0.1", "https://127.0.0.1:1/x": "10.0.0.1",
		"https://innocent.example/x": "169.254.169.254", "http://plain.example/x": "10.0.0.1",
	} {
		for header, c := range map[string]struct {
			value  string
			status int
		}{"Location": {target, 307}, "WWW-Authenticate": {`Bearer realm="` + target + `"`, 401}} {
			reg.SetFault(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
				w.Header().Set(header, c.value)
				w.WriteHeader(c.status)
			})
			dialled, err := stubbed(t, reg.Image("app"), ip, []string{reg.Host}, reg.Host)
			require.ErrorIs(t, err, arch.ErrDenied, "%s %s", header, target)
			assert.NotContains(t, err.Error(), "s3cret")
			assert.Empty(t, dialled)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, host := range []string{"", "http://host:5000", "host:5000/path", "host:port"} {
		_, err := registry.New(registry.Options{Insecure: []string{host}})
		assert.ErrorContains(t, err, "is not HOST:PORT", host)
	}
}
