// Command archcheck says whether workloads can run on arm64 and, if not, what blocks them.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/term"
	"k8s.io/client-go/kubernetes"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/audit"
	"github.com/kubemoor/kubemoor/internal/cmd/cli"
	"github.com/kubemoor/kubemoor/internal/cmd/imageflags"
	"github.com/kubemoor/kubemoor/internal/cmd/kubeclient"
)

var command = cli.Command{
	Name: "archcheck",
	Help: `
Usage: archcheck [flags] [FILE|DIR|-]...

Says whether workloads can run on arm64 and, if not, which images block them.

Examples:
  helm template ./chart | archcheck --require=linux/arm64 -
  archcheck --image=nginx:1.27 --output=json
  archcheck --cluster --policy=placement.yaml

It exits with 1 if a workload misses --require, and with 2 for unreadable input or,
with --require, an image that could not be resolved. A registry that is down or
rate-limiting is tried again for up to --registry-timeout.`,
	TakesArgs: true,
	Setup:     setup,
}

func main() { command.Main() }

type options struct {
	refs, require     []string
	cluster           bool
	namespace, output string
	kubeconfig        *string
	policy            *imageflags.PolicyFlag
	images            *imageflags.Flags
}

func setup(flags *pflag.FlagSet) cli.Run {
	var o options
	flags.StringArrayVar(&o.refs, "image", nil, "check the image `REF`; repeatable")
	flags.BoolVar(&o.cluster, "cluster", false, "check a cluster's workloads")
	flags.StringVarP(&o.namespace, "namespace", "n", "", "with --cluster, only this namespace")
	o.kubeconfig = kubeclient.UserFlag(flags)
	flags.StringSliceVar(&o.require, "require", nil, "fail unless every workload runs on this `PLATFORM`; repeatable")
	flags.StringVarP(&o.output, "output", "o", "table", "table or json")
	o.policy = imageflags.AddPolicy(flags)
	o.images = imageflags.Add(flags)
	return o.run
}

func (o *options) run(ctx context.Context, env cli.Env) (err error) {
	opts := audit.Options{Concurrency: o.images.Concurrency()}
	for _, text := range o.require {
		platform, err := arch.ParsePlatform(text)
		if err != nil {
			return cli.BadInputf("--require: %w", err)
		}
		if err := platform.Check(); err != nil {
			env.Log.Warn("check --require", "warning", err)
		}
		opts.Targets = append(opts.Targets, platform)
	}
	if o.output != "table" && o.output != "json" {
		return cli.BadInputf("--output=%s is not table or json", o.output)
	}
	if len(env.Args)+len(o.refs) == 0 && !o.cluster {
		if isTerminal(env.Stdin) {
			return cli.BadInputf("name a file, a directory, --image or --cluster; see archcheck --help")
		}
		env.Args = []string{"-"}
	}
	var cluster kubernetes.Interface
	if o.cluster || *o.kubeconfig != "" {
		if cluster, _, err = kubeclient.ConnectUser(*o.kubeconfig, env.Log); err != nil {
			return err
		}
	}
	opts.Policy, err = o.policy.Read(ctx, cluster, env.Log)
	if err != nil {
		return err
	}
	resolver, err := o.images.Resolver(cluster, nil, nil) // the report has the failures
	if err != nil {
		return err
	}
	defer resolver.Close()

	workloads, unreadable := o.read(ctx, env, cluster)
	if isTerminal(env.Stderr) {
		opts.OnProgress = progress(env.Stderr)
	}
	report, err := audit.Check(ctx, arch.Retry(resolver, o.images.Timeout()), workloads, opts)
	if err != nil {
		return err
	}
	if err := o.print(report, env, unreadable == nil); err != nil {
		return err
	}
	return o.judge(report, unreadable)
}

func (o *options) read(ctx context.Context, env cli.Env, cluster kubernetes.Interface) ([]audit.Workload, error) {
	workloads, err := audit.ReadPaths(env.Args, env.Stdin)
	for _, ref := range o.refs {
		workloads = append(workloads, audit.Image(ref))
	}
	if o.cluster {
		running, listErr := audit.ReadCluster(ctx, cluster, o.namespace)
		workloads, err = append(workloads, running...), errors.Join(err, listErr)
	}
	return workloads, err
}

func (o *options) print(report audit.Report, env cli.Env, readAll bool) error {
	empty := len(report.Workloads) == 0
	if o.output == "table" {
		if empty && !readAll {
			return nil
		}
		return report.WriteTable(env.Stdout)
	}
	if empty && readAll {
		_ = report.WriteTable(env.Stderr)
	}
	encoder := json.NewEncoder(env.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

func (o *options) judge(report audit.Report, unreadable error) error {
	unresolved, blocked := len(report.Unresolved()), report.Count(audit.Blocked)
	switch {
	case unreadable != nil:
		return cli.BadInput(unreadable)
	case len(o.require) > 0 && unresolved > 0:
		return cli.BadInputf("images that could not be resolved: %d", unresolved)
	case len(o.require) > 0 && blocked > 0:
		return fmt.Errorf("workloads that cannot run on %v: %d", report.Targets, blocked)
	}
	return nil
}

func progress(w io.Writer) func(done, total int) {
	return func(done, total int) {
		_, _ = io.WriteString(w, "\r\x1b[K")
		if done < total {
			_, _ = fmt.Fprintf(w, "Resolving images: %d of %d", done, total)
		}
	}
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
