// Command quickstart runs a registry and the extender on loopback, and prints where
// some pods can go, and why. It needs no cluster.
package main

import (
	"context"
	"fmt"
	"io"
	"net/http/httptest"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archext"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/registry"
	"github.com/kubemoor/kubemoor/arch/registry/registrytest"
	"github.com/kubemoor/kubemoor/internal/cli"
	"github.com/kubemoor/kubemoor/schedext"
)

func main() {
	cli.Command{Name: "quickstart", Help: "Usage: quickstart", Setup: func(*pflag.FlagSet) cli.Run {
		return func(ctx context.Context, env cli.Env) error { return run(ctx, env.Stdout) }
	}}.Main()
}

func run(ctx context.Context, out io.Writer) error {
	reg := registrytest.Start(registrytest.Options{Bearer: true})
	defer reg.Close()
	for name, platforms := range map[string][]string{
		"shop/web:1": {"linux/amd64", "linux/arm64"}, "shop/legacy:1": {"linux/amd64"}, "shop/encoder:1": {"linux/arm64"},
	} {
		if _, err := reg.Push(ctx, name, platforms...); err != nil {
			return err
		}
	}
	resolver, err := registry.New(registry.Options{Insecure: []string{reg.Host}})
	if err != nil {
		return err
	}
	decider, err := arch.NewDecider(resolver, arch.DeciderOptions{Prefer: []string{"arm64"}})
	if err != nil {
		return err
	}
	handler, err := schedext.NewHandler(archext.New(decider).Routes(), schedext.HandlerOptions{})
	if err != nil {
		return err
	}
	server := httptest.NewServer(handler)
	defer server.Close()
	scheduler, err := schedext.NewClient(server.URL, schedext.ClientOptions{FilterVerb: "predicates/arch", PrioritizeVerb: "priorities/arch"})
	if err != nil {
		return err
	}
	nodes := []*v1.Node{archtest.Node("intel", "linux/amd64"), archtest.Node("graviton", "linux/arm64")}
	for _, pod := range []*v1.Pod{
		archtest.Pod("web", reg.Image("shop/web:1")),
		archtest.Pod("billing", reg.Image("shop/web:1"), reg.Image("shop/legacy:1")),
		archtest.Pod("clash", reg.Image("shop/encoder:1"), reg.Image("shop/legacy:1")),
	} {
		verdicts, err := scheduler.Filter(ctx, pod, nodes)
		if err != nil {
			return err
		}
		scores, err := scheduler.Prioritize(ctx, pod, nodes)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintln(out, "pod", pod.Name)
		for i, node := range nodes {
			if verdicts[i].Passed() {
				_, _ = fmt.Fprintf(out, "  %-9s yes, score %d\n", node.Name, scores[i])
			} else {
				_, _ = fmt.Fprintf(out, "  %-9s no: %s\n", node.Name, verdicts[i].Reason)
			}
		}
	}
	return nil
}
