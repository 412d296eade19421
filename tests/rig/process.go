package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Process is a running program that cannot outlive ours.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// Start starts cmd. Its standard output and error, unless set, are kept for Output.
func Start(cmd *exec.Cmd) (*Process, error) {
	j, err := currentJanitor()
	if err != nil {
		return nil, err
	}
	log, err := os.CreateTemp(j.dir, filepath.Base(cmd.Path)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: j.anchor.Process.Pid}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, log: log.Name(), done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the result is in cmd.ProcessState
		close(p.done)
	}()
	return p, nil
}

// Run runs cmd to its end and returns its output. An exit code other than 0 is an error.
func Run(ctx context.Context, cmd *exec.Cmd) (string, error) {
	p, err := Start(cmd)
	if err != nil {
		return "", err
	}
	defer p.Kill()
	code, err := p.Wait(ctx)
	if err == nil && code != 0 {
		err = p.exited()
	}
	return p.Output(), err
}

// Pid is the process ID.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Signal sends a signal to the process.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Output is what the process has printed so far.
func (p *Process) Output() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Wait returns the exit code, which is -1 if a signal ended the process.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%s is still running: %w\n%s", p.cmd.Path, context.Cause(ctx), p.tail())
	}
}

// Stop asks the process to end, and kills it if it has not within five seconds.
func (p *Process) Stop() {
	_ = p.Signal(syscall.SIGTERM) // fails only if it has ended already
	select {
	case <-p.done:
	case <-time.After(5 * time.Second):
		p.Kill()
	}
}

// Kill ends the process at once.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.done
}

// Until is the package's Until, but gives up when the process ends, and shows its last output.
func (p *Process) Until(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-p.done:
			cancel()
		case <-ctx.Done():
		}
	}()
	err := Until(ctx, check)
	if err == nil {
		return nil
	}
	select {
	case <-p.done:
		return p.exited()
	default:
		return fmt.Errorf("%s: %w\n%s", p.cmd.Path, err, p.tail())
	}
}

func (p *Process) exited() error {
	return fmt.Errorf("%s ended with %s:\n%s", p.cmd.Path, p.cmd.ProcessState, p.tail())
}

func (p *Process) tail() string {
	lines := strings.Split(strings.TrimSpace(p.Output()), "\n")
	return strings.Join(lines[max(0, len(lines)-25):], "\n")
}
