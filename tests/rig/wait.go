package rig

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"syscall"
	"time"
)

// Patience is how long Until waits when its context has no deadline. It suits a busy machine.
const Patience = 90 * time.Second

// Until calls check until it returns nil. If the time runs out, it returns check's last error.
func Until(ctx context.Context, check func(context.Context) error) error {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, Patience)
		defer cancel()
	}
	for pause := 2 * time.Millisecond; ; pause = min(pause*3/2, 100*time.Millisecond) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting (%w): %w", context.Cause(ctx), err)
		case <-time.After(pause):
		}
	}
}

var givenOut sync.Map

// FreeAddr returns an unused loopback address. Its port is below those that the kernel
// gives to outgoing connections, so it stays free until it is bound, and over a restart.
func FreeAddr() (string, error) {
	for range 1000 {
		addr := fmt.Sprintf("127.0.0.1:%d", 18000+rand.IntN(12000))
		if _, taken := givenOut.LoadOrStore(addr, true); taken {
			continue
		}
		// Block forks meanwhile, or a child would inherit this listener and hold the port until its exec.
		syscall.ForkLock.RLock()
		listener, err := net.Listen("tcp", addr)
		if err == nil {
			err = listener.Close()
		}
		syscall.ForkLock.RUnlock()
		if err == nil {
			return addr, nil
		}
	}
	return "", errors.New("found no free port on 127.0.0.1")
}
