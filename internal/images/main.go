// Command images builds the binaries' multi-arch images and pushes them, without a container engine.
package main

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/spf13/pflag"

	"github.com/kubemoor/kubemoor/internal/cmd/cli"
)

var (
	programs      = []string{"archcheck", "archmove", "consumer", "expander", "extender", "loadctl", "nanny", "quickstart", "simulator", "webhook"}
	architectures = []string{"amd64", "arm64"}
	// bundles are where Debian and Alpine, Fedora, and macOS keep their authorities.
	bundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}
)

type options struct {
	repository, tag, bundle string
	insecure                bool
}

func main() {
	cli.Command{
		Name: "images",
		Help: `
Usage: go run ./internal/images --repository=HOST/PATH [flags] [NAME...]

Pushes HOST/PATH/NAME:TAG for each binary, or for those named, for linux/amd64 and
linux/arm64. It logs in as Docker would.

Example:
  go run ./internal/images --repository=registry.example/kubemoor --tag=v1 webhook nanny`,
		TakesArgs: true,
		Setup: func(flags *pflag.FlagSet) cli.Run {
			o := new(options)
			flags.StringVar(&o.repository, "repository", "", "where to push (required)")
			flags.StringVar(&o.tag, "tag", "latest", "the images' tag")
			flags.StringVar(&o.bundle, "ca-bundle", "", "the certificate authorities to put in the images (default: this machine's)")
			flags.BoolVar(&o.insecure, "insecure", false, "allow plain HTTP")
			return o.run
		},
	}.Main()
}

func (o *options) authorities() ([]byte, error) {
	for _, path := range bundles {
		if data, _ := os.ReadFile(cmp.Or(o.bundle, path)); x509.NewCertPool().AppendCertsFromPEM(data) {
			return data, nil
		}
	}
	return nil, cli.BadInputf("found no PEM certificates in %s; see --ca-bundle", cmp.Or(o.bundle, strings.Join(bundles, ", ")))
}

func (o *options) reference(program string) (name.Tag, error) {
	opts := []name.Option{name.StrictValidation}
	if o.insecure {
		opts = append(opts, name.Insecure)
	}
	tag, err := name.NewTag(strings.TrimRight(o.repository, "/")+"/"+program+":"+o.tag, opts...)
	if err != nil || o.repository == "" {
		return tag, cli.BadInputf("--repository=%s and --tag=%s are not HOST/PATH and a tag", o.repository, o.tag)
	} else if !slices.Contains(programs, program) {
		return tag, cli.BadInputf("%q is none of %s", program, strings.Join(programs, ", "))
	}
	return tag, nil
}

func (o *options) run(ctx context.Context, env cli.Env) error {
	if len(env.Args) == 0 {
		env.Args = programs
	}
	authorities, err := o.authorities()
	if err != nil {
		return err
	}
	var tags []name.Tag
	for _, program := range env.Args {
		tag, err := o.reference(program)
		if err != nil {
			return err
		}
		tags = append(tags, tag)
	}
	dir, err := os.MkdirTemp("", "kubemoor-images")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := o.compile(ctx, env, dir); err != nil {
		return err
	}
	for i, program := range env.Args {
		index, err := newIndex(dir, program, authorities)
		if err != nil {
			return err
		}
		if err := remote.WriteIndex(tags[i], index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("pushing %s: %w", tags[i], err)
		}
		_, _ = fmt.Fprintln(env.Stdout, tags[i])
	}
	return nil
}

func (o *options) compile(ctx context.Context, env cli.Env, dir string) error {
	linker := "-ldflags=-s"
	if o.tag != "latest" {
		linker += " " + cli.VersionFlag(o.tag)
	}
	for _, architecture := range architectures {
		env.Log.Info("compiling", "architecture", architecture)
		build := exec.CommandContext(ctx, "go", "build", "-race=false", "-trimpath", linker, "-o", filepath.Join(dir, architecture)+string(filepath.Separator))
		for _, program := range env.Args {
			build.Args = append(build.Args, "github.com/kubemoor/kubemoor/examples/"+program)
		}
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture)
		build.Stderr = env.Stderr
		if err := build.Run(); err != nil {
			return fmt.Errorf("compiling for linux/%s: %w", architecture, err)
		}
	}
	return nil
}
