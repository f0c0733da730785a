package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kubemoor/kubemoor/consumer/agent"
	"github.com/kubemoor/kubemoor/internal/cmd/cli"
	"github.com/kubemoor/kubemoor/internal/cmd/serve"
)

const (
	year    = 365 * 24 * time.Hour
	forEver = 100 * year
	// mostBytes is the agent's own limit.
	mostBytes = 1 << 50
)

var consumeCPU = cli.Command{
	Name: "consume-cpu",
	Help: `
Usage: consume-cpu --millicores=N --duration-sec=N

Uses that much CPU, its own included, and exits.

Example:
  consume-cpu --millicores=50 --duration-sec=600`,
	SingleDash: true,
	Setup: func(flags *pflag.FlagSet) cli.Run {
		millicores := flags.Uint32("millicores", 0, "how much CPU")
		seconds := flags.Int64("duration-sec", 0, "for how many seconds")
		return func(ctx context.Context, env cli.Env) error {
			duration := time.Duration(min(max(0, *seconds), int64(forEver/time.Second))) * time.Second
			return hold(ctx, env, agent.Load{Millicores: int64(*millicores), Duration: duration})
		}
	},
}

var stress = cli.Command{
	Name: "stress",
	Help: `
Usage: stress [flags]

Holds memory or uses CPU, with the flags of the program of that name. The amounts
include its own use. It has no disk or I/O load.

Example:
  stress -m 1 --vm-bytes 50M --vm-hang 0 -t 600`,
	Setup: func(flags *pflag.FlagSet) cli.Run {
		cores := flags.Uint16P("cpu", "c", 0, "use `N` cores")
		blocks := flags.Uint16P("vm", "m", 0, "hold `N` times --vm-bytes")
		size := flags.String("vm-bytes", "256M", "a `size` in B, K, M or G, each 1024 times the last")
		timeout := flags.StringP("timeout", "t", "0", "end after this `time`, in s, m, h, d or y; 0 is never")
		flags.String("vm-hang", "", "ignored: the memory is held all the time")
		flags.Bool("vm-keep", false, "ignored, likewise")
		flags.BoolP("quiet", "q", false, "ignored")
		flags.BoolP("verbose", "v", false, "ignored")
		return func(ctx context.Context, env cli.Env) error {
			load, err := stressLoad(int64(*cores), int64(*blocks), *size, *timeout)
			if err != nil {
				return cli.BadInput(err)
			}
			return hold(ctx, env, load)
		}
	},
}

func stressLoad(cores, blocks int64, size, timeout string) (agent.Load, error) {
	if cores == 0 && blocks == 0 {
		return agent.Load{}, fmt.Errorf("give --vm or --cpu")
	}
	bytes, err := withUnit(size, map[string]int64{"": 1, "b": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}, mostBytes/max(1, blocks))
	if err != nil {
		return agent.Load{}, fmt.Errorf("--vm-bytes: %w", err)
	}
	seconds, err := withUnit(timeout, map[string]int64{"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}, int64(forEver/time.Second))
	if err != nil {
		return agent.Load{}, fmt.Errorf("--timeout: %w", err)
	}
	load := agent.Load{Millicores: 1000 * cores, Bytes: blocks * bytes, Duration: time.Duration(seconds) * time.Second}
	if seconds == 0 {
		load.Duration = forEver
	}
	return load, nil
}

// withUnit reads a whole number that is followed by one of the units, in either case.
func withUnit(text string, units map[string]int64, limit int64) (int64, error) {
	suffix := strings.TrimLeft(text, "0123456789")
	number, err := strconv.ParseInt(strings.TrimSuffix(text, suffix), 10, 64)
	unit, known := units[strings.ToLower(suffix)]
	if err != nil || !known {
		return 0, fmt.Errorf("%.40q is not a whole number with a unit; see --help", text)
	}
	if number > limit/unit {
		return 0, fmt.Errorf("%.40s is too large", text)
	}
	return number * unit, nil
}

// hold has no caps: like the programs that it replaces, it does as it is told, and may be killed for it.
func hold(ctx context.Context, env cli.Env, load agent.Load) error {
	a, err := agent.New(agent.Options{MaxMillicores: 1 << 30, MaxBytes: mostBytes, MaxDuration: forEver, AllowOOM: true, Logger: env.Log})
	if err != nil {
		return err
	}
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	return serve.All(ctx, a.Start, func(ctx context.Context) error {
		defer finish()
		return a.Hold(ctx, load)
	})
}
