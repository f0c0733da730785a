// Package tlsfiles serves TLS from files that may be replaced at any time.
package tlsfiles

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
)

// Source names the files. Each handshake uses what they hold at that moment or, while
// they are broken or half replaced, the last good set.
type Source struct {
	Cert, Key string
	// Certificate, if set, stands in for Cert and Key.
	Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// ClientCA, if set, verifies a client's certificate if it shows one.
	ClientCA string
}

// Config fails if the files are not good now.
func (s Source) Config(log *slog.Logger) (*tls.Config, error) {
	if s.Certificate == nil && (s.Cert == "" || s.Key == "") {
		return nil, errors.New("TLS needs both a certificate file and a key file")
	}
	r := &reloader{source: s, log: log}
	if _, err := r.reload(); err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: r.current}, nil
}

type reloader struct {
	source Source
	log    *slog.Logger

	mu       sync.Mutex
	contents [][]byte
	config   *tls.Config
}

func (r *reloader) current(*tls.ClientHelloInfo) (*tls.Config, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	changed, err := r.reload()
	if changed && err != nil {
		r.log.Warn("keeping the last good TLS files", "error", err)
	} else if changed {
		r.log.Info("reloaded the TLS files")
	}
	return r.config, nil
}

// reload compares contents, since times and sizes miss a Secret's symlink swap.
func (r *reloader) reload() (changed bool, err error) {
	contents := make([][]byte, 3)
	for i, path := range []string{r.source.Cert, r.source.Key, r.source.ClientCA} {
		if path != "" && err == nil {
			contents[i], err = os.ReadFile(path)
		}
	}
	changed = !slices.EqualFunc(contents, r.contents, bytes.Equal)
	r.contents = contents
	if !changed || err != nil {
		return changed, err
	}
	config, err := r.source.parse(contents[0], contents[1], contents[2])
	if err != nil {
		return true, err
	}
	r.config = config
	return true, nil
}

func (s Source) parse(cert, key, clientCA []byte) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.Certificate, NextProtos: []string{"h2", "http/1.1"}}
	if s.Certificate == nil {
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", s.Cert, s.Key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if s.ClientCA != "" {
		config.ClientAuth = tls.VerifyClientCertIfGiven
		config.ClientCAs = x509.NewCertPool()
		if !config.ClientCAs.AppendCertsFromPEM(clientCA) {
			return nil, fmt.Errorf("%s holds no PEM certificate", s.ClientCA)
		}
	}
	return config, nil
}
