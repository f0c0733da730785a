// Command webhook is an admission webhook that gives each new pod the node affinity
// that its images need.
package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/admission"
	"github.com/kubemoor/kubemoor/arch/admission/autocert"
	"github.com/kubemoor/kubemoor/internal/cli"
	"github.com/kubemoor/kubemoor/internal/imageflags"
	"github.com/kubemoor/kubemoor/internal/kubeclient"
	"github.com/kubemoor/kubemoor/internal/metrics"
	"github.com/kubemoor/kubemoor/internal/serve"
)

var command = cli.Command{
	Name: "webhook",
	Help: `
Usage: webhook [flags]
       webhook ungate [--kubeconfig=FILE]

An admission webhook, at /mutate, that gives each new pod the node affinity that its
images need. In a cluster it makes its own certificate, unless given TLS files.

Examples:
  webhook --listen=:9443 --http-listen=:8080
  webhook --dry-run --tls-cert-file=tls.crt --tls-private-key-file=tls.key`,
	Setup: setup,
	Subcommands: []cli.Command{{
		Name: "ungate",
		Help: `
Usage: webhook ungate [flags]

Lifts kubemoor's scheduling gate from every pod. Run it when uninstalling.

Example:
  kubectl delete mutatingwebhookconfiguration kubemoor && webhook ungate`,
		Setup: setupUngate,
	}},
}

func main() { command.Main() }

type options struct {
	server     serve.Flags
	kubeconfig *string
	decider    *arch.DeciderOptions
	images     *imageflags.Flags
	webhook    admission.Options
	cert       autocert.Options
}

func setup(flags *pflag.FlagSet) cli.Run {
	var o options
	o.server.Add(flags, ":9443")
	o.kubeconfig = kubeclient.Flag(flags)
	o.decider = imageflags.AddDecider(flags)
	flags.BoolVar(&o.webhook.DryRun, "dry-run", false, "report in warnings and the log, and change no pod")
	flags.DurationVar(&o.webhook.Patience, "patience", time.Second, "how long a pod's creation waits for look-ups before it is gated")
	flags.DurationVar(&o.webhook.GateTimeout, "gate-timeout", 30*time.Second, "how long after a pod's creation its gate is lifted regardless")
	flags.StringVar(&o.cert.Namespace, "namespace", cmp.Or(os.Getenv("POD_NAMESPACE"), "kubemoor-webhook"), "the webhook's own namespace, which it leaves alone; $POD_NAMESPACE")
	flags.StringSliceVar(&o.webhook.SkipNamespaces, "skip-namespace", nil, "another namespace to leave alone; repeatable")
	flags.StringVar(&o.cert.Configuration, "webhook-configuration", "kubemoor", "the MutatingWebhookConfiguration that is to trust the self-made certificate")
	flags.StringVar(&o.cert.Secret, "cert-secret", "kubemoor-webhook-tls", "the Secret in which replicas share the self-made certificate")
	flags.DurationVar(&o.cert.Validity, "cert-validity", 365*24*time.Hour, "the life of a self-made certificate")
	o.images = imageflags.Add(flags)
	return o.run
}

func (o *options) run(ctx context.Context, env cli.Env) (err error) {
	registry := metrics.New()
	service := serve.Service{Path: "/mutate", Metrics: registry, Log: env.Log}
	if service.TLS, err = o.server.TLS.Config(env.Log); err != nil {
		return err
	}
	if o.webhook.Clientset, err = kubeclient.Connect(*o.kubeconfig, env.Log); err != nil {
		return err
	}
	resolver, done, err := o.images.Resolver(o.webhook.Clientset, env.Log, registry)
	if err != nil {
		return err
	}
	defer done()
	decider, err := arch.NewDecider(resolver, *o.decider)
	if err != nil {
		return cli.BadInputf("--prefer: %w", err)
	}
	count := registry.Counter("webhook_pods_total", "Pods reviewed or ungated.", "outcome")
	o.webhook.OnOutcome = func(outcome admission.Outcome) { count(string(outcome)) }
	o.webhook.Logger, o.cert.Logger = env.Log, env.Log
	o.webhook.SkipNamespaces = append(o.webhook.SkipNamespaces, o.cert.Namespace)
	webhook, err := admission.New(decider, o.webhook)
	if err != nil {
		return cli.BadInput(err)
	}
	service.Handler, service.Tasks, service.Checks = webhook, []serve.Task{webhook.Start}, []func() error{webhook.Ready}

	if o.webhook.Clientset == nil {
		env.Log.Info("no cluster: gates, events, pull secrets, namespace labels and the self-made certificate are off")
	} else if service.TLS == nil {
		keeper, err := autocert.New(o.webhook.Clientset, o.cert)
		if err != nil {
			return cli.BadInput(err)
		}
		service.TLS = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: keeper.GetCertificate}
		service.Tasks, service.Checks = append(service.Tasks, keeper.Start), append(service.Checks, keeper.Ready)
	}
	return o.server.Run(ctx, service)
}

func setupUngate(flags *pflag.FlagSet) cli.Run {
	kubeconfig := kubeclient.UserFlag(flags)
	return func(ctx context.Context, env cli.Env) error {
		cluster, _, err := kubeclient.ConnectUser(*kubeconfig, env.Log)
		if err != nil {
			return err
		}
		lifted, err := admission.LiftGates(ctx, cluster)
		_, _ = fmt.Fprintf(env.Stdout, "gates lifted: %d\n", lifted)
		return err
	}
}
