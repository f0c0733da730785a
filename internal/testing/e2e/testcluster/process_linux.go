package testcluster

import (
	"os/exec"
	"syscall"
)

// dieWithParent leaves nothing behind when a test times out.
func dieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
