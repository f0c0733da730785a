//go:build !linux

package agent

const mapPopulate = 0

func processMemory() (anonymous, mapped int64) { return 0, 0 }

func preferAsOOMVictim() {}
