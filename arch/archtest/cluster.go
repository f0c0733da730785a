package archtest

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/logins"
	"github.com/kubemoor/kubemoor/arch/placement"
	"github.com/kubemoor/kubemoor/internal/fault"
)

// Cluster is a [logins.SecretGetter], [logins.ServiceAccountGetter] and [placement.NamespaceGetter] in memory.
// Its zero value is empty and ready, and it is safe for concurrent use.
type Cluster struct {
	fault.Injector
	secrets, accounts, namespaces sync.Map
}

// SetSecret adds or replaces a Secret.
func (c *Cluster) SetSecret(secret *v1.Secret) {
	c.secrets.Store(types.NamespacedName{Namespace: secret.Namespace, Name: secret.Name}, secret.DeepCopy())
}

// SetServiceAccount adds or replaces a ServiceAccount.
func (c *Cluster) SetServiceAccount(account *v1.ServiceAccount) {
	c.accounts.Store(types.NamespacedName{Namespace: account.Namespace, Name: account.Name}, account.DeepCopy())
}

// GetSecret implements [logins.SecretGetter].
func (c *Cluster) GetSecret(ctx context.Context, namespace, name string) (*v1.Secret, error) {
	if err := fault.Enter(ctx, &c.Injector); err != nil {
		return nil, err
	}
	secret, ok := c.secrets.Load(types.NamespacedName{Namespace: namespace, Name: name})
	if !ok {
		return nil, apierrors.NewNotFound(v1.Resource("secrets"), name)
	}
	return secret.(*v1.Secret).DeepCopy(), nil
}

// GetServiceAccount implements [logins.ServiceAccountGetter].
func (c *Cluster) GetServiceAccount(ctx context.Context, namespace, name string) (*v1.ServiceAccount, error) {
	if err := fault.Enter(ctx, &c.Injector); err != nil {
		return nil, err
	}
	account, ok := c.accounts.Load(types.NamespacedName{Namespace: namespace, Name: name})
	if !ok {
		return nil, apierrors.NewNotFound(v1.Resource("serviceaccounts"), name)
	}
	return account.(*v1.ServiceAccount).DeepCopy(), nil
}

// TestSecretGetter checks a getter. The function add stores a Secret behind it, in the namespace "default".
func TestSecretGetter(t *testing.T, getter logins.SecretGetter, add func(*v1.Secret)) {
	add(&v1.Secret{ObjectMeta: contractObject, Data: map[string][]byte{"key": []byte("value")}})
	secret, err := getter.GetSecret(t.Context(), contractObject.Namespace, contractObject.Name)
	require.NoError(t, err)
	assert.Equal(t, "value", string(secret.Data["key"]))
	_, err = getter.GetSecret(t.Context(), "elsewhere", contractObject.Name)
	assert.True(t, apierrors.IsNotFound(err), "a missing Secret gave %v", err)
}

// TestServiceAccountGetter is [TestSecretGetter] for ServiceAccounts.
func TestServiceAccountGetter(t *testing.T, getter logins.ServiceAccountGetter, add func(*v1.ServiceAccount)) {
	secrets := []v1.LocalObjectReference{{Name: "login"}}
	add(&v1.ServiceAccount{ObjectMeta: contractObject, ImagePullSecrets: secrets})
	account, err := getter.GetServiceAccount(t.Context(), contractObject.Namespace, contractObject.Name)
	require.NoError(t, err)
	assert.Equal(t, secrets, account.ImagePullSecrets)
	_, err = getter.GetServiceAccount(t.Context(), "elsewhere", contractObject.Name)
	assert.True(t, apierrors.IsNotFound(err), "a missing ServiceAccount gave %v", err)
}

var contractObject = metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "contract"}

// SetNamespace adds or replaces a namespace.
func (c *Cluster) SetNamespace(namespace *v1.Namespace) {
	c.namespaces.Store(namespace.Name, namespace.DeepCopy())
}

// GetNamespace implements [placement.NamespaceGetter].
func (c *Cluster) GetNamespace(ctx context.Context, name string) (*v1.Namespace, error) {
	if err := fault.Enter(ctx, &c.Injector); err != nil {
		return nil, err
	}
	namespace, ok := c.namespaces.Load(name)
	if !ok {
		return nil, apierrors.NewNotFound(v1.Resource("namespaces"), name)
	}
	return namespace.(*v1.Namespace).DeepCopy(), nil
}

// TestNamespaceGetter checks a getter. The function add stores a namespace behind it.
func TestNamespaceGetter(t *testing.T, getter placement.NamespaceGetter, add func(*v1.Namespace)) {
	only := map[string]string{arch.OnlyAnnotation: "amd64"}
	add(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "contract", Labels: map[string]string{"team": "a"}, Annotations: only}})
	namespace, err := getter.GetNamespace(t.Context(), "contract")
	require.NoError(t, err, "a namespace must be known as soon as it exists")
	assert.Equal(t, "a", namespace.Labels["team"])
	assert.Equal(t, only, namespace.Annotations)
	_, err = getter.GetNamespace(t.Context(), "elsewhere")
	assert.True(t, apierrors.IsNotFound(err), "a missing namespace gave %v", err)
}
