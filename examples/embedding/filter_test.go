package embedding

import (
	"context"
	"fmt"
	"log"

	v1 "k8s.io/api/core/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archext"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/schedext"
	"github.com/kubemoor/kubemoor/schedext/simulator"
)

func noSpot(_ *v1.Pod, node *v1.Node) schedext.Verdict {
	if node.Labels["capacity"] == "spot" {
		return schedext.Verdict{Reason: "the node is spot capacity", Unresolvable: true}
	}
	return schedext.Verdict{}
}

// A filter of your own, beside the architecture filter.
func Example_filter() {
	images := new(archtest.Resolver) // in production: arch.NewCache over registry.New
	images.Set("db:1", "linux/amd64")
	decider, err := arch.NewDecider(images, arch.DeciderOptions{})
	if err != nil {
		log.Fatal(err)
	}
	both := schedext.Filters{archext.New(decider), schedext.FilterOn(schedext.NamesAndLabels, schedext.PredicateFunc(noSpot))}
	handler, err := schedext.NewHandler(schedext.Routes{Filters: map[string]schedext.Filter{"filter": both}}, schedext.HandlerOptions{})
	if err != nil {
		log.Fatal(err)
	}

	// In production: http.ListenAndServe("127.0.0.1:8888", handler).
	sim, err := simulator.New(&schedulerv1.KubeSchedulerConfiguration{
		Extenders: []schedulerv1.Extender{{URLPrefix: "http://mine", FilterVerb: "filter"}},
	}, simulator.Options{})
	if err != nil {
		log.Fatal(err)
	}
	sim.Handle("http://mine", handler)
	spot := archtest.Node("spot", "linux/amd64")
	spot.Labels["capacity"] = "spot"
	_ = sim.AddNodes(archtest.Node("graviton", "linux/arm64"), spot, archtest.Node("reserved", "linux/amd64"))
	_ = sim.AddPods(archtest.Pod("db", "db:1"))
	results, _ := sim.Schedule(context.Background())
	for _, refusal := range results[0].Calls[0].Refused {
		fmt.Printf("not %s: %s\n", refusal.Node, refusal.Reason)
	}
	fmt.Println("placed on", results[0].Node)
	// Output:
	// not graviton: image "db:1" supports linux/amd64; the node is linux/arm64
	// not spot: the node is spot capacity
	// placed on reserved
}
