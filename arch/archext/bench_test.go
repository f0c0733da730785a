package archext_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archext"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/registry"
	"github.com/kubemoor/kubemoor/arch/registry/registrytest"
	"github.com/kubemoor/kubemoor/internal/testing/bench"
	"github.com/kubemoor/kubemoor/internal/testing/samples"
	"github.com/kubemoor/kubemoor/schedext"
	"github.com/kubemoor/kubemoor/schedext/schedexttest"
)

// baseline decodes every node, and encodes the arm64 ones again. It echoes names.
func baseline(w http.ResponseWriter, r *http.Request) {
	var args extenderv1.ExtenderArgs
	if err := json.NewDecoder(r.Body).Decode(&args); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	result := extenderv1.ExtenderFilterResult{NodeNames: args.NodeNames}
	if args.Nodes != nil {
		result.Nodes = &v1.NodeList{}
		result.FailedNodes = extenderv1.FailedNodesMap{}
		for i := range args.Nodes.Items {
			if node := &args.Nodes.Items[i]; node.Labels[v1.LabelArchStable] == "arm64" {
				result.Nodes.Items = append(result.Nodes.Items, *node)
			} else {
				result.FailedNodes[node.Name] = "not arm64"
			}
		}
	}
	_ = json.NewEncoder(w).Encode(result)
}

// BenchmarkFilter has half of the nodes refused.
func BenchmarkFilter(b *testing.B) {
	var images archtest.Resolver
	images.Set("shop/api:2", "linux/arm64")
	pod := samples.Pod("api", "shop/api:2")
	for _, mode := range []string{"whole", "names"} {
		for _, count := range []int{100, 500, 5000} {
			b.Run(fmt.Sprintf("%s/nodes=%d", mode, count), func(b *testing.B) {
				var cluster schedexttest.Cluster
				list := v1.NodeList{}
				names := []string{}
				for _, node := range samples.MixedNodes(count) {
					list.Items = append(list.Items, *node)
					names = append(names, node.Name)
					cluster.SetNodes(&v1.Node{ObjectMeta: node.ObjectMeta})
				}
				args := extenderv1.ExtenderArgs{Pod: pod, Nodes: &list}
				if mode == "names" {
					args = extenderv1.ExtenderArgs{Pod: pod, NodeNames: &names}
				}
				body, err := json.Marshal(args)
				require.NoError(b, err)
				handler := newHandler(b, &images, arch.DeciderOptions{Patience: archext.DefaultPatience}, &cluster)
				bench.Against(b, bench.Post(b, http.HandlerFunc(baseline), "/", body), bench.Post(b, handler, "/predicates/arch", body))
				b.ReportMetric(float64(len(body)/count), "B/node")
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/node")
			})
		}
	}
}

// herd sends 1,000 pods with one new image at once, and returns what the registry was asked.
func herd(t testing.TB) []string {
	reg := registrytest.Start(registrytest.Options{})
	defer reg.Close()
	_, err := reg.Push(t.Context(), "shop/api:2", "linux/arm64")
	require.NoError(t, err)
	client, err := registry.New(registry.Options{Insecure: []string{reg.Host}})
	require.NoError(t, err)
	handler := newHandler(t, client, arch.DeciderOptions{}, nil)
	body, err := json.Marshal(extenderv1.ExtenderArgs{
		Pod: archtest.Pod("api", reg.Image("shop/api:2")), Nodes: &v1.NodeList{Items: []v1.Node{*archtest.Node("amd", "amd64")}},
	})
	require.NoError(t, err)
	var wg sync.WaitGroup
	for range 1000 {
		wg.Go(func() {
			assert.Contains(t, post(handler, "/predicates/arch", bytes.NewReader(body)), "supports linux/arm64")
		})
	}
	wg.Wait()
	return reg.TakeRequests()
}

func TestAThousandPodsCostOneManifestRequest(t *testing.T) {
	assert.Equal(t, []string{"GET /v2/shop/api/manifests/2"}, herd(t))
}

func newHandler(t testing.TB, resolver arch.RegistryResolver, opts arch.DeciderOptions, nodes schedext.NodeLister) http.Handler {
	cache, err := arch.NewCache(resolver, arch.CacheOptions{})
	require.NoError(t, err)
	t.Cleanup(cache.Close)
	decider, err := arch.NewDecider(cache, opts)
	require.NoError(t, err)
	handler, err := schedext.NewHandler(archext.New(decider).Routes(), schedext.HandlerOptions{Nodes: nodes})
	require.NoError(t, err)
	return handler
}
