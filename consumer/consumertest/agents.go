package consumertest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/consumer"
	"github.com/kubemoor/kubemoor/internal/fault"
)

type request struct {
	consumer.Request
	end time.Time
}

// status holds CPU at its limit, as the kernel would.
func (p *pod) status() (s consumer.Status) {
	for _, r := range p.requests {
		switch {
		case !time.Now().Before(r.end):
			delete(p.requests, r.ID)
		case r.Resource == v1.ResourceCPU:
			s.Requested.Millicores += r.Amount
		default:
			s.Requested.Bytes += r.Amount
		}
	}
	s.Measured = s.Requested
	if limit := p.Resources.Limits.Cpu().MilliValue(); limit > 0 && s.Requested.Millicores > limit {
		s.Measured.Millicores = limit
		s.Throttled = true
	}
	return s
}

// Usage is what each ready pod of a workload uses, as the metrics API would tell an autoscaler.
func (c *Cluster) Usage(workload string) (usage []consumer.Amount) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.workload(workload).pods {
		if p.ready() {
			usage = append(usage, p.status().Measured)
		}
	}
	return usage
}

func (c *Cluster) call(ctx context.Context, at consumer.Endpoint, do func(*pod) error) error {
	if err := fault.Enter(ctx, &c.Injector); err != nil {
		return err
	}
	c.mu.Lock()
	chosen := c.choose(at)
	if chosen != nil && chosen.unreachable {
		c.mu.Unlock()
		<-ctx.Done()
		return fmt.Errorf("calling %s: %w", at.Name, ctx.Err())
	}
	defer c.mu.Unlock()
	if chosen == nil {
		return fmt.Errorf("nothing answers at %s", at.Name)
	}
	return do(chosen)
}

// choose finds the ready pod that answers at an endpoint, or nil.
func (c *Cluster) choose(at consumer.Endpoint) *pod {
	if !at.Service {
		for _, p := range c.allPods() {
			if p.Name == at.Name && p.ready() {
				return p
			}
		}
		return nil
	}
	ready := slices.DeleteFunc(slices.Clone(c.workload(at.Name).pods), func(p *pod) bool { return !p.ready() })
	if len(ready) == 0 {
		return nil
	}
	if c.random == nil {
		c.random = rand.New(rand.NewPCG(c.Seed, 0))
	}
	return ready[c.random.IntN(len(ready))]
}

// Consume implements [consumer.Agents]. A Service chooses a pod at random, as kube-proxy does.
func (c *Cluster) Consume(ctx context.Context, at consumer.Endpoint, r consumer.Request) (name string, err error) {
	err = c.call(ctx, at, func(p *pod) error {
		isKnown := r.Resource == v1.ResourceCPU || r.Resource == v1.ResourceMemory
		if r.Amount < 0 || r.Duration < 0 || !isKnown {
			return fmt.Errorf("%w: %d of %s for %s", consumer.ErrRefused, r.Amount, r.Resource, r.Duration)
		}
		total := p.status().Requested.Bytes - p.requests[r.ID].Amount + r.Amount
		if limit := p.Resources.Limits.Memory(); r.Resource == v1.ResourceMemory && !limit.IsZero() && total > limit.Value() {
			return fmt.Errorf("%s: %w: %d bytes are past the memory limit of %s", p.Name, consumer.ErrRefused, total, limit)
		}
		name = p.Name
		p.requests[r.ID] = request{r, time.Now().Add(r.Duration)}
		return nil
	})
	return name, err
}

// Stop implements [consumer.Agents].
func (c *Cluster) Stop(ctx context.Context, at consumer.Endpoint, id string) error {
	return c.call(ctx, at, func(p *pod) error {
		delete(p.requests, id)
		return nil
	})
}

// Status implements [consumer.Agents].
func (c *Cluster) Status(ctx context.Context, at consumer.Endpoint) (status consumer.Status, err error) {
	err = c.call(ctx, at, func(p *pod) error {
		status = p.status()
		return nil
	})
	return status, err
}
