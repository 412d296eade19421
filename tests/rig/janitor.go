// Package rig runs the real parts that tests, the demo and the benchmark need: etcd,
// kube-apiserver and restatus itself. It installs the programs that are missing.
//
// Whatever it starts or writes ends with the calling program, however that ends.
// Call Close before exiting, or Main from TestMain, to wait for the clean-up.
package rig

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
)

// janitor cleans up from a process of its own, because no handler runs in ours after a
// test timeout or SIGKILL. It acts when our end of its standard input closes.
type janitor struct {
	dir    string
	anchor *exec.Cmd // keeps alive the process group that all our children join
	shell  *exec.Cmd
	leash  io.Closer
}

// sweep is the janitor's script. Its second removal is for files that a dying process wrote during the first.
const sweep = `read -r _; kill -KILL "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }`

var (
	janitorMu sync.Mutex
	hired     *janitor
)

// Main runs a package's tests and cleans up after them.
func Main(m interface{ Run() int }) {
	code := m.Run()
	Close()
	os.Exit(code)
}

// Close kills every process that the rig started and removes its temporary files.
func Close() {
	janitorMu.Lock()
	defer janitorMu.Unlock()
	if hired == nil {
		return
	}
	_ = hired.leash.Close()
	_ = hired.shell.Wait()
	_ = hired.anchor.Wait()
	hired = nil
}

// TempDir makes a folder that lasts as long as the program.
func TempDir(name string) (string, error) {
	j, err := currentJanitor()
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(j.dir, name+"-")
}

func currentJanitor() (*janitor, error) {
	janitorMu.Lock()
	defer janitorMu.Unlock()
	if hired != nil {
		return hired, nil
	}
	dir, err := os.MkdirTemp("", "restatus-rig-")
	if err != nil {
		return nil, err
	}
	// Both have their own process group, out of the reach of Ctrl-C.
	j := &janitor{dir: dir, anchor: exec.Command("sleep", "2147483647")}
	j.anchor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := j.anchor.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start a process group: %w", err), os.Remove(dir))
	}
	j.shell = exec.Command("sh", "-c", sweep, "janitor", strconv.Itoa(j.anchor.Process.Pid), dir)
	j.shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if j.leash, err = j.shell.StdinPipe(); err == nil {
		err = j.shell.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the clean-up: %w", err), j.anchor.Process.Kill(), os.Remove(dir))
	}
	hired = j
	return j, nil
}
