package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/kubemoor/kubemoor/schedext/simulator/internal/extenders"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/result"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/wire"
)

// cycle is one attempt to place a pod. It runs in the simulator's turn.
type cycle struct {
	*Simulator
	ctx     context.Context
	pod     *pod
	podJSON func() json.RawMessage
	profile *profile
	// bound are the volumes of its claims.
	bound  []*v1.PersistentVolume
	spread []*constraint
	near   neighbours
	// extended are the requested resources beside CPU and memory that the scheduler checks.
	extended []v1.ResourceName
	result   result.Result
	// refused has the extenders' refusals; the scheduler's own are in result.
	refused []result.Refusal
	victims []*pod
}

func (c *cycle) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(c.result.Warnings, text) {
		c.result.Warnings = append(c.result.Warnings, text)
	}
}

// attempt changes nothing: it returns the result, and the pods to evict for it.
func (s *Simulator) attempt(ctx context.Context, p *pod) (result.Result, []*pod) {
	c := &cycle{Simulator: s, ctx: ctx, pod: p, result: p.newResult(result.Unschedulable)}
	c.podJSON = sync.OnceValue(func() json.RawMessage { return wire.Encode(p.given) })
	c.profile = s.profiles[p.given.Spec.SchedulerName]
	c.result.Reason = s.whySkipped(p)
	switch {
	case c.result.Reason != "":
		c.result.State = result.Skipped
	case len(s.nodes) == 0:
		c.result.Reason = "no nodes available to schedule pods"
	default:
		start := time.Now()
		if err := c.run(); err != nil {
			c.result.State = result.Failed
			c.result.Reason = err.Error()
		}
		c.result.Duration = time.Since(start)
	}
	return c.result, c.victims
}

// whySkipped is empty for a pod that the scheduler would try.
func (s *Simulator) whySkipped(p *pod) string {
	spec := &p.given.Spec
	if s.profiles[spec.SchedulerName] == nil {
		names := strings.Join(slices.Sorted(maps.Keys(s.profiles)), ", ")
		return fmt.Sprintf("its schedulerName is %s, and the configuration has %s", spec.SchedulerName, names)
	}
	if len(spec.SchedulingGates) > 0 {
		return "it waits for the scheduling gate " + spec.SchedulingGates[0].Name
	}
	return ""
}

func (c *cycle) run() error {
	for name, amount := range c.pod.requests.Others {
		if amount > 0 && !c.ignored[name] && !c.profile.ignores(name) {
			c.extended = append(c.extended, name)
		}
	}
	slices.Sort(c.extended)
	var anyUnbound bool
	c.bound, anyUnbound = c.volumesOf(c.pod.given)
	if anyUnbound {
		c.warn(unboundClaim)
	}
	c.countPods()
	nodes, err := c.filter(c.feasible())
	if err == nil && len(nodes) == 0 {
		c.result.Reason = summarize(len(c.nodes), append(c.refused, c.result.Refused...))
		nodes, err = c.preempt()
	}
	if err != nil || len(nodes) == 0 {
		return err
	}
	winner, err := c.choose(nodes)
	if err != nil {
		return err
	}
	if len(c.victims) > 0 {
		c.result.Reason = wire.Clip("after preempting " + strings.Join(c.result.Victims, ", "))
	}
	if err := c.bind(winner.Name); err != nil {
		return err
	}
	c.result.State = result.Scheduled
	c.result.Node = winner.Name
	return nil
}

// feasible runs the scheduler's own filters until it has a sample, going on from where the last pod stopped.
func (c *cycle) feasible() []*wire.Node {
	want := c.profile.sample(len(c.nodes))
	found := make([]*wire.Node, 0, want)
	looked := 0
	for at := c.next % len(c.nodes); looked < len(c.nodes) && len(found) < want; looked++ {
		n := c.nodes[at]
		at++
		if at == len(c.nodes) {
			at = 0
		}
		reason, unresolvable := c.refusal(n, &n.used)
		if reason != "" {
			c.result.Refused = append(c.result.Refused, result.Refusal{Node: n.Name, Reason: reason, Unresolvable: unresolvable})
		} else {
			found = append(found, &n.Node)
		}
	}
	c.next = (c.next + looked) % len(c.nodes)
	if looked < len(c.nodes) {
		c.warn("the scheduler stops at a sample of %d nodes, and a real one would take another; see percentageOfNodesToScore", want)
	}
	return found
}

// filter asks the extenders in order, each about what the last one left.
func (c *cycle) filter(nodes []*wire.Node) ([]*wire.Node, error) {
	var calls []result.Call
	var offers [][]*wire.Node
	for _, e := range c.extenders {
		if len(nodes) == 0 || !e.Takes(result.Filter, c.pod.given) {
			continue
		}
		call := e.NewCall(result.Filter, len(nodes))
		passed, err := c.call(e, &call, wire.Request(c.podJSON(), nodes, e.NodeCacheCapable), nodes)
		if err == nil {
			passed, err = c.onlyOffered(passed, nodes)
			err = extenders.Fail(&call, err)
		}
		c.result.Calls = append(c.result.Calls, call)
		switch {
		case err != nil && !e.Ignorable:
			return nil, err
		case err != nil:
			c.warn("ignorable, and skipped: %v", err)
			continue
		case call.Error != "":
			c.warn("extender %s: %s", e.Name, call.Error)
		}
		calls = append(calls, call)
		offers = append(offers, nodes)
		nodes = passed
	}
	for i := 0; len(nodes) == 0 && i < len(calls); i++ {
		c.collectRefusals(calls[i], offers[i], append(offers, nil)[i+1])
	}
	return nodes, nil
}

// onlyOffered drops repeats, and refuses a node that was not offered.
func (c *cycle) onlyOffered(passed, offered []*wire.Node) ([]*wire.Node, error) {
	c.stamp += 2
	for _, w := range offered {
		c.nodeOf(w).stamp = c.stamp
	}
	once := make([]*wire.Node, 0, len(passed))
	for _, w := range passed {
		if c.nodeOf(w) == nil || c.nodeOf(w).stamp < c.stamp {
			return nil, fmt.Errorf("it passed the node %.300q, which it was not offered", w.Name)
		} else if c.nodeOf(w).stamp == c.stamp {
			c.nodeOf(w).stamp++
			once = append(once, w)
		}
	}
	return once, nil
}

// collectRefusals gives each node that a call dropped a reason. The scheduler does not preempt on one without.
func (c *cycle) collectRefusals(call result.Call, offered, passed []*wire.Node) {
	given := make(map[string]result.Refusal, len(offered))
	for _, r := range call.Refused {
		if !given[r.Node].Unresolvable {
			given[r.Node] = r
		}
	}
	kept := make(map[string]bool, len(passed))
	for _, w := range passed {
		kept[w.Name] = true
	}
	for _, w := range offered {
		if !kept[w.Name] {
			r := cmp.Or(given[w.Name], result.Refusal{Node: w.Name, Unresolvable: true})
			r.Reason = cmp.Or(r.Reason, "node(s) were dropped by an extender without a reason")
			c.refused = append(c.refused, r)
		}
	}
}

// bind leaves the pod to the default binder if an ignorable extender fails, as kube-scheduler does.
func (c *cycle) bind(node string) error {
	for _, e := range c.extenders {
		if pod := c.pod.given; e.Takes(result.Bind, pod) {
			call := e.NewCall(result.Bind, 1)
			call.Node = node
			_, err := c.call(e, &call, wire.Encode(extenderv1.ExtenderBindingArgs{PodName: pod.Name, PodNamespace: pod.Namespace, PodUID: pod.UID, Node: node}), nil)
			c.result.Calls = append(c.result.Calls, call)
			if err != nil && e.Ignorable {
				c.warn("ignorable, and skipped: %v", err)
				continue
			}
			return err
		}
	}
	return nil
}

// call records whatever goes wrong in the Call too.
func (c *cycle) call(e *extenders.Extender, call *result.Call, body []byte, offered []*wire.Node) ([]*wire.Node, error) {
	reply := replyBuffers.Get().(*bytes.Buffer)
	defer replyBuffers.Put(reply)
	reply.Reset()
	start := time.Now()
	err := e.Post(c.ctx, c.handlers[e.URLPrefix], call.Verb, body, reply)
	call.Duration = time.Since(start)
	if err != nil {
		return nil, extenders.Fail(call, err)
	}
	nodes, err := c.reader.Read(call, reply.Bytes(), offered, e.NodeCacheCapable)
	return nodes, extenders.Fail(call, err)
}

var replyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
