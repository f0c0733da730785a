// Command simulator shows what scheduler extenders decide.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archext"
	"github.com/kubemoor/kubemoor/arch/registry"
	"github.com/kubemoor/kubemoor/arch/registry/registrytest"
	"github.com/kubemoor/kubemoor/internal/cmd/cli"
	"github.com/kubemoor/kubemoor/internal/cmd/imageflags"
	"github.com/kubemoor/kubemoor/internal/files/textfile"
	"github.com/kubemoor/kubemoor/schedext"
	"github.com/kubemoor/kubemoor/schedext/simulator"
)

var command = cli.Command{
	Name: "simulator",
	Help: `
Usage: simulator run|serve|record [flags]

Shows what kube-scheduler extenders decide about each pod.

Examples:
  simulator serve
  kubectl get nodes,pods -A -o yaml | simulator run --config=scheduler.yaml -f - -f new.yaml
  simulator record --config=scheduler.yaml --kubeconfig=FILE > recorded-scheduler.yaml`,
	Subcommands: []cli.Command{runCommand, serveCommand, recordCommand},
}

func main() { command.Main() }

var (
	//go:embed sample-config.yaml
	sampleConfig []byte
	//go:embed sample-cluster.yaml
	sampleCluster string
)

// setup is what run and serve share.
type setup struct {
	config  string
	files   []string
	opts    simulator.Options
	decider *arch.DeciderOptions
	images  *imageflags.Flags
}

func (s *setup) add(flags *pflag.FlagSet, history int64) {
	flags.StringVar(&s.config, "config", "", "a KubeSchedulerConfiguration (default: the built-in architecture extender, at http://kubemoor/scheduler)")
	flags.StringArrayVarP(&s.files, "filename", "f", nil, "a file or directory of nodes, pods and workloads, or - for stdin (repeatable)")
	flags.Uint64Var(&s.opts.Seed, "seed", 0, "decides between equally good nodes")
	flags.Int64Var(&s.opts.HistoryBytes, "history-bytes", history, "memory for whole results; older ones keep 20 entries a list")
	s.decider, s.images = imageflags.AddDecider(flags), imageflags.Add(flags)
}

func readConfig(path string) (*schedulerv1.KubeSchedulerConfiguration, error) {
	text := sampleConfig
	if path != "" {
		var err error
		if text, err = textfile.ReadFile(path, 1<<20); err != nil {
			return nil, cli.BadInput(err)
		}
	}
	config, err := simulator.ParseConfig(text)
	if err != nil {
		return nil, cli.BadInputf("%s: %w", cmp.Or(path, "the sample configuration"), err)
	}
	return config, nil
}

// with makes a simulator that holds the files, and has the architecture extender inside.
func (s *setup) with(ctx context.Context, env cli.Env, use func(*simulator.Simulator) error) error {
	config, err := readConfig(s.config)
	if err != nil {
		return err
	}
	outside, err := s.images.Resolver(nil, env.Log, nil)
	if err != nil {
		return err
	}
	defer outside.Close()
	sample := registrytest.Start(registrytest.Options{})
	defer sample.Close()
	inside, err := sampleResolver(ctx, sample)
	if err != nil {
		return err
	}
	defer inside.Close()
	decider, err := imageflags.NewDecider(arch.ResolverFunc(func(ctx context.Context, r arch.Request) (arch.Resolution, error) {
		if name, ok := strings.CutPrefix(r.Image, "registry.example/"); ok {
			return inside.Resolve(ctx, arch.Request{Image: sample.Image(name)})
		}
		return outside.Resolve(ctx, r)
	}), *s.decider, env.Log)
	if err != nil {
		return err
	}
	sim, err := simulator.New(config, s.opts)
	if err != nil {
		return cli.BadInput(err)
	}
	extender, err := schedext.NewHandler(archext.New(decider).Routes(), schedext.HandlerOptions{Prefix: "/scheduler", Nodes: sim})
	if err != nil {
		return err
	}
	sim.Handle("http://kubemoor/scheduler", extender)
	if paths := slices.Concat(s.files, env.Args); len(paths) > 0 {
		if err := sim.LoadPaths(paths, env.Stdin); err != nil {
			return cli.BadInput(err)
		}
	}
	return use(sim)
}

func sampleResolver(ctx context.Context, sample *registrytest.Registry) (*arch.Cache, error) {
	for name, platforms := range map[string][]string{
		"shop/web:1": {"linux/amd64", "linux/arm64"}, "shop/legacy:1": {"linux/amd64"}, "shop/encoder:1": {"linux/arm64"},
	} {
		if _, err := sample.Push(ctx, name, platforms...); err != nil {
			return nil, err
		}
	}
	client, err := registry.New(registry.Options{Insecure: []string{sample.Host}})
	if err != nil {
		return nil, err
	}
	return arch.NewCache(client, arch.CacheOptions{})
}
