package apiserver

import (
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// store is what a reflector fills. It calls the source's hooks on the reflector's goroutine.
type store[T runtime.Object] struct {
	source Source[T]
	synced atomic.Bool

	mu      sync.RWMutex
	objects map[string]T
}

func (s *store[T]) prepare(obj any) (key string, trimmed T, err error) {
	typed, ok := obj.(T)
	if !ok {
		return "", typed, fmt.Errorf("the watch gave a %T", obj)
	}
	key, err = cache.MetaNamespaceKeyFunc(obj)
	return key, s.source.Trim(typed), err
}

// Transformer trims objects while a streamed list is being gathered.
func (s *store[T]) Transformer() cache.TransformFunc {
	return func(obj any) (any, error) {
		_, trimmed, err := s.prepare(obj)
		return trimmed, err
	}
}

func (s *store[T]) Add(obj any) error { return s.Update(obj) }

func (s *store[T]) Update(obj any) error {
	key, object, err := s.prepare(obj)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.objects[key] = object
	s.mu.Unlock()
	s.source.OnChange(object)
	return nil
}

func (s *store[T]) Delete(obj any) error {
	key, object, err := s.prepare(obj)
	if err != nil {
		return err
	}
	s.mu.Lock()
	delete(s.objects, key)
	s.mu.Unlock()
	s.source.OnDelete(object)
	return nil
}

func (s *store[T]) Replace(list []any, _ string) error {
	current := make(map[string]T, len(list))
	ordered := make([]T, len(list))
	for i, obj := range list {
		key, object, err := s.prepare(obj)
		if err != nil {
			return err
		}
		current[key] = object
		ordered[i] = object
	}
	s.mu.Lock()
	previous := s.objects
	s.objects = current
	s.mu.Unlock()

	for key, object := range previous {
		if _, stays := current[key]; !stays {
			s.source.OnDelete(object)
		}
	}
	for _, object := range ordered {
		s.source.OnChange(object)
	}
	s.synced.Store(true)
	return nil
}

func (*store[T]) Resync() error { return nil }
