package nannytest

import (
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/internal/fault"
)

// ConfigMaps is package config's Getter in memory. Its zero value is empty and
// ready, and it is safe for concurrent use.
type ConfigMaps struct {
	fault.Injector
	byName sync.Map
}

// Set adds or replaces a ConfigMap.
func (c *ConfigMaps) Set(name string, data map[string]string) {
	configMap := v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
	c.byName.Store(name, configMap.DeepCopy())
}

// Get returns a ConfigMap, or the API server's error for a missing one.
func (c *ConfigMaps) Get(ctx context.Context, name string, _ metav1.GetOptions) (*v1.ConfigMap, error) {
	if err := fault.Enter(ctx, &c.Injector); err != nil {
		return nil, err
	}
	configMap, ok := c.byName.Load(name)
	if !ok {
		return nil, apierrors.NewNotFound(v1.Resource("configmaps"), name)
	}
	return configMap.(*v1.ConfigMap).DeepCopy(), nil
}
