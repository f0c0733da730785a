// Package credentials connects package [logins] to a cluster through client-go, and has
// that package's names too. To build a whole resolver, see package images.
//
//	resolver, _ := images.New(images.Options{Secrets: credentials.NewCluster(clientset)})
package credentials

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/logins"
)

// Cluster is a [logins.SecretGetter] and a [logins.ServiceAccountGetter].
type Cluster struct{ core corev1.CoreV1Interface }

// NewCluster returns a Cluster. It needs get on Secrets and, for pod templates, on ServiceAccounts.
func NewCluster(client kubernetes.Interface) *Cluster { return &Cluster{client.CoreV1()} }

// GetSecret implements [logins.SecretGetter].
func (c *Cluster) GetSecret(ctx context.Context, namespace, name string) (*v1.Secret, error) {
	return c.core.Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
}

// GetServiceAccount implements [logins.ServiceAccountGetter].
func (c *Cluster) GetServiceAccount(ctx context.Context, namespace, name string) (*v1.ServiceAccount, error) {
	return c.core.ServiceAccounts(namespace).Get(ctx, name, metav1.GetOptions{})
}

// DefaultSecretTTL is [logins.DefaultSecretTTL].
const DefaultSecretTTL = logins.DefaultSecretTTL

type (
	// Source is [logins.Source].
	Source = logins.Source
	// Secrets is [logins.Secrets].
	Secrets = logins.Secrets
	// SecretsOptions is [logins.SecretsOptions].
	SecretsOptions = logins.SecretsOptions
)

// NewSecrets is [logins.NewSecrets] for a clientset.
func NewSecrets(client kubernetes.Interface, opts SecretsOptions) *Secrets {
	get := func(ctx context.Context, namespace, name string) (*v1.Secret, error) {
		return NewCluster(client).GetSecret(ctx, namespace, name)
	}
	return logins.NewSecrets(logins.SecretGetterFunc(get), opts)
}

// Use is [logins.Use].
func Use(next arch.RegistryResolver, sources ...Source) arch.RegistryResolver {
	return logins.Use(next, sources...)
}

// DockerConfig is [logins.DockerConfig].
func DockerConfig(path string) (Source, error) { return logins.DockerConfig(path) }

// Providers is [logins.Providers].
func Providers(configPath, binDir string) ([]Source, error) {
	return logins.Providers(configPath, binDir)
}
