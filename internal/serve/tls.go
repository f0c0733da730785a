package serve

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"sync"

	"github.com/spf13/pflag"

	"github.com/kubemoor/kubemoor/internal/cli"
)

// TLSFiles are the TLS flags.
type TLSFiles struct {
	Cert, Key, ClientCA string
}

// AddFlags declares them.
func (f *TLSFiles) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.Cert, "tls-cert-file", "", "serve TLS with this certificate chain; reloaded when it changes")
	flags.StringVar(&f.Key, "tls-private-key-file", "", "the certificate's private key")
	flags.StringVar(&f.ClientCA, "client-ca-file", "", "require a client certificate from one of these authorities, except for health and metrics")
}

// Config returns nil if no file is named. Otherwise each handshake uses what the
// files hold at that moment or, while they are broken or half replaced, the last
// good set. A client certificate is verified if given; see [TLSFiles.Guard].
func (f TLSFiles) Config(log *slog.Logger) (*tls.Config, error) {
	if f == (TLSFiles{}) {
		return nil, nil
	}
	if f.Cert == "" || f.Key == "" {
		return nil, cli.BadInputf("TLS needs both --tls-cert-file and --tls-private-key-file")
	}
	return (&reloader{files: f}).start(log)
}

// ConfigWith is Config for a server that has its certificate from elsewhere. Of the
// files, only the client CA is used.
func (f TLSFiles) ConfigWith(certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error), log *slog.Logger) (*tls.Config, error) {
	return (&reloader{files: TLSFiles{ClientCA: f.ClientCA}, certificate: certificate}).start(log)
}

func (r *reloader) start(log *slog.Logger) (*tls.Config, error) {
	if _, err := r.reload(); err != nil {
		return nil, cli.BadInput(err)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if changed, err := r.reload(); changed && err != nil {
			log.Warn("keeping the last good TLS files", "error", err)
		} else if changed {
			log.Info("reloaded the TLS files")
		}
		return r.config, nil
	}}, nil
}

// Guard refuses clients without a certificate, if there is a client CA. It wraps
// single routes, because the kubelet's probes have no certificate to show.
func (f TLSFiles) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f.ClientCA != "" && (r.TLS == nil || len(r.TLS.VerifiedChains) == 0) {
			http.Error(w, "a client certificate is required", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

type reloader struct {
	files TLSFiles
	// certificate, if set, stands in for the certificate and key files.
	certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)

	mu       sync.Mutex
	contents [][]byte
	config   *tls.Config
}

// reload compares contents, since times and sizes miss a Secret's symlink swap.
func (r *reloader) reload() (changed bool, err error) {
	contents := make([][]byte, 3)
	for i, path := range []string{r.files.Cert, r.files.Key, r.files.ClientCA} {
		if path != "" && err == nil {
			contents[i], err = os.ReadFile(path)
		}
	}
	changed = !slices.EqualFunc(contents, r.contents, bytes.Equal)
	r.contents = contents
	if !changed || err != nil {
		return changed, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: r.certificate, NextProtos: []string{"h2", "http/1.1"}}
	if r.certificate == nil {
		pair, err := tls.X509KeyPair(contents[0], contents[1])
		if err != nil {
			return true, fmt.Errorf("%s and %s: %w", r.files.Cert, r.files.Key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if r.files.ClientCA != "" {
		config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, x509.NewCertPool()
		if !config.ClientCAs.AppendCertsFromPEM(contents[2]) {
			return true, fmt.Errorf("%s holds no PEM certificate", r.files.ClientCA)
		}
	}
	r.config = config
	return true, nil
}
