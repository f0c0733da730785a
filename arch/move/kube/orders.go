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
	"k8s.io/client-go/kubernetes"

	"github.com/kubemoor/kubemoor/arch/move"
	"github.com/kubemoor/kubemoor/internal/kube/apiserver"
)

// Orders follows the orders for a webhook. It needs to list and watch the [move.OrdersConfigMap].
type Orders struct {
	client    kubernetes.Interface
	namespace string
	log       *slog.Logger
	informer  *apiserver.Informer[*v1.ConfigMap]
	current   atomic.Pointer[map[move.Ref]move.Order]
	// forbidden is set while the account may not read them, as under manifests from before there were any.
	forbidden atomic.Bool
}

const byName = "metadata.name=" + move.OrdersConfigMap

// NewOrders returns the orders of the webhook's namespace. The logger may be nil.
func NewOrders(client kubernetes.Interface, namespace string, log *slog.Logger) *Orders {
	o := &Orders{client: client, namespace: namespace, log: cmp.Or(log, slog.New(slog.DiscardHandler))}
	o.use(nil)
	o.informer = apiserver.NewInformer(client.CoreV1().ConfigMaps(namespace), new(v1.ConfigMap), apiserver.Source[*v1.ConfigMap]{
		Clientset: client, FieldSelector: byName,
		OnChange: func(stored *v1.ConfigMap) { o.use(stored.Data) },
		OnDelete: func(*v1.ConfigMap) { o.use(nil) },
	})
	return o
}

func (o *Orders) use(data map[string]string) {
	orders, err := move.DecodeOrders(data)
	if err != nil {
		o.log.Error("an order of archmove is not followed", "error", err)
	}
	o.current.Store(&orders)
}

// Start blocks until ctx ends.
func (o *Orders) Start(ctx context.Context) error {
	for {
		_, err := o.client.CoreV1().ConfigMaps(o.namespace).List(ctx, metav1.ListOptions{FieldSelector: byName})
		if err == nil {
			o.forbidden.Store(false)
			return o.informer.Start(ctx)
		}
		if apierrors.IsForbidden(err) && !o.forbidden.Swap(true) {
			o.log.Warn("archmove cannot steer pods until this account may list and watch its ConfigMap", "namespace", o.namespace, "name", move.OrdersConfigMap)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(2 * time.Second):
		}
	}
}

// NeedLeaderElection is false, for controller-runtime's manager: every replica admits pods.
func (*Orders) NeedLeaderElection() bool { return false }

// Get is for [move.Steering].
func (o *Orders) Get() (orders map[move.Ref]move.Order, known bool) {
	if o.forbidden.Load() {
		return nil, true
	}
	return *o.current.Load(), o.informer.Synced()
}

// Ready returns an error until it is known which workloads are held.
func (o *Orders) Ready() error {
	if _, known := o.Get(); !known {
		return errors.New("the orders of archmove have not been read yet")
	}
	return nil
}
