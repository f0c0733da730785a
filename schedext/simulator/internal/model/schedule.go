package model

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/schedext/simulator/internal/extenders"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/result"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/wire"
)

// Hooks change how pods are scheduled. Each may be nil.
type Hooks struct {
	// Admit returns a changed copy of a pod, before the pod is first tried.
	Admit func(ctx context.Context, pod *v1.Pod) (*v1.Pod, error)
	// OnProgress is told how many of a run's pods have been tried.
	OnProgress func(done, total int)
	// Engine takes the place of the built-in scheduler.
	Engine Engine
}

// SetHooks lets change edit the hooks.
func (s *Simulator) SetHooks(change func(*Hooks)) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.hooks)
}

// Schedule tries each pod that has no node, by priority and then in the order of arrival, and
// returns their results. An extender's error is that pod's result. The error is that of ctx or of an engine.
func (s *Simulator) Schedule(ctx context.Context) ([]result.Result, error) {
	s.mu.Lock()
	queue := slices.DeleteFunc(slices.Clone(s.pods), func(p *pod) bool { return !p.pending() })
	hooks := s.hooks
	s.imported = false
	s.mu.Unlock()
	if hooks.OnProgress == nil {
		hooks.OnProgress = func(int, int) {}
	}
	slices.SortStableFunc(queue, func(a, b *pod) int { return cmp.Compare(b.priority, a.priority) })
	var err error
	if hooks.Engine != nil {
		err = s.delegate(ctx, queue, hooks)
	} else {
		s.tryAll(ctx, queue, hooks.OnProgress)
	}

	s.mu.RLock()
	defer s.mu.RUnlock()
	extenders.CloseIdle(s.extenders)
	results := make([]result.Result, len(queue))
	for i, p := range queue {
		results[i] = *p.result
	}
	return results, cmp.Or(ctx.Err(), err)
}

// tryAll tries a pod again if what happened after its turn could help it. An eviction may make
// more room than was needed, and a placement may satisfy a pod's affinity or even out its spread.
func (s *Simulator) tryAll(ctx context.Context, queue []*pod, progress func(done, total int)) {
	for round := 0; len(queue) > 0 && ctx.Err() == nil; round++ {
		lastEviction := 0
		lastPlacement := 0
		var dependent []int
		for i, p := range queue {
			tried := s.step(ctx, p)
			if tried.evicted {
				lastEviction = i
			}
			if tried.placed {
				lastPlacement = i
			} else if tried.dependsOnOthers {
				dependent = append(dependent, i)
			}
			if round == 0 {
				progress(i+1, len(queue))
			}
		}
		again := slices.Clone(queue[:lastEviction])
		for _, i := range dependent {
			if i >= lastEviction && (i < lastPlacement || lastEviction > 0 || len(again) > 0) {
				again = append(again, queue[i])
			}
		}
		queue = again
	}
}

// trial is how one attempt went.
type trial struct{ placed, evicted, dependsOnOthers bool }

func (s *Simulator) step(ctx context.Context, p *pod) trial {
	s.turn.Lock()
	defer s.turn.Unlock()
	if ctx.Err() != nil || !s.admit(ctx, p) {
		return trial{}
	}
	outcome, victims := s.attempt(ctx, p)
	if ctx.Err() != nil {
		return trial{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	for _, victim := range victims {
		s.evict(victim, " for "+p.key())
	}
	s.settle(p, &outcome)
	hasRules := len(p.flock.terms)+len(p.given.Spec.TopologySpreadConstraints) > 0
	return trial{placed: outcome.Node != "", evicted: len(victims) > 0, dependsOnOthers: hasRules && outcome.State == result.Unschedulable}
}

func (c *cluster) evict(victim *pod, cause string) {
	gone := *victim.result
	gone.State = result.Preempted
	gone.Reason = "evicted from " + gone.Node + cause
	gone.Node = ""
	c.settle(victim, &gone)
}

// admit reports whether the pod is still to be tried. It runs in the simulator's turn.
func (s *Simulator) admit(ctx context.Context, p *pod) bool {
	if s.byKey[p.key()] != p || !p.pending() {
		return false
	}
	if s.hooks.Admit == nil || p.admitted {
		return true
	}
	changed, err := s.hooks.Admit(ctx, p.given.DeepCopy())
	if ctx.Err() != nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.fail(p, err)
		return false
	}
	admitted := *p.given
	admitted.Annotations = changed.Annotations
	admitted.Spec.Affinity = changed.Spec.Affinity
	admitted.Spec.Tolerations = changed.Spec.Tolerations
	p.setGiven(&admitted)
	p.admitted = true
	return true
}

func (s *Simulator) fail(p *pod, err error) {
	failed := p.newResult(result.Failed)
	failed.Reason = wire.Clip(err.Error())
	s.settle(p, &failed)
	s.version++
}

// Reschedule unbinds the pods that came with a node, but for those of DaemonSets and static ones.
func (s *Simulator) Reschedule() {
	_ = s.change(func() error {
		for _, p := range s.pods {
			if p.result.State == result.Bound && !p.belongsToNode() && p.given.DeletionTimestamp == nil {
				s.unbind(p)
			}
		}
		return nil
	})
}

// Imported reports whether the cluster is a snapshot's, on which nothing has been scheduled since.
func (s *Simulator) Imported() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.imported
}
