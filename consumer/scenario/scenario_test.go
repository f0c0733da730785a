package scenario_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"

	"github.com/kubemoor/kubemoor/consumer"
	"github.com/kubemoor/kubemoor/consumer/consumertest"
	"github.com/kubemoor/kubemoor/consumer/scenario"
)

var nodeSize = consumer.Amount{Millicores: 2000, Bytes: 8 << 30}

// eachWay runs a test with an autoscaler that works, and with one that does nothing.
// The scenario must pass with the first, and fail with the second, saying what it waited for.
func eachWay(t *testing.T, failure string, test func(t *testing.T, cluster *consumertest.Cluster, target scenario.Target, works bool) error) {
	for _, works := range []bool{true, false} {
		t.Run(fmt.Sprint("works=", works), func(t *testing.T) {
			consumertest.Run(t, func(t *testing.T, cluster *consumertest.Cluster, c *consumer.Consumer) {
				cluster.AddNode("first", nodeSize)
				err := test(t, cluster, scenario.Target{Consumer: c, Namespace: "ns"}, works)
				if works {
					require.NoError(t, err)
				} else {
					require.ErrorIs(t, err, context.DeadlineExceeded)
					require.ErrorContains(t, err, failure)
				}
			})
		})
	}
}

// every calls do each 15 seconds until the test ends, as an autoscaler's loop does.
func every(t *testing.T, do func()) {
	go func() {
		for {
			select {
			case <-t.Context().Done():
				return
			case <-time.After(15 * time.Second):
				do()
			}
		}
	}()
}

func TestHorizontal(t *testing.T) {
	for _, spread := range []consumer.Spread{consumer.EqualShares, consumer.ThroughService} {
		eachWay(t, "1 of 1 pods are ready", func(t *testing.T, cluster *consumertest.Cluster, target scenario.Target, works bool) error {
			target.Clientset = fake.NewClientset()
			autoscalers := target.Clientset.AutoscalingV2().HorizontalPodAutoscalers("ns")
			every(t, func() {
				list, err := autoscalers.List(t.Context(), metav1.ListOptions{})
				if !assert.NoError(t, err) || !works || len(list.Items) == 0 {
					return
				}
				spec := list.Items[0].Spec
				var used float64
				for _, pod := range cluster.Usage(spec.ScaleTargetRef.Name) {
					used += float64(pod.Millicores)
				}
				perReplica := 200 * float64(*spec.Metrics[0].Resource.Target.AverageUtilization) / 100
				cluster.Scale(spec.ScaleTargetRef.Name, max(1, int(math.Ceil(used/perReplica))))
			})
			err := scenario.Horizontal(t.Context(), target, v1.ResourceCPU, consumer.Deployment, spread)
			left, listErr := autoscalers.List(t.Context(), metav1.ListOptions{})
			require.NoError(t, listErr)
			assert.Empty(t, left.Items)
			return err
		})
	}
}

func TestClusterSize(t *testing.T) {
	eachWay(t, "last seen: 1 nodes", func(t *testing.T, cluster *consumertest.Cluster, target scenario.Target, works bool) error {
		every(t, func() {
			if works && cluster.Pending() > 0 {
				cluster.AddNode(time.Now().Format("node-150405"), nodeSize)
			}
		})
		err := scenario.ClusterSize(t.Context(), target, false)
		assert.Zero(t, cluster.Pending(), "the reservation is removed")
		return err
	})
}

// inProcess is a transport with no socket, so that time can be fake.
type inProcess http.HandlerFunc

func (serve inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	serve(w, r)
	return w.Result(), nil
}

func TestVertical(t *testing.T) {
	eachWay(t, "cpu=200m", func(t *testing.T, cluster *consumertest.Cluster, target scenario.Target, works bool) error {
		var methods []string
		apiServer := func(_ http.ResponseWriter, r *http.Request) {
			methods = append(methods, r.Method)
			if r.Method != http.MethodPost || !works {
				return
			}
			var autoscaler struct {
				Spec struct{ TargetRef struct{ Name string } }
			}
			assert.NoError(t, json.NewDecoder(r.Body).Decode(&autoscaler))
			name := autoscaler.Spec.TargetRef.Name
			every(t, func() {
				usage := cluster.Usage(name)
				if len(usage) > 0 && usage[0].Millicores > 50 {
					limit := consumer.Amount{Millicores: 4 * usage[0].Millicores}
					cluster.Resize(name, v1.ResourceRequirements{Requests: usage[0].ResourceList(), Limits: limit.ResourceList()})
				}
			})
		}
		target.Clientset = kubernetes.NewForConfigOrDie(&rest.Config{Host: "http://cluster.invalid", Transport: inProcess(apiServer)})
		err := scenario.Vertical(t.Context(), target)
		assert.Equal(t, []string{http.MethodPost, http.MethodDelete}, methods)
		return err
	})
	assert.ErrorContains(t, scenario.Vertical(t.Context(), scenario.Target{Clientset: fake.NewClientset()}), "fake clientset")
}
