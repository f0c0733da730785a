package nanny_test

import (
	"context"
	"fmt"
	"math"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubemoor/kubemoor/nanny"
	"github.com/kubemoor/kubemoor/nanny/nannytest"
)

var memory = nanny.LinearEstimator{Resources: []nanny.Resource{
	{Name: v1.ResourceMemory, Base: resource.MustParse("40Mi"), ExtraPerNode: resource.MustParse("4Mi")},
}}

// One step, as a controller of your own would take it.
func ExampleKubernetesClient() {
	cluster := new(nannytest.Cluster)
	cluster.SetNodes(100)
	loop, _ := nanny.NewLoop(cluster, memory, nanny.Options{Threshold: 5})
	decision, _ := loop.Step(context.Background())
	fmt.Println(decision.Changes[0])
	// Output: requests.memory to 440Mi, limits.memory to 440Mi
}

// A custom estimator, for an add-on whose CPU grows with the square root of the cluster.
func ExampleResourceEstimator() {
	estimator := nanny.EstimatorFunc(func(nodes uint64) (*v1.ResourceRequirements, error) {
		cpu := resource.NewMilliQuantity(int64(50*math.Sqrt(float64(nodes))), resource.DecimalSI)
		return &v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: *cpu}}, nil
	})
	estimate, _ := nanny.Estimate(estimator, 100, nanny.Options{})
	fmt.Println(estimate.Requests.Cpu())
	// Output: 500m
}

func ExamplePodResizer() {
	cluster := new(nannytest.Cluster)
	cluster.SetNodes(10)
	cluster.SetTemplate(nannytest.Resources("memory=40Mi", ""))
	cluster.AddPod("metrics-server-1")
	loop, _ := nanny.NewLoop(cluster, memory, nanny.Options{InPlace: cluster, Limits: nanny.LimitsUnchanged})
	decision, _ := loop.Step(context.Background())
	fmt.Println(decision.Changes[0].Pod, decision.Changes[0], "- template:", cluster.Template().Requests.Memory())
	// Output: metrics-server-1 requests.memory 40Mi to 80Mi - template: 40Mi
}
