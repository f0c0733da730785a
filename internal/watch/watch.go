// Package watch makes informers from typed clients, without the informer factory
// and the code for every API group that it links.
package watch

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Client is the part of a typed client that an informer needs.
type Client[List runtime.Object] interface {
	List(ctx context.Context, opts metav1.ListOptions) (List, error)
	Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error)
}

// Source says what to watch, and what to keep of it.
type Source[T runtime.Object] struct {
	// Clientset is the client's parent, which tells a fake from a server that can stream lists.
	Clientset                    any
	LabelSelector, FieldSelector string
	// Trim, if set, gives what is stored of each object.
	Trim func(T) T
	// OnChange, if set, is called for each added or updated object, and OnDelete
	// for each deleted one.
	OnChange, OnDelete func(T)
}

// Informer is a running view of some objects.
type Informer[T runtime.Object] struct {
	informer cache.SharedIndexInformer
	handler  cache.ResourceEventHandlerRegistration
}

// New returns an informer for objects like example.
func New[T, List runtime.Object](client Client[List], example T, source Source[T]) *Informer[T] {
	narrow := func(opts metav1.ListOptions) metav1.ListOptions {
		opts.LabelSelector, opts.FieldSelector = source.LabelSelector, source.FieldSelector
		return opts
	}
	lw := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, narrow(opts))
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, narrow(opts))
		},
	}
	informer := cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(lw, source.Clientset), example, 0, nil)
	notify := func(f func(T), obj any) {
		if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = tombstone.Obj
		}
		if typed, ok := obj.(T); ok && f != nil {
			f(typed)
		}
	}
	// These two fail only on an informer that has been started.
	_ = informer.SetTransform(func(obj any) (any, error) {
		if typed, ok := obj.(T); ok && source.Trim != nil {
			return source.Trim(typed), nil
		}
		return obj, nil
	})
	handler, _ := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { notify(source.OnChange, obj) },
		UpdateFunc: func(_, obj any) { notify(source.OnChange, obj) },
		DeleteFunc: func(obj any) { notify(source.OnDelete, obj) },
	})
	return &Informer[T]{informer: informer, handler: handler}
}

// Start blocks until ctx ends.
func (i *Informer[T]) Start(ctx context.Context) error {
	i.informer.RunWithContext(ctx)
	return nil
}

// Synced reports whether the first list has been stored and handled.
func (i *Informer[T]) Synced() bool { return i.handler.HasSynced() }

// Get returns the object with the key, "namespace/name" or "name".
func (i *Informer[T]) Get(key string) (T, bool) {
	obj, _, _ := i.informer.GetStore().GetByKey(key) // an in-memory store does not fail
	typed, ok := obj.(T)
	return typed, ok
}

// List returns every object, by key.
func (i *Informer[T]) List() []T {
	var all []T
	for _, key := range slices.Sorted(slices.Values(i.informer.GetStore().ListKeys())) {
		if object, ok := i.Get(key); ok {
			all = append(all, object)
		}
	}
	return all
}
