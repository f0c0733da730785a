package kube

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubemoor/kubemoor/schedext"
)

//go:generate go tool -modfile=../../.ci/tools.mod mockgen -write_command_comment=false -write_package_comment=false -typed -package schedextmock -destination ../schedextmock/kube.go . BindingCreator

// BindingCreator posts a Binding to the API server.
type BindingCreator interface {
	CreateBinding(ctx context.Context, binding *v1.Binding) error
}

// BindingCreatorFunc makes a plain function a [BindingCreator].
type BindingCreatorFunc func(ctx context.Context, binding *v1.Binding) error

// CreateBinding calls f.
func (f BindingCreatorFunc) CreateBinding(ctx context.Context, binding *v1.Binding) error {
	return f(ctx, binding)
}

// Binder binds through the API server. It needs to create pods/binding.
type Binder struct{ creator BindingCreator }

// NewBinder returns a Binder for a clientset.
func NewBinder(client kubernetes.Interface) *Binder {
	return NewBinderWith(BindingCreatorFunc(func(ctx context.Context, binding *v1.Binding) error {
		return client.CoreV1().Pods(binding.Namespace).Bind(ctx, binding, metav1.CreateOptions{})
	}))
}

// NewBinderWith returns a Binder for any other client.
func NewBinderWith(creator BindingCreator) *Binder { return &Binder{creator} }

// Bind implements [schedext.Binder]. The UID keeps it from binding a newer pod of the same name.
func (b *Binder) Bind(ctx context.Context, binding schedext.Binding) error {
	err := b.creator.CreateBinding(ctx, &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: binding.Namespace, Name: binding.Name, UID: binding.UID},
		Target:     v1.ObjectReference{Kind: "Node", Name: binding.Node},
	})
	if err != nil {
		return fmt.Errorf("binding pod %s/%s to node %s: %w", binding.Namespace, binding.Name, binding.Node, err)
	}
	return nil
}
