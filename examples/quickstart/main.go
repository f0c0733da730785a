// Command quickstart tells kubemoor's whole story on loopback, with no cluster: load
// rises, replicas go Pending, the expander buys nodes, the extender places the pods,
// and the nanny resizes an add-on. Then running workloads move to arm64. It uses only public packages.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/registry"
	"github.com/kubemoor/kubemoor/arch/registry/registrytest"
)

// group is a node group, with a made-up hourly price.
type group struct {
	id, platform string
	cores        int64
	hourly       float64
}

var groups = []group{
	{"intel", "linux/amd64", 4, 0.20},
	{"intel-large", "linux/amd64", 16, 0.84},
	{"graviton", "linux/arm64", 4, 0.16},
}

func groupNamed(id string) group {
	return groups[slices.IndexFunc(groups, func(g group) bool { return g.id == id })]
}

var images = map[string][]string{
	"shop/web:1":     {"linux/amd64", "linux/arm64"},
	"shop/search:1":  {"linux/amd64", "linux/arm64"},
	"shop/billing:1": {"linux/amd64"},
}

func main() {
	flags := pflag.NewFlagSet("quickstart", pflag.ExitOnError)
	flags.Usage = func() {
		fmt.Println("Usage: quickstart [--version]\n\nTells kubemoor's story in a simulated cluster. Example:\n  quickstart")
	}
	version := flags.Bool("version", false, "print the version and exit")
	flags.String("log-format", "text", "has no effect, since nothing is logged")
	_ = flags.Parse(os.Args[1:]) // exits on an error
	if info, ok := debug.ReadBuildInfo(); *version && ok {
		fmt.Println("kubemoor quickstart", info.Main.Version)
	} else if flags.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "quickstart takes no arguments")
		os.Exit(2)
	} else if err := run(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "quickstart:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) error {
	reg := registrytest.Start(registrytest.Options{Bearer: true})
	defer reg.Close()
	for name, platforms := range images {
		if _, err := reg.Push(ctx, name, platforms...); err != nil {
			return err
		}
	}
	client, err := registry.New(registry.Options{Insecure: []string{reg.Host}})
	if err != nil {
		return err
	}
	defer client.Close()
	// Pods name their images without the registry's address.
	cache, err := arch.NewCache(arch.ResolverFunc(func(ctx context.Context, r arch.Request) (arch.Resolution, error) {
		r.Image = reg.Image(r.Image)
		return client.Resolve(ctx, r)
	}), arch.CacheOptions{})
	if err != nil {
		return err
	}
	defer cache.Close()

	var timeline strings.Builder
	mixed, err := tell(ctx, cache, groups, &timeline)
	if err != nil {
		return err
	}
	amd64Only, err := tell(ctx, cache, groups[:2], new(strings.Builder))
	if err != nil {
		return err
	}
	fmt.Fprintf(&timeline, "\nHourly cost at the sample prices: $%.2f, against $%.2f with amd64 only (%.0f%% less).\n", mixed, amd64Only, 100*(1-mixed/amd64Only))
	if err := tellMove(ctx, cache, &timeline); err != nil {
		return err
	}
	_, err = io.WriteString(out, timeline.String())
	return err
}
