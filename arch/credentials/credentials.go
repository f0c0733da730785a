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

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/logins"
)

// Cluster is a [logins.SecretGetter] and a [logins.ServiceAccountGetter].
type Cluster struct{ client kubernetes.Interface }

// NewCluster returns a Cluster. It needs get on Secrets and, for pod templates, on ServiceAccounts.
func NewCluster(client kubernetes.Interface) *Cluster { return &Cluster{client} }

// GetSecret implements [logins.SecretGetter].
func (c *Cluster) GetSecret(ctx context.Context, namespace, name string) (*v1.Secret, error) {
	return c.client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
}

// GetServiceAccount implements [logins.ServiceAccountGetter].
func (c *Cluster) GetServiceAccount(ctx context.Context, namespace, name string) (*v1.ServiceAccount, error) {
	return c.client.CoreV1().ServiceAccounts(namespace).Get(ctx, name, metav1.GetOptions{})
}

// DefaultSecretTTL is [logins.DefaultSecretTTL].
const DefaultSecretTTL = logins.DefaultSecretTTL

// Source is a [logins.Source].
type Source func(ctx context.Context, image string) ([]arch.Credential, error)

// Use is [logins.Use].
func Use(next arch.RegistryResolver, sources ...Source) arch.RegistryResolver {
	converted := make([]logins.Source, len(sources))
	for i, source := range sources {
		converted[i] = logins.Source(source)
	}
	return logins.Use(next, converted...)
}

// DockerConfig is [logins.DockerConfig].
func DockerConfig(path string) (Source, error) {
	source, err := logins.DockerConfig(path)
	return Source(source), err
}

// Providers is [logins.Providers].
func Providers(configPath, binDir string) ([]Source, error) {
	sources, err := logins.Providers(configPath, binDir)
	var converted []Source
	for _, source := range sources {
		converted = append(converted, Source(source))
	}
	return converted, err
}

// SecretsOptions are [logins.SecretsOptions].
type SecretsOptions logins.SecretsOptions

// Secrets is [logins.Secrets] for a clientset.
type Secrets struct{ secrets *logins.Secrets }

// NewSecrets returns Secrets for a cluster.
func NewSecrets(client kubernetes.Interface, opts SecretsOptions) *Secrets {
	return &Secrets{logins.NewSecrets(NewCluster(client), logins.SecretsOptions(opts))}
}

// Named is [logins.Secrets.Named].
func (s *Secrets) Named(namespace, name string) Source {
	return Source(s.secrets.Named(namespace, name))
}

// ForPods is [logins.Secrets.ForPods]. On nil Secrets it only drops the names.
func (s *Secrets) ForPods(next arch.RegistryResolver) arch.RegistryResolver {
	var secrets *logins.Secrets
	if s != nil {
		secrets = s.secrets
	}
	return secrets.ForPods(next)
}
