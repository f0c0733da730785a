// Command operator places its own pod templates. For each PodTemplate
// with the label example.com/run it keeps a Deployment, on the nodes that can run it.
//
//	go run -C examples/embedding/operator . -kubeconfig FILE
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/admission"
	"github.com/kubemoor/kubemoor/arch/archprom"
	"github.com/kubemoor/kubemoor/arch/credentials"
	"github.com/kubemoor/kubemoor/arch/images"
	"github.com/kubemoor/kubemoor/arch/logins"
)

const runLabel = "example.com/run"

type reconciler struct {
	client.Client
	accounts logins.ServiceAccountGetter
	decider  *arch.Decider
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var source v1.PodTemplate
	err := r.Get(ctx, req.NamespacedName, &source)
	if err != nil || source.Labels[runLabel] == "" {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	pod, err := logins.PodOf(ctx, r.accounts, source.Namespace, &source.Template)
	if err != nil {
		return reconcile.Result{}, err
	}
	decision, err := r.decider.Decide(ctx, pod)
	if errors.Is(err, arch.ErrPending) { // the registry is slow or down; leave the Deployment as it is
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}

	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: source.Namespace, Name: source.Name}}
	_, err = controllerutil.CreateOrUpdate(ctx, r, deployment, func() error {
		deployment.Spec.Template = *source.Template.DeepCopy()
		metav1.SetMetaDataLabel(&deployment.Spec.Template.ObjectMeta, runLabel, source.Name)
		deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{runLabel: source.Name}}
		decision.Apply(&deployment.Spec.Template.Spec)
		return controllerutil.SetControllerReference(&source, deployment, r.Scheme())
	})
	return reconcile.Result{RequeueAfter: 5 * time.Minute}, err // a tag may gain a platform
}

// addWebhook places the pods that others make. The controller runs on the leader alone, and this on every replica.
func addWebhook(mgr manager.Manager, clientset kubernetes.Interface, decider *arch.Decider, serve bool) error {
	webhook, err := admission.New(decider, admission.Options{Clientset: clientset})
	if err != nil {
		return err
	}
	if serve {
		mgr.GetWebhookServer().Register("/mutate", webhook)
	}
	if err := mgr.Add(webhook); err != nil {
		return err
	}
	return mgr.AddReadyzCheck("webhook", func(*http.Request) error { return webhook.Ready() })
}

func run() error {
	opts := manager.Options{LeaderElection: true, LeaderElectionID: "example-operator", LeaderElectionReleaseOnCancel: true}
	flag.StringVar(&opts.LeaderElectionNamespace, "namespace", "default", "where the Lease is")
	flag.StringVar(&opts.HealthProbeBindAddress, "health", "127.0.0.1:8081", "where to serve /readyz")
	flag.StringVar(&opts.Metrics.BindAddress, "metrics", "127.0.0.1:8080", "where to serve /metrics")
	insecure := flag.String("insecure-registry", "", "a HOST:PORT that may use plain HTTP")
	serveWebhook := flag.Bool("webhook", false, "serve /mutate on controller-runtime's webhook server, which needs its certificate")
	flag.Parse()
	log.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))

	restConfig, err := config.GetConfig()
	if err != nil {
		return err
	}
	mgr, err := manager.New(restConfig, opts)
	if err != nil {
		return err
	}
	clientset, err := kubernetes.NewForConfig(restConfig)
	if err != nil {
		return err
	}
	lookups, err := archprom.NewLookups(metrics.Registry)
	if err != nil {
		return err
	}

	cluster := credentials.NewCluster(clientset)
	settings := images.Options{Secrets: cluster, Cache: arch.CacheOptions{OnLookup: lookups.OnLookup}}
	settings.Registry.Insecure = strings.Fields(*insecure)
	resolver, err := images.New(settings)
	if err != nil {
		return err
	}
	defer resolver.Close()
	decider, err := arch.NewDecider(resolver, arch.DeciderOptions{Prefer: []string{"arm64"}, Patience: time.Second, RetryFor: time.Hour})
	if err != nil {
		return err
	}

	r := &reconciler{Client: mgr.GetClient(), accounts: cluster, decider: decider}
	if err := builder.ControllerManagedBy(mgr).For(&v1.PodTemplate{}).Owns(&appsv1.Deployment{}).Complete(r); err != nil {
		return err
	}
	if err := addWebhook(mgr, clientset, decider, *serveWebhook); err != nil {
		return err
	}
	return mgr.Start(signals.SetupSignalHandler())
}

func main() {
	if err := run(); err != nil {
		slog.Error("the operator stopped", "error", err)
		os.Exit(1)
	}
}
