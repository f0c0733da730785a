package logins_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/logins"
)

func TestTheFakeKeepsTheContract(t *testing.T) {
	cluster := new(archtest.Cluster)
	archtest.TestSecretGetter(t, cluster, cluster.SetSecret)
	archtest.TestServiceAccountGetter(t, cluster, cluster.SetServiceAccount)
}

func TestATemplateGetsItsAccountsPullSecrets(t *testing.T) {
	refs := func(name string) []v1.LocalObjectReference { return []v1.LocalObjectReference{{Name: name}} }
	cluster := new(archtest.Cluster)
	for _, name := range []string{"default", "builder"} {
		cluster.SetServiceAccount(&v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, ImagePullSecrets: refs(name)})
	}
	for name, c := range map[string]struct {
		spec v1.PodSpec
		want []v1.LocalObjectReference
	}{
		"the default account":        {v1.PodSpec{}, refs("default")},
		"a named account":            {v1.PodSpec{ServiceAccountName: "builder"}, refs("builder")},
		"an account that is missing": {v1.PodSpec{ServiceAccountName: "later"}, nil},
		"its own secrets come alone": {v1.PodSpec{ImagePullSecrets: refs("own")}, refs("own")},
	} {
		template := &v1.PodTemplateSpec{Spec: *c.spec.DeepCopy()}
		pod, err := logins.PodOf(t.Context(), cluster, "shop", template)
		require.NoError(t, err)
		assert.Equal(t, c.want, pod.Spec.ImagePullSecrets, name)
		assert.Equal(t, c.spec, template.Spec, "the template is not changed")
	}
	cluster.Fail(errors.New("down"))
	_, err := logins.PodOf(t.Context(), cluster, "shop", &v1.PodTemplateSpec{})
	assert.ErrorContains(t, err, "ServiceAccount shop/default")
}

func ExamplePodOf() {
	cluster := new(archtest.Cluster) // or credentials.NewCluster(clientset)
	cluster.SetServiceAccount(&v1.ServiceAccount{
		ObjectMeta:       metav1.ObjectMeta{Namespace: "shop", Name: "default"},
		ImagePullSecrets: []v1.LocalObjectReference{{Name: "registry-login"}},
	})
	pod, _ := logins.PodOf(context.Background(), cluster, "shop", &v1.PodTemplateSpec{})
	fmt.Println(pod.Spec.ImagePullSecrets)
	// Output: [{registry-login}]
}
