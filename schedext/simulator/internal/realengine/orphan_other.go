//go:build !linux

package realengine

import "syscall"

func childAttributes() *syscall.SysProcAttr { return nil }
