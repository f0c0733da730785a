package schedext_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/schedext"
	"github.com/kubemoor/kubemoor/schedext/schedexttest"
)

var (
	ctx   = context.Background()
	pod   = archtest.Pod("web", "nginx")
	nodes = []*v1.Node{archtest.Node("a", "linux/amd64"), archtest.Node("b", "windows/amd64")}

	linuxOnly = schedext.FilterOn(schedext.NamesAndLabels, schedext.PredicateFunc(func(_ *v1.Pod, node *v1.Node) schedext.Verdict {
		if node.Labels[v1.LabelOSStable] != "linux" {
			return schedext.Verdict{Reason: "the node is not Linux", Unresolvable: true}
		}
		return schedext.Verdict{}
	}))
)

func ExampleFilter() {
	handler, err := schedext.NewHandler(schedext.Routes{Filters: map[string]schedext.Filter{"filter": linuxOnly}}, schedext.HandlerOptions{})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(handler)
	defer server.Close()

	scheduler, _ := schedext.NewClient(server.URL, schedext.ClientOptions{FilterVerb: "filter"})
	fmt.Println(scheduler.Filter(ctx, pod, nodes))
	// Output: [{ false} {the node is not Linux true}] <nil>
}

// Each filter sees only the nodes that the ones before it passed.
func ExampleFilters() {
	second := &schedexttest.Plugin{Verdicts: map[string]schedext.Verdict{"a": {Reason: "busy"}}}
	verdicts, _ := schedext.Filters{linuxOnly, second}.Filter(ctx, pod, nodes)
	fmt.Println(verdicts, len(second.Offered()))
	// Output: [{busy false} {the node is not Linux true}] 1
}

func ExamplePrioritizer() {
	cheap := &schedexttest.Plugin{Scores: map[string]int64{"a": 10}}
	near := &schedexttest.Plugin{Scores: map[string]int64{"a": 2, "b": 10}}
	fmt.Println(schedext.Prioritizers{{Prioritizer: cheap, Weight: 3}, {Prioritizer: near, Weight: 1}}.Prioritize(ctx, pod, nodes))
	// Output: [8 3] <nil>
}

func ExamplePreemptor() {
	kept, _ := schedext.Preemptors{schedext.PreemptWhere(linuxOnly)}.Preempt(ctx, pod, []schedext.Candidate{{Node: nodes[0]}, {Node: nodes[1]}})
	fmt.Println(len(kept), kept[0].Node.Name)
	// Output: 1 a
}

func ExampleBinder() {
	var cluster schedexttest.Cluster
	cluster.AddPod(pod)
	err := cluster.Bind(ctx, schedext.Binding{Namespace: "default", Name: "web", Node: "a"})
	fmt.Println(cluster.NodeOf("default", "web"), err)
	// Output: a <nil>
}

func ExampleNodeLister() {
	var cluster schedexttest.Cluster
	cluster.SetNodes(nodes...)
	found, _ := cluster.Nodes(ctx, []string{"b", "unseen"})
	fmt.Println(found[0].Name, found[1] == nil)
	// Output: b true
}

// A composition needs as much of a node as the neediest of its parts.
func ExampleDetailer() {
	fmt.Println(schedext.Filters{linuxOnly}.NodeDetail() == schedext.NamesAndLabels)
	fmt.Println(schedext.Filters{linuxOnly, new(schedexttest.Plugin)}.NodeDetail() == schedext.WholeNodes)
	// Output:
	// true
	// true
}
