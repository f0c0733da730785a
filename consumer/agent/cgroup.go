package agent

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroup reads this process's control groups, v1 or v2. Limits are read each
// time, since a pod can be resized in place.
type cgroup struct {
	root fs.FS
	// memory and cpu are the group's directory and those of its visible ancestors.
	memory, cpu []string
	// owned means that the group held only the agent, and so is its container.
	owned bool
}

func findCgroup(root fs.FS, pid int) cgroup {
	c := cgroup{root: root}
	c.memory = c.directories("memory")
	c.cpu = c.directories("cpu")
	c.owned = len(c.memory) > 0 && c.read(c.memory[0], "cgroup.procs") == strconv.Itoa(pid)
	return c
}

func (c cgroup) read(dir, name string) string {
	data, _ := fs.ReadFile(c.root, strings.TrimPrefix(path.Join(dir, name), "/")) // a missing file means no limit
	return strings.TrimSpace(string(data))
}

// directories prefers a v1 hierarchy: on a hybrid system, that has the controller.
func (c cgroup) directories(controller string) []string {
	group := ""
	v1 := false
	for line := range strings.Lines(c.read("proc/self", "cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), controller) {
			group = fields[2]
			v1 = true
		} else if len(fields) == 3 && fields[1] == "" && !v1 {
			group = fields[2]
		}
	}
	for line := range strings.Lines(c.read("proc/self", "mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		mount := strings.Fields(before)
		source := strings.Fields(after)
		if len(mount) < 5 || len(source) < 3 {
			continue
		}
		matches := source[0] == "cgroup2"
		if v1 {
			matches = source[0] == "cgroup" && slices.Contains(strings.Split(source[2], ","), controller)
		}
		below, inside := strings.CutPrefix(group+"/", strings.TrimSuffix(mount[3], "/")+"/")
		if !matches || !inside {
			continue
		}
		var dirs []string
		for dir := path.Clean("/" + below); ; dir = path.Dir(dir) {
			dirs = append(dirs, path.Join(mount[4], dir))
			if dir == "/" {
				return dirs
			}
		}
	}
	return nil
}

// number is 0 for "max" and for nothing.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func field(text, key string) int64 {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == key {
			return number(words[1])
		}
	}
	return 0
}

// lower takes anything up to 0 as no limit.
func lower(limit, other int64) int64 {
	if other > 0 && (limit <= 0 || other < limit) {
		return other
	}
	return limit
}

// memoryLimit is in bytes, and at most the machine's memory. It is 0 if neither is known.
func (c cgroup) memoryLimit() int64 {
	limit := field(c.read("proc", "meminfo"), "MemTotal:") << 10
	for _, dir := range c.memory {
		limit = lower(lower(limit, number(c.read(dir, "memory.max"))), number(c.read(dir, "memory.limit_in_bytes")))
	}
	return limit
}

// cpuLimit is in millicores, or 0.
func (c cgroup) cpuLimit() (limit int64) {
	for _, dir := range c.cpu {
		quota, period, v2 := strings.Cut(c.read(dir, "cpu.max"), " ")
		if !v2 {
			quota = c.read(dir, "cpu.cfs_quota_us")
			period = c.read(dir, "cpu.cfs_period_us")
		}
		limit = lower(limit, 1000*number(quota)/max(1, number(period)))
	}
	return limit
}

func (c cgroup) throttles() int64 {
	if len(c.cpu) == 0 {
		return 0
	}
	return field(c.read(c.cpu[0], "cpu.stat"), "nr_throttled")
}

// workingSet is the figure that the kubelet reports for a container.
func (c cgroup) workingSet() (bytes int64, ok bool) {
	if !c.owned {
		return 0, false
	}
	dir := c.memory[0]
	used := number(c.read(dir, "memory.current"))
	inactive := "inactive_file"
	if used == 0 {
		used = number(c.read(dir, "memory.usage_in_bytes"))
		inactive = "total_inactive_file"
	}
	return max(0, used-field(c.read(dir, "memory.stat"), inactive)), used > 0
}
