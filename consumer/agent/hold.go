package agent

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Load is CPU and memory to use for a while.
type Load struct {
	Millicores, Bytes int64
	Duration          time.Duration
}

// Hold uses the load until its time is over or ctx ends, with no HTTP call.
// [Agent.Start] must be running. It fails if the load is past a cap, or a worker dies.
func (a *Agent) Hold(ctx context.Context, load Load) error {
	switch {
	case load.Millicores < 0 || load.Bytes < 0:
		return errors.New("a load cannot be negative")
	case load.Millicores > a.opts.MaxMillicores || load.Bytes > a.opts.MaxBytes || load.Duration > a.opts.MaxDuration:
		return fmt.Errorf("the load is past the cap of %d millicores, %d bytes or %v", a.opts.MaxMillicores, a.opts.MaxBytes, a.opts.MaxDuration)
	}
	deadline := time.Now().Add(load.Duration)
	var ids []string
	defer func() {
		for _, id := range ids {
			_, _ = a.stop(id) // it may have run out already
		}
	}()
	for of, amount := range map[kind]int64{kindCPU: load.Millicores, kindMemory: load.Bytes} {
		if amount == 0 {
			continue
		}
		id, err := a.begin(request{kind: of, amount: amount, deadline: deadline})
		if err != nil {
			return err
		}
		ids = append(ids, id)
	}

	for time.Now().Before(deadline) {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(tick, time.Until(deadline))):
		}
		if err := a.death(ids); err != nil {
			return err
		}
	}
	return nil
}

func (a *Agent) begin(next request) (id string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r, err := a.put(next)
	if err != nil {
		return "", err
	}
	return r.id, nil
}

// death reports the first of the requests whose worker has ended early.
func (a *Agent) death(ids []string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, id := range ids {
		r := a.find(id)
		if r != nil && r.died != "" {
			return fmt.Errorf("the %s worker died: %s", r.kind, r.died)
		}
	}
	return nil
}
