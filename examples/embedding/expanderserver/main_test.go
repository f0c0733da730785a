package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/expandertest"
	"github.com/kubemoor/kubemoor/expander/grpcclient"
	"github.com/kubemoor/kubemoor/expander/grpcserver"
)

// certificate saves httptest's, which is for 127.0.0.1.
func certificate(t *testing.T) (grpcserver.TLSFiles, *x509.CertPool) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	save := func(kind string, data []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}), 0o600))
		return path
	}
	pool := x509.NewCertPool()
	pool.AddCert(server.Certificate())
	return grpcserver.TLSFiles{Cert: save("CERTIFICATE", server.Certificate().Raw), Key: save("PRIVATE KEY", key)}, pool
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return listener
}

func inZone(zone string, nodes int) expander.Option {
	option := expandertest.Option(zone, nodes, expandertest.Pods(2, "1", "1Gi")...)
	option.Node.Labels[v1.LabelTopologyZone] = zone
	return option
}

func TestTheCustomRuleIsServedAndCounted(t *testing.T) {
	files, pool := certificate(t)
	listener := listen(t)
	metrics := listen(t)
	stopped := make(chan error, 1)
	go func() { stopped <- serve(t.Context(), listener, metrics, files) }()
	t.Cleanup(func() { assert.NoError(t, <-stopped) })

	client, err := grpcclient.New(listener.Addr().String(), grpcclient.Options{TLS: &tls.Config{RootCAs: pool}, Timeout: time.Minute})
	require.NoError(t, err)
	defer func() { assert.NoError(t, client.Close()) }()
	result, err := client.BestOptions(t.Context(), []expander.Option{inZone("eu-west-1a", 3), inZone("eu-west-1b", 2), inZone("eu-west-1c", 1)})
	require.NoError(t, err)
	assert.Equal(t, []string{"eu-west-1b"}, result.IDs())
	result, err = client.BestOptions(t.Context(), []expander.Option{inZone("eu-west-1c", 1)})
	require.NoError(t, err)
	assert.Empty(t, result.Best, "the rule is hard")

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		reply, err := http.Get("http://" + metrics.Addr().String())
		require.NoError(t, err)
		defer func() { _ = reply.Body.Close() }()
		page, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		assert.Contains(t, string(page), "kubemoor_expander_refusals_total 1\n")
	}, time.Minute, 10*time.Millisecond)
}
