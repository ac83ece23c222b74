//go:build !linux

package servers

import "syscall"

// dieWithParent needs a kernel feature that only Linux has.
func dieWithParent(*syscall.SysProcAttr, syscall.Signal) {}
