// Package usage reads what processes have used from /proc. Without /proc everything reads as zero.
package usage

import (
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

const tick = 10 * time.Millisecond

// CPU is the user and system time of the processes.
func CPU(pids ...int) (total time.Duration) {
	for _, pid := range pids {
		if proc, err := procfs.NewProc(pid); err == nil {
			stat, _ := proc.Stat()
			total += time.Duration(stat.UTime+stat.STime) * tick
		}
	}
	return total
}

// FamilyCPU is the time of a process and of its children, living or ended.
func FamilyCPU(pid int) (total time.Duration) {
	procs, _ := procfs.AllProcs()
	for _, proc := range procs {
		if stat, err := proc.Stat(); err == nil && slices.Contains([]int{stat.PID, stat.PPID}, pid) {
			total += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		}
	}
	return total
}

// PeakMemory is the sum of the most bytes that each process has had resident.
func PeakMemory(pids ...int) (total uint64) {
	for _, pid := range pids {
		if proc, err := procfs.NewProc(pid); err == nil {
			status, _ := proc.NewStatus()
			total += status.VmHWM
		}
	}
	return total
}
