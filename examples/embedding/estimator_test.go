package embedding

import (
	"context"
	"fmt"
	"log"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubemoor/kubemoor/nanny"
	"github.com/kubemoor/kubemoor/nanny/nannytest"
)

// twoSizes is a ResourceEstimator with one size for small clusters, and one for the rest.
type twoSizes struct{}

func (twoSizes) ScaleWithNodes(nodes uint64) (*v1.ResourceRequirements, error) {
	memory := resource.MustParse("128Mi")
	if nodes > 50 {
		memory = resource.MustParse("1Gi")
	}
	return &v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceMemory: memory}}, nil
}

// A ResourceEstimator of your own.
func Example_estimator() {
	cluster := new(nannytest.Cluster) // in production: kube.NewKubernetesClient
	cluster.SetNodes(80)
	loop, err := nanny.NewLoop(cluster, twoSizes{}, nanny.Options{})
	if err != nil {
		log.Fatal(err)
	}
	decision, err := loop.Step(context.Background())
	fmt.Println(decision.Changes, err)
	// Output: [requests.memory to 1Gi] <nil>
}
