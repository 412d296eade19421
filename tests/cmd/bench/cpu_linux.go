package main

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// processCPU reads the clock that clock_getcpuclockid(3) names. Unlike /proc, it counts
// in nanoseconds and includes threads that have ended.
func processCPU(pid int) (time.Duration, error) {
	const schedulerClock = 2
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used); err != nil {
		return 0, fmt.Errorf("read the CPU time of process %d: %w", pid, err)
	}
	return time.Duration(used.Nano()), nil
}
