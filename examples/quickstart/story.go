package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/consumer"
	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/schedext/simulator"
)

// Each replica requests a core, and is meant to use half of it.
const request, targetUse = 1000, 500

// tell plays the story with these node groups, and returns the hourly cost at its end.
func tell(ctx context.Context, images arch.RegistryResolver, groups []group, timeline *strings.Builder) (hourly float64, err error) {
	c, err := newCluster(images, groups, timeline)
	if err != nil {
		return 0, err
	}
	defer c.extender.Close()
	defer func() { err = errors.Join(err, c.consumer.Close(ctx)) }()
	timeline.WriteString("A cluster starts with one amd64 node.\n")
	if err := errors.Join(c.buy(groups[0], 1), c.resizeAddOn(ctx)); err != nil {
		return 0, err
	}
	for _, rise := range []struct {
		app        string
		millicores int64
	}{{"web", 11_250}, {"billing", 1750}} {
		fmt.Fprintf(timeline, "\nLoad on %s rises.\n", rise.app)
		pods, err := c.scale(ctx, rise.app, rise.millicores)
		if err != nil {
			return 0, err
		}
		if pods, err = c.place(ctx, pods); err != nil {
			return 0, err
		}
		if err := c.expand(ctx, pods); err != nil {
			return 0, err
		}
		if pods, err = c.place(ctx, pods); err != nil {
			return 0, err
		} else if len(pods) > 0 {
			return 0, fmt.Errorf("%d pods are still Pending", len(pods))
		}
		if err := c.resizeAddOn(ctx); err != nil {
			return 0, err
		}
	}
	return c.hourly, nil
}

// scale loads one replica, and adds more as a HorizontalPodAutoscaler would.
func (c *cluster) scale(ctx context.Context, app string, millicores int64) ([]*v1.Pod, error) {
	w, err := c.consumer.Create(ctx, consumer.Spec{Name: app, Kind: consumer.Deployment})
	if err != nil {
		return nil, err
	}
	if err := w.ConsumeCPU(ctx, millicores); err != nil {
		return nil, err
	}
	used := c.use.Usage(app)[0].Millicores
	pods := make([]*v1.Pod, (used+targetUse-1)/targetUse)
	c.say("consumer", "%s uses %dm of CPU, which calls for %d replicas", app, used, len(pods))
	for i := range pods {
		pods[i] = archtest.Pod(fmt.Sprint(app, "-", i), "shop/"+app+":1")
		pods[i].Spec.Containers[0].Resources.Requests = consumer.Amount{Millicores: request}.ResourceList()
	}
	return pods, c.sim.AddPods(pods...)
}

// place schedules through the extender, and returns the pods that stay Pending.
func (c *cluster) place(ctx context.Context, pods []*v1.Pod) (pending []*v1.Pod, err error) {
	results, err := c.sim.Schedule(ctx)
	if err != nil {
		return nil, err
	}
	placed := map[string]int{}
	reason := ""
	for i, r := range results {
		if r.State == simulator.Scheduled {
			placed[r.Node[:strings.LastIndex(r.Node, "-")]]++
		} else {
			pending = append(pending, pods[i])
			reason = r.Reason
		}
	}
	for _, id := range slices.Sorted(maps.Keys(placed)) {
		c.say("extender", "%d placed on %s (%s)", placed[id], id, groupNamed(id).platform)
	}
	if len(pending) > 0 {
		c.say("extender", "%d Pending: %s", len(pending), reason)
	}
	return pending, nil
}

// expand offers each group for the pending pods, as Cluster Autoscaler would, and buys the best.
func (c *cluster) expand(ctx context.Context, pending []*v1.Pod) error {
	var options []expander.Option
	for _, g := range c.groups {
		perNode := int(g.cores * 1000 / request)
		options = append(options, expander.Option{ID: g.id, Node: g.node(g.id), NodeCount: (len(pending) + perNode - 1) / perNode, Pods: expander.Pods(pending...)})
	}
	result, err := c.expander.BestOptions(ctx, options)
	if err != nil {
		return err
	} else if len(result.Best) == 0 {
		return errors.New("no node group can run the pods")
	}
	for _, drop := range result.Dropped {
		c.say("expander", "not %s: %s", drop.ID, drop.Reason)
	}
	best := result.Best[0]
	g := groupNamed(result.Best[0].ID)
	c.say("expander", "buys %d × %s at $%.2f an hour", best.NodeCount, g.id, g.hourly)
	return c.buy(g, best.NodeCount)
}

func (c *cluster) resizeAddOn(ctx context.Context) error {
	var nodes uint64
	for _, count := range c.nodes {
		nodes += uint64(count)
	}
	c.addOn.SetNodes(nodes)
	decision, err := c.nanny.Step(ctx)
	for _, change := range decision.Changes {
		c.say("nanny", "nodes: %d, so metrics-server gets %s of memory", decision.Nodes, change.To.Requests.Memory())
	}
	return err
}
