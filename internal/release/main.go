// Command release makes everything that a release consists of.
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubemoor/kubemoor/internal/cmd/cli"
)

const module = "github.com/kubemoor/kubemoor"

type options struct {
	repository, tag, dir string
	platforms            []string
	insecure             bool
}

func main() {
	cli.Command{
		Name: "release",
		Help: `
Usage: go run ./internal/release --tag=vX.Y.Z --repository=HOST/PATH [flags]

Pushes the images, and writes the chart's archive, archcheck and archmove for each
platform, and their checksums. Run it in the repository's root. It needs helm.

Example:
  go run ./internal/release --tag=v1.0.0 --repository=registry.example/kubemoor`,
		Setup: func(flags *pflag.FlagSet) cli.Run {
			o := new(options)
			everywhere := []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}
			flags.StringVar(&o.repository, "repository", "", "where to push the images (required)")
			flags.StringVar(&o.tag, "tag", "", "the version, such as v1.0.0 (required)")
			flags.StringVar(&o.dir, "output", "dist", "a new or empty directory for the files")
			flags.StringSliceVar(&o.platforms, "platforms", everywhere, "those of archcheck and archmove")
			flags.BoolVar(&o.insecure, "insecure", false, "allow plain HTTP")
			return o.run
		},
	}.Main()
}

var version = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[\w.]+)?$`)

// run pushes last, so that a release which fails leaves nothing published.
func (o *options) run(ctx context.Context, env cli.Env) error {
	if !version.MatchString(o.tag) || o.repository == "" {
		return cli.BadInputf("give --repository, and a --tag such as v1.0.0")
	}
	if entries, _ := os.ReadDir(o.dir); len(entries) > 0 {
		return cli.BadInputf("%s is not empty", o.dir)
	}
	if err := os.MkdirAll(o.dir, 0o755); err != nil {
		return err
	}
	if err := o.packChart(ctx, env); err != nil {
		return fmt.Errorf("the chart: %w", err)
	}
	for _, platform := range o.platforms {
		if err := o.compile(ctx, env, platform); err != nil {
			return fmt.Errorf("compiling for %s: %w", platform, err)
		}
	}
	if err := o.writeChecksums(); err != nil {
		return err
	}
	return command(ctx, env, "go", "run", module+"/internal/images", "--repository="+o.repository, "--tag="+o.tag, fmt.Sprint("--insecure=", o.insecure)).Run()
}

func command(ctx context.Context, env cli.Env, program string, args ...string) *exec.Cmd {
	c := exec.CommandContext(ctx, program, args...)
	c.Stdout = env.Stdout
	c.Stderr = env.Stderr
	return c
}

// packChart makes the release's images the chart's default.
func (o *options) packChart(ctx context.Context, env cli.Env) error {
	dir, err := os.MkdirTemp("", "kubemoor-chart")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.CopyFS(dir, os.DirFS("examples/chart")); err != nil {
		return err
	}
	path := filepath.Join(dir, "values.yaml")
	values, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	own := strings.Replace(string(values), "repository: registry.example/kubemoor", fmt.Sprintf("repository: %q", o.repository), 1)
	if err := os.WriteFile(path, []byte(own), 0o644); err != nil {
		return err
	}
	return command(ctx, env, "helm", "package", dir, "--version="+o.tag[1:], "--app-version="+o.tag, "--destination="+o.dir).Run()
}

func (o *options) compile(ctx context.Context, env cli.Env, platform string) error {
	env.Log.Info("compiling", "platform", platform)
	system, architecture, _ := strings.Cut(platform, "/")
	for _, program := range []string{"archcheck", "archmove"} {
		name := program + "-" + system + "-" + architecture
		if system == "windows" {
			name += ".exe"
		}
		build := command(ctx, env, "go", "build", "-race=false", "-trimpath", "-ldflags=-s "+cli.VersionFlag(o.tag), "-o", filepath.Join(o.dir, name), module+"/examples/"+program)
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
		if err := build.Run(); err != nil {
			return err
		}
	}
	return nil
}

// writeChecksums uses the format of "sha256sum -c".
func (o *options) writeChecksums() error {
	entries, err := os.ReadDir(o.dir)
	if err != nil {
		return err
	}
	var sums []byte
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(o.dir, entry.Name()))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), entry.Name())
	}
	return os.WriteFile(filepath.Join(o.dir, "SHA256SUMS"), sums, 0o644)
}
