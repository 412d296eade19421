package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// memoryCap is a cgroup with a memory limit, as the kubelet makes one for a container.
// The kernel kills a process that needs more.
type memoryCap struct{ dir string }

// newMemoryCap takes the limit in MiB.
func newMemoryCap(limit float64) (*memoryCap, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	parent, limitFile, swapFile, swap := "", "", "", "0"
	bytes := strconv.Itoa(int(limit * (1 << 20)))
	if v1 := regexp.MustCompile(`(?m)^\d+:memory:(.*)$`).FindSubmatch(own); v1 != nil {
		parent, limitFile, swapFile, swap = filepath.Join("/sys/fs/cgroup/memory", string(v1[1])), "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", bytes
	} else if v2 := regexp.MustCompile(`(?m)^0::(.*)$`).FindSubmatch(own); v2 != nil {
		// In version 2, a cgroup that has processes cannot limit its children.
		parent, limitFile, swapFile = filepath.Join("/sys/fs/cgroup", filepath.Dir(string(v2[1]))), "memory.max", "memory.swap.max"
	} else {
		return nil, errors.New("this process is in no memory cgroup: pass -no-cap")
	}
	c := &memoryCap{}
	if c.dir, err = os.MkdirTemp(parent, "restatus-bench-"); err == nil {
		err = os.WriteFile(filepath.Join(c.dir, limitFile), []byte(bytes), 0)
	}
	if err != nil {
		c.remove()
		return nil, fmt.Errorf("cannot limit memory with a cgroup: run as root, or pass -no-cap: %w", err)
	}
	// The file is missing where the kernel does not count swap.
	_ = os.WriteFile(filepath.Join(c.dir, swapFile), []byte(swap), 0)
	return c, nil
}

// command joins the cgroup before it starts the program, so that all of the program's memory is charged to it.
func (c *memoryCap) command(binary string, args []string) *exec.Cmd {
	return exec.Command("sh", append([]string{"-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, c.dir, binary}, args...)...)
}

// remove works once the program has ended.
func (c *memoryCap) remove() { _ = os.Remove(c.dir) }
