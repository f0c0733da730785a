package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubemoor/kubemoor/arch/move"
	"github.com/kubemoor/kubemoor/internal/cmd/cli"
	"github.com/kubemoor/kubemoor/internal/cmd/table"
)

// asking is the flags of a command that shows its steps before it does them.
type asking struct{ yes, dryRun bool }

func addAsking(flags *pflag.FlagSet) *asking {
	a := new(asking)
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&a.dryRun, "dry-run", false, "only show what would be done")
	return a
}

func (a *asking) perform(ctx context.Context, env cli.Env, action string, steps []*move.Step, do func(context.Context, []*move.Step) []move.Event) error {
	rows := [][]string{{"NAMESPACE", "KIND", "NAME", "PODS", "ACTION"}}
	todo := 0
	for _, step := range steps {
		what := "skip: " + step.Skip
		if step.Skip == "" {
			todo++
			what = action
		}
		if step.Skip == "" && step.Resumes {
			what += " (resuming)"
		}
		rows = append(rows, []string{step.Namespace, step.Kind, step.Name, strconv.Itoa(len(step.Leaving)), what})
	}
	if len(steps) > 0 {
		if err := table.Write(env.Stdout, rows); err != nil {
			return err
		}
	}
	_, _ = fmt.Fprintf(env.Stdout, "\nWorkloads to %s: %d. Skipped: %d.\n", action, todo, len(steps)-todo)
	if todo == 0 || a.dryRun {
		return nil
	}
	if err := a.confirm(ctx, env); err != nil {
		return err
	}

	counts := map[move.Outcome]int{}
	for _, result := range do(ctx, steps) {
		counts[result.Outcome]++
	}
	_, _ = fmt.Fprintf(env.Stdout, "\nDone: %d. Went back: %d. Stopped: %d.\n", counts[move.Arrived], counts[move.WentBack], counts[move.Stopped])
	switch {
	case counts[move.Stopped] > 0:
		return errors.New("some workloads are unfinished; run it again to resume")
	case counts[move.WentBack] > 0:
		return errors.New("some workloads went back, and are held; see archmove status")
	}
	return nil
}

func (a *asking) confirm(ctx context.Context, env cli.Env) error {
	if a.yes {
		return nil
	}
	_, _ = io.WriteString(env.Stdout, "Evict their pods? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(io.LimitReader(env.Stdin, 64)).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	_, _ = io.WriteString(env.Stdout, "\n")
	return cli.BadInputf("nothing was changed; answer y, or give --yes")
}
