package agent

import (
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// mapPopulate saves a fault for each page.
const mapPopulate = unix.MAP_POPULATE

var statm = sync.OnceValues(func() (*os.File, error) { return os.Open("/proc/self/statm") })

// processMemory is the resident memory of this process: its own, and that of mapped files.
func processMemory() (anonymous, mapped int64) {
	file, err := statm()
	if err != nil {
		return 0, 0
	}
	var line [128]byte
	var size, resident, shared int64
	n, _ := file.ReadAt(line[:], 0) // a short read is expected, and a failed one fails below
	if _, err := fmt.Sscan(string(line[:n]), &size, &resident, &shared); err != nil {
		return 0, 0
	}
	page := int64(os.Getpagesize())
	return (resident - shared) * page, shared * page
}

// preferAsOOMVictim makes the kernel choose a worker before the agent, where it kills
// one process: on cgroup v1, and outside Kubernetes. On cgroup v2 the kubelet has
// it kill the whole container, the agent too, unless singleProcessOOMKill is set.
func preferAsOOMVictim() { _ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) }
