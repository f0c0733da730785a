package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
)

// ErrNoRequest is a percentage of a request that the pod does not have.
var ErrNoRequest = errors.New("no such request")

// closeTimeout bounds a Close, which goes on when its context has ended.
const closeTimeout = 2 * time.Minute

// Workload is a consuming pod or service. Its load holds until it is changed, and
// follows its ready pods. It is safe for concurrent use.
type Workload struct {
	c       *Consumer
	spec    Spec
	service Endpoint
	cancel  context.CancelFunc
	done    chan struct{}

	// turn guards the rest. Unlike a mutex, it can be waited for with a context, and on fake time.
	turn            chan struct{}
	loads           map[v1.ResourceName]*load
	ready           []Pod
	closed, deleted bool
}

func startWorkload(ctx context.Context, c *Consumer, spec Spec, service Endpoint) *Workload {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	w := &Workload{c: c, spec: spec, service: service, cancel: cancel, done: make(chan struct{}), turn: make(chan struct{}, 1), loads: map[v1.ResourceName]*load{}}
	for _, resource := range resources {
		w.loads[resource] = &load{w: w, resource: resource, id: string(resource) + "-" + randomID()}
	}
	go w.hold(ctx)
	return w
}

// Name is that of the pod, or of the controller and the Service.
func (w *Workload) Name() string { return w.spec.Name }

func (w *Workload) inTurn(ctx context.Context, do func() error) error {
	select {
	case w.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-w.turn }()
	return do()
}

func (w *Workload) hold(ctx context.Context) {
	defer close(w.done)
	ticker := time.NewTicker(w.c.opts.Period)
	defer ticker.Stop()
	var last string
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := w.inTurn(ctx, func() error {
			cpu := w.loads[v1.ResourceCPU]
			memory := w.loads[v1.ResourceMemory]
			if cpu.idle() && memory.idle() {
				return nil
			}
			// While pods cannot be listed, the leases of the known ones are still renewed.
			pods, err := w.pods(ctx)
			if err == nil {
				w.ready = onlyReady(pods)
			}
			return errors.Join(err, inParallel([]*load{cpu, memory}, func(_ int, l *load) error { return l.apply(ctx, w.ready) }))
		})
		if now := fmt.Sprint(err); now != last && ctx.Err() == nil {
			last = now
			if err != nil {
				w.c.opts.Logger.Warn("the load may be short, and will be sent again", "workload", w.spec.Name, "error", err)
			}
		}
	}
}

func (w *Workload) pods(ctx context.Context) ([]Pod, error) {
	ctx, cancel := w.c.callContext(ctx)
	defer cancel()
	return w.c.cluster.Pods(ctx, w.spec.Name)
}

// callContext ends soon enough that a call which hangs costs no other pod its lease.
func (c *Consumer) callContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, c.opts.Lease/6)
}

func onlyReady(pods []Pod) []Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p Pod) bool { return !p.Ready })
}

// ConsumeCPU sets the total over all replicas, and waits until ready pods have
// taken it. If it fails, the earlier load stays, unless the total is 0.
func (w *Workload) ConsumeCPU(ctx context.Context, millicores int64) error {
	return w.consume(ctx, v1.ResourceCPU, millicores)
}

// ConsumeMemory is [Workload.ConsumeCPU] for memory.
func (w *Workload) ConsumeMemory(ctx context.Context, bytes int64) error {
	return w.consume(ctx, v1.ResourceMemory, bytes)
}

// ConsumePercentOfRequest sets the total to a part of what the pods request now. It
// stays there when they are scaled or resized.
func (w *Workload) ConsumePercentOfRequest(ctx context.Context, resource v1.ResourceName, percent float64) error {
	if err := checkPercent(resource, percent); err != nil {
		return err
	}
	var live []Pod
	err := w.waitForPods(ctx, "a ready pod", func(pods []Pod) bool {
		live = slices.DeleteFunc(slices.Clone(pods), func(p Pod) bool { return p.Ending })
		return len(onlyReady(live)) > 0
	})
	if err != nil {
		return err
	}
	var total int64
	for _, pod := range live {
		request := amountIn(pod.Resources.Requests, resource)
		if request == 0 {
			return fmt.Errorf("%w: pod %s requests no %s to take %g%% of", ErrNoRequest, pod.Name, resource, percent)
		}
		total += request
	}
	return w.consume(ctx, resource, percentOf(total, percent))
}

// Stop ends the load, and keeps the pods.
func (w *Workload) Stop(ctx context.Context) error {
	return errors.Join(w.ConsumeCPU(ctx, 0), w.ConsumeMemory(ctx, 0))
}

func (w *Workload) consume(ctx context.Context, resource v1.ResourceName, total int64) error {
	if total < 0 || total > maxAmount {
		return fmt.Errorf("%d is not an amount of %s from 0 to %d", total, resource, int64(maxAmount))
	}
	l := w.loads[resource]
	earlier := int64(-1)
	err := w.c.wait(ctx, w.spec.Name+" to take the load", func(ctx context.Context) (string, error) {
		return "", w.inTurn(ctx, func() error {
			if w.closed {
				return ErrClosed
			}
			pods, err := w.pods(ctx)
			if err != nil {
				return err
			}
			w.ready = onlyReady(pods)
			if len(w.ready) == 0 && total > 0 {
				return errors.New(describe(pods))
			}
			if earlier < 0 {
				earlier = l.total
			}
			l.total = total
			if err := l.apply(ctx, w.ready); !l.whole() || errors.Is(err, ErrRefused) {
				return err
			}
			return nil
		})
	})
	if err != nil && earlier >= 0 && total > 0 {
		ctx := context.WithoutCancel(ctx)
		_ = w.inTurn(ctx, func() error { // what fails here is put right by the next look
			if l.total == total {
				l.total = earlier
			}
			return l.apply(ctx, w.ready)
		})
	}
	return err
}

// Close ends the load, deletes what was created, and waits until the pods have
// gone. It goes on for up to two minutes after ctx has ended, and can be tried again.
func (w *Workload) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	w.cancel()
	<-w.done
	return w.inTurn(ctx, func() error {
		w.closed = true
		if w.deleted {
			return nil // the name may be another workload's by now
		}
		for _, l := range w.loads {
			l.total = 0
			_ = l.apply(ctx, nil) // ends with the pods in any case
		}
		err := w.c.wait(ctx, w.spec.Name+" to be deleted", func(ctx context.Context) (string, error) { return "", w.c.cluster.Delete(ctx, w.spec) })
		if err != nil {
			return err
		}
		err = w.waitForPods(ctx, "the end of the pods", func(pods []Pod) bool { return len(pods) == 0 })
		if err != nil {
			return err
		}
		w.deleted = true
		w.c.release(w)
		return nil
	})
}
