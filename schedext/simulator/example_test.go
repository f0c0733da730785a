package simulator_test

import (
	"context"
	"fmt"
	"log"

	v1 "k8s.io/api/core/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/schedext"
	"github.com/kubemoor/kubemoor/schedext/simulator"
)

// Any http.Handler can be tested so, whether or not it was built with schedext.
func Example() {
	noSpot := schedext.PredicateFunc(func(_ *v1.Pod, node *v1.Node) schedext.Verdict {
		if node.Name == "spot" {
			return schedext.Verdict{Reason: "spot capacity"}
		}
		return schedext.Verdict{}
	})
	handler, _ := schedext.NewHandler(schedext.Routes{Filters: map[string]schedext.Filter{"filter": noSpot}}, schedext.HandlerOptions{})

	config := &schedulerv1.KubeSchedulerConfiguration{Extenders: []schedulerv1.Extender{{URLPrefix: "http://mine", FilterVerb: "filter"}}}
	sim, err := simulator.New(config, simulator.Options{})
	if err != nil {
		log.Fatal(err)
	}
	sim.Handle("http://mine", handler)
	_ = sim.AddNodes(archtest.Node("spot", "linux/amd64"), archtest.Node("reserved", "linux/amd64"))
	_ = sim.AddPods(archtest.Pod("db", "postgres:17"))
	results, _ := sim.Schedule(context.Background())
	fmt.Println(results[0].Node, results[0].Calls[0].Refused)
	// Output: reserved [{spot spot capacity false}]
}
