package testcluster

import (
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/internal/serving/certs"
)

// TLS is an authority, and a certificate from it for loopback, in files.
type TLS struct {
	Authority                 certs.Pair
	CAFile, CertFile, KeyFile string
}

// NewTLS writes the files.
func NewTLS(t testing.TB) TLS {
	t.Helper()
	authority, err := certs.NewAuthority("test", 24*time.Hour)
	require.NoError(t, err)
	dir := t.TempDir()
	files := TLS{authority, WriteFile(t, "ca.crt", authority.Cert), filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")}
	files.Rotate(t)
	return files
}

// Rotate replaces the certificate and key, and returns the new ones.
func (f TLS) Rotate(t testing.TB) tls.Certificate {
	t.Helper()
	pair, err := f.Authority.Issue(24*time.Hour, "127.0.0.1", "localhost")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(f.CertFile, pair.Cert, 0o600))
	require.NoError(t, os.WriteFile(f.KeyFile, pair.Key, 0o600))
	parsed, err := pair.TLS()
	require.NoError(t, err)
	return parsed
}

// Flags make a binary serve the certificate.
func (f TLS) Flags() []string {
	return []string{"--tls-cert-file=" + f.CertFile, "--tls-private-key-file=" + f.KeyFile}
}

// Client trusts the authority, and makes a new connection for each request.
func (f TLS) Client(certificates ...tls.Certificate) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{RootCAs: f.Authority.Pool(), Certificates: certificates, MinVersion: tls.VersionTLS12},
	}}
}
