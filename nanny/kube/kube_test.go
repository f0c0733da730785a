package kube

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/fake"
)

func TestScanCount(t *testing.T) {
	for page, want := range map[string]int{
		"apiserver_resource_objects{group=\"x.io\",resource=\"nodes\"} 9\napiserver_resource_objects{group=\"\",resource=\"nodes\"} 3\n": 3,
		"apiserver_resource_objects{group=\"\",resource=\"nodes\"} -1\napiserver_storage_objects{resource=\"nodes\"} 4\n":                4,

		"apiserver_storage_objects{resource=\"csinodes\"} 1\netcd_object_counts{resource=\"nodes\"} 1.5e+03\n": 1500,
		strings.Repeat("x", 1<<17) + "\napiserver_storage_objects{resource=\"nodes\"} 0\n":                     0,
		"apiserver_storage_objects{resource=\"nodes\"} -1\n":                                                   -1,
		"apiserver_storage_objects{resource=\"nodes\"} 50":                                                     -1, // cut short
	} {
		count, err := scanCount(strings.NewReader(page), "nodes")
		if want < 0 {
			assert.Error(t, err, page)
		} else if assert.NoError(t, err) {
			assert.EqualValues(t, want, count)
		}
	}
}

func TestAFakeClientsetWorks(t *testing.T) {
	count, err := NewKubernetesClient("n", "d", "", "c", fake.NewClientset(&v1.Node{})).CountNodes(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 1, count)
}
