package kube

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubemoor/kubemoor/arch/move"
)

// lister is the List method of a typed client.
type lister[List runtime.Object] func(context.Context, metav1.ListOptions) (List, error)

// addAll reads a page at a time, and keeps none.
func addAll[List runtime.Object](ctx context.Context, s *move.Snapshot, what string, list lister[List]) error {
	opts := metav1.ListOptions{Limit: 1000}
	for {
		page, err := list(ctx, opts)
		if err != nil {
			return fmt.Errorf("listing %s: %w", what, err)
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			s.Add(item)
			return nil
		})
		if err != nil {
			return err
		}
		opts.Continue, err = meta.NewAccessor().Continue(page)
		if err != nil || opts.Continue == "" {
			return err
		}
	}
}

// optional lets someone who may not list a thing do without it.
func optional(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// Snapshot implements [move.Cluster].
func (c *Cluster) Snapshot(ctx context.Context, namespace string) (*move.Snapshot, error) {
	c.platforms.Clear()
	s := &move.Snapshot{WebhookNamespace: c.namespace}
	core := c.client.CoreV1()
	apps := c.client.AppsV1()
	budgets := c.client.PolicyV1().PodDisruptionBudgets(namespace)
	reads := []func() error{
		func() error { return addAll(ctx, s, "nodes", core.Nodes().List) },
		func() error { return addAll(ctx, s, "pods", core.Pods(namespace).List) },
		func() error { return addAll(ctx, s, "deployments", apps.Deployments(namespace).List) },
		func() error { return addAll(ctx, s, "statefulsets", apps.StatefulSets(namespace).List) },
		func() error { return optional(addAll(ctx, s, "daemonsets", apps.DaemonSets("").List)) },
		func() error { return optional(addAll(ctx, s, "namespaces", core.Namespaces().List)) },
		func() error { return optional(addAll(ctx, s, "disruption budgets", budgets.List)) },
		func() error { return optional(addAll(ctx, s, "volumes", core.PersistentVolumes().List)) },
		func() error { return optional(addAll(ctx, s, "claims", core.PersistentVolumeClaims(namespace).List)) },
		func() error { return optional(c.findWebhook(ctx, s)) },
		func() error { return c.readOrders(ctx, s) },
	}
	for _, read := range reads {
		if err := read(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (c *Cluster) findWebhook(ctx context.Context, s *move.Snapshot) error {
	all, err := c.client.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing webhooks: %w", err)
	}
	s.NoWebhook = true
	for _, configuration := range all.Items {
		for _, webhook := range configuration.Webhooks {
			if strings.Contains(configuration.Name+webhook.Name, "kubemoor") {
				s.NoWebhook = false
			}
		}
	}
	return nil
}

func (c *Cluster) readOrders(ctx context.Context, s *move.Snapshot) error {
	stored, err := c.client.CoreV1().ConfigMaps(c.namespace).Get(ctx, move.OrdersConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading which workloads are held: %w", err)
	}
	s.Orders, err = move.DecodeOrders(stored.Data)
	return err
}
