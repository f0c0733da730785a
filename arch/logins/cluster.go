package logins

import (
	"cmp"
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SecretGetter gets one Secret. Its errors are the API server's, so that
// [apierrors.IsNotFound] and [apierrors.IsForbidden] work on them.
type SecretGetter interface {
	GetSecret(ctx context.Context, namespace, name string) (*v1.Secret, error)
}

// SecretGetterFunc makes a plain function a [SecretGetter].
type SecretGetterFunc func(ctx context.Context, namespace, name string) (*v1.Secret, error)

// GetSecret calls f.
func (f SecretGetterFunc) GetSecret(ctx context.Context, namespace, name string) (*v1.Secret, error) {
	return f(ctx, namespace, name)
}

// ServiceAccountGetter gets one ServiceAccount. Its errors are the API server's.
type ServiceAccountGetter interface {
	GetServiceAccount(ctx context.Context, namespace, name string) (*v1.ServiceAccount, error)
}

// ServiceAccountGetterFunc makes a plain function a [ServiceAccountGetter].
type ServiceAccountGetterFunc func(ctx context.Context, namespace, name string) (*v1.ServiceAccount, error)

// GetServiceAccount calls f.
func (f ServiceAccountGetterFunc) GetServiceAccount(ctx context.Context, namespace, name string) (*v1.ServiceAccount, error) {
	return f(ctx, namespace, name)
}

// PodOf returns the pod that a template would become in the namespace, to decide on.
// The API server gives a pod that names no pull secrets those of its ServiceAccount, and
// so does PodOf. An account that does not exist yet has none.
func PodOf(ctx context.Context, accounts ServiceAccountGetter, namespace string, template *v1.PodTemplateSpec) (*v1.Pod, error) {
	template = template.DeepCopy()
	pod := &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = cmp.Or(namespace, metav1.NamespaceDefault)
	if len(pod.Spec.ImagePullSecrets) > 0 {
		return pod, nil
	}
	name := cmp.Or(pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount, "default")
	account, err := accounts.GetServiceAccount(ctx, pod.Namespace, name)
	if apierrors.IsNotFound(err) {
		return pod, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the ServiceAccount %s/%s for its pull secrets: %w", pod.Namespace, name, err)
	}
	pod.Spec.ImagePullSecrets = account.DeepCopy().ImagePullSecrets
	return pod, nil
}
