//go:build unix

package agent

import (
	"time"

	"golang.org/x/sys/unix"
)

func processCPU() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t) // fails only for an unknown clock
	return time.Duration(t.Nano())
}

func allocate(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|mapPopulate)
}

func release(b []byte) error { return unix.Munmap(b) }
