package trial

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"restatus.dev/tests/rig"
)

// Main runs a command that uses the rig, and cleans up after it, on Ctrl-C too.
func Main(run func(context.Context) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// client-go would log each request that Ctrl-C cuts short. Errors that matter are returned.
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	// A missing binary is better reported now than after the direct runs.
	_, err := rig.Binary()
	if err == nil {
		err = run(ctx)
	}
	interrupted := ctx.Err() != nil
	stop()
	rig.Close()
	switch {
	case interrupted:
		fmt.Fprintln(os.Stderr, "\nInterrupted. Everything is stopped and removed.")
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "\nerror:", err)
		os.Exit(1)
	}
}

// Step shows on standard error that a step has begun. Call the result when it is over.
func Step(format string, args ...any) (done func()) {
	start := time.Now()
	fmt.Fprintf(os.Stderr, "%-72s", fmt.Sprintf(format, args...)+" ...")
	return func() { fmt.Fprintf(os.Stderr, " %5.1f s\n", time.Since(start).Seconds()) }
}
