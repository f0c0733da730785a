package plan

import (
	"context"

	"github.com/kubemoor/kubemoor/arch/move"
	"github.com/kubemoor/kubemoor/expander"
)

// FailedRehearsals makes a plan, and follows it so many times with luck that it was not made for.
// It counts the times that a pod found no room.
func FailedRehearsals(ctx context.Context, status move.Status, source expander.PriceSource, opts Options, times int) (int, error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return 0, err
	}
	c, err := newCluster(ctx, status, source, opts).compare(ctx)
	if err != nil {
		return 0, err
	}
	const unusedSeed = 1_000_000
	s := &settler{stage: c.newStage(), ctx: ctx, layout: c.after, lastSeed: unusedSeed, overlaps: c.waveSize() > 0}
	failed := 0
	for range times {
		r := s.newRehearsal(false)
		r.run(s.nodes)
		if r.isOver() {
			failed++
		}
	}
	return failed, s.err
}
