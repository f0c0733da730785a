package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archexp"
	"github.com/kubemoor/kubemoor/arch/archext"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/consumer"
	"github.com/kubemoor/kubemoor/consumer/consumertest"
	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/nanny"
	"github.com/kubemoor/kubemoor/nanny/nannytest"
	"github.com/kubemoor/kubemoor/schedext"
	"github.com/kubemoor/kubemoor/schedext/simulator"
)

// cluster is the five parts, wired to fakes.
type cluster struct {
	groups   []group
	timeline *strings.Builder
	nodes    map[string]int
	hourly   float64

	// The simulator decides where pods run, and the consumer's fake what they use.
	sim      *simulator.Simulator
	extender *httptest.Server
	use      *consumertest.Cluster
	consumer *consumer.Consumer
	expander expander.Expander
	addOn    *nannytest.Cluster
	nanny    *nanny.Loop
}

func newCluster(images arch.RegistryResolver, groups []group, timeline *strings.Builder) (c *cluster, err error) {
	c = &cluster{groups: groups, timeline: timeline, nodes: map[string]int{}, use: new(consumertest.Cluster), addOn: new(nannytest.Cluster)}
	c.use.AddNode("any", consumer.Amount{})
	if c.consumer, err = consumer.New(c.use, c.use, consumer.Options{}); err != nil {
		return nil, err
	}

	cheapest, err := expander.Cheapest(expander.PriceFunc(func(_ context.Context, o expander.Option) (expander.Price, error) {
		return expander.Price{Hourly: groupNamed(o.ID).hourly}, nil
	}), expander.CheapestOptions{})
	if err != nil {
		return nil, err
	}
	// With no preference, the price chooses among the groups that can run the pods.
	decider, err := arch.NewDecider(images, arch.DeciderOptions{})
	if err != nil {
		return nil, err
	}
	c.expander = expander.Chain(archexp.New(decider), cheapest)

	c.nanny, err = nanny.NewLoop(c.addOn, nanny.LinearEstimator{Resources: []nanny.Resource{
		{Name: v1.ResourceMemory, Base: resource.MustParse("100Mi"), ExtraPerNode: resource.MustParse("10Mi")},
	}}, nanny.Options{Threshold: 5})
	if err != nil {
		return nil, err
	}

	if decider, err = arch.NewDecider(images, arch.DeciderOptions{Prefer: []string{"arm64"}}); err != nil {
		return nil, err
	}
	handler, err := schedext.NewHandler(archext.New(decider).Routes(), schedext.HandlerOptions{})
	if err != nil {
		return nil, err
	}
	c.extender = httptest.NewServer(handler)
	c.sim, err = simulator.New(&schedulerv1.KubeSchedulerConfiguration{Extenders: []schedulerv1.Extender{
		{URLPrefix: c.extender.URL, FilterVerb: "predicates/arch", PrioritizeVerb: "priorities/arch", Weight: 5},
	}}, simulator.Options{})
	return c, err
}

func (c *cluster) say(who, format string, args ...any) {
	fmt.Fprintf(c.timeline, "  %-10s %s\n", who, fmt.Sprintf(format, args...))
}

func (g group) node(name string) *v1.Node {
	node := archtest.Node(name, g.platform)
	node.Status.Allocatable[v1.ResourceCPU] = *resource.NewQuantity(g.cores, resource.DecimalSI)
	return node
}

func (c *cluster) buy(g group, count int) error {
	for range count {
		c.nodes[g.id]++
		c.hourly += g.hourly
		if err := c.sim.AddNodes(g.node(fmt.Sprint(g.id, "-", c.nodes[g.id]))); err != nil {
			return err
		}
	}
	return nil
}
