// Package kube is the [placement.NamespaceGetter] for a cluster.
//
//	namespaces := kube.NewNamespaces(clientset, kube.Options{})
//	go namespaces.Start(ctx)
//	policy, err := placement.Load("policy.yaml", placement.Options{Namespaces: namespaces})
package kube

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/internal/kube/apiserver"
)

const (
	// A namespace that is not in memory costs a request. These bound what made-up names can cause.
	missesPerSecond, missBurst = 20, 200
	missTimeout                = time.Second
	// forbiddenPeriod is how soon it notices that it has been given the right to list.
	forbiddenPeriod = time.Minute
)

// Options configure [Namespaces].
type Options struct {
	Logger *slog.Logger
}

// Namespaces follows a cluster's namespaces. It needs to list and watch them. Where it
// may not, it warns, and every namespace counts as having no labels or annotations.
type Namespaces struct {
	client    kubernetes.Interface
	log       *slog.Logger
	informer  *apiserver.Informer[*v1.Namespace]
	misses    flowcontrol.PassiveRateLimiter
	forbidden atomic.Bool
}

// NewNamespaces returns Namespaces. Until they are started, each question is a request.
func NewNamespaces(client kubernetes.Interface, opts Options) *Namespaces {
	source := apiserver.Source[*v1.Namespace]{Clientset: client, Trim: trim}
	return &Namespaces{
		client:   client,
		log:      cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		informer: apiserver.NewInformer(client.CoreV1().Namespaces(), new(v1.Namespace), source),
		misses:   flowcontrol.NewTokenBucketPassiveRateLimiter(missesPerSecond, missBurst),
	}
}

// trim keeps the labels, and of the annotations the one that matters.
func trim(namespace *v1.Namespace) *v1.Namespace {
	kept := metav1.ObjectMeta{Name: namespace.Name, Labels: namespace.Labels, ResourceVersion: namespace.ResourceVersion}
	if only, ok := namespace.Annotations[arch.OnlyAnnotation]; ok {
		kept.Annotations = map[string]string{arch.OnlyAnnotation: only}
	}
	return &v1.Namespace{ObjectMeta: kept}
}

// Start follows the namespaces until ctx ends.
func (n *Namespaces) Start(ctx context.Context) error {
	for {
		_, err := n.client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{Limit: 1})
		if !apierrors.IsForbidden(err) {
			n.forbidden.Store(false)
			return n.informer.Start(ctx)
		}
		n.forbid()
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(forbiddenPeriod):
		}
	}
}

func (n *Namespaces) forbid() {
	if !n.forbidden.Swap(true) {
		n.log.Warn("it may not list namespaces, so namespaceSelector and a namespace's " + arch.OnlyAnnotation + " are off")
	}
}

// NeedLeaderElection is false, for controller-runtime's manager: every replica decides.
func (*Namespaces) NeedLeaderElection() bool { return false }

// Ready returns an error until the first list has arrived, or has been forbidden.
func (n *Namespaces) Ready() error {
	if !n.informer.Synced() && !n.forbidden.Load() {
		return errors.New("the cluster's namespaces have not been listed yet")
	}
	return nil
}

// GetNamespace implements [placement.NamespaceGetter]. A namespace's first pod may come before the
// watch tells of the namespace, so one that is not in memory is asked for.
func (n *Namespaces) GetNamespace(ctx context.Context, name string) (*v1.Namespace, error) {
	if namespace, ok := n.informer.Get(name); ok {
		return namespace, nil
	}
	notFound := apierrors.NewNotFound(v1.Resource("namespaces"), name)
	if n.forbidden.Load() {
		return nil, notFound
	}
	if !n.misses.TryAccept() {
		return nil, errors.New("too many namespaces that are not known were asked for")
	}
	ctx, cancel := context.WithTimeout(ctx, missTimeout)
	defer cancel()
	list, err := n.client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()})
	if apierrors.IsForbidden(err) {
		n.forbid()
		return nil, notFound
	}
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		if list.Items[i].Name == name {
			return trim(&list.Items[i]), nil
		}
	}
	return nil, notFound
}
