// Package proctree measures a process and its descendants from outside, through
// Linux's /proc. It shares nothing with the way that the agent measures itself.
package proctree

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// read returns nothing for a process that has just ended.
func read(pattern string, args ...any) (texts []string) {
	paths, _ := filepath.Glob(fmt.Sprintf(pattern, args...))
	for _, path := range paths {
		if data, err := os.ReadFile(path); err == nil {
			texts = append(texts, string(data))
		}
	}
	return texts
}

func word(text string, i int) (n int64) {
	if words := strings.Fields(text); i < len(words) {
		n, _ = strconv.ParseInt(words[i], 10, 64)
	}
	return n
}

// stat is a field of /proc/PID/stat, by its number in proc(5).
func stat(text string, field int) int64 { return word(text[strings.LastIndex(text, ")")+1:], field-3) }

// PIDs lists the process and its descendants.
func PIDs(root int) []int {
	children := map[int][]int{}
	for _, text := range read("/proc/[0-9]*/stat") {
		parent := int(stat(text, 4))
		children[parent] = append(children[parent], int(word(text, 0)))
	}
	pids := []int{root}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
	}
	return pids
}

// Alive is false for a process that has ended, whether or not it was reaped.
func Alive(pid int) bool {
	texts := read("/proc/%d/stat", pid)
	return len(texts) > 0 && !strings.Contains(texts[0], ") Z ")
}

// CPU is the time that the tree has used, with the children that it has reaped.
func CPU(root int) (total time.Duration) {
	for _, pid := range PIDs(root) {
		for _, text := range read("/proc/%d/task/*/schedstat", pid) {
			total += time.Duration(word(text, 0))
		}
		for _, text := range read("/proc/%d/stat", pid) {
			total += time.Duration(stat(text, 16)+stat(text, 17)) * 10 * time.Millisecond
		}
	}
	return total
}

// Millicores is the tree's use over the coming span.
func Millicores(root int, span time.Duration) float64 {
	before := CPU(root)
	start := time.Now()
	<-time.After(span)
	return 1000 * float64(CPU(root)-before) / float64(time.Since(start))
}

// Memory is the tree's resident bytes, with shared pages counted once: all
// anonymous memory, and the largest process's mapped files.
func Memory(root int) int64 {
	var anonymous, mapped int64
	for _, pid := range PIDs(root) {
		for _, text := range read("/proc/%d/smaps_rollup", pid) {
			kiB := func(key string) int64 {
				_, rest, _ := strings.Cut(text, "\n"+key+":")
				return word(rest, 0)
			}
			anonymous += kiB("Anonymous")
			mapped = max(mapped, kiB("Rss")-kiB("Anonymous"))
		}
	}
	return (anonymous + mapped) << 10
}
