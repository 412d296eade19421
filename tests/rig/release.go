package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// firstRelease is the commit of restatus 0.1.0.
const firstRelease = "e197567"

// FirstRelease returns a folder with the source of restatus 0.1.0, and its program as `restatus`.
func FirstRelease(ctx context.Context) (string, error) {
	return install(ctx, "restatus-"+firstRelease, func(prefix string) error {
		if err := os.MkdirAll(prefix, 0o755); err != nil {
			return err
		}
		source := filepath.Join(prefix, "source.tar")
		if _, err := Run(ctx, exec.Command("git", "-C", Root(), "archive", "--output", source, firstRelease)); err != nil {
			return fmt.Errorf("this needs the commit %s, which `git fetch --unshallow` gets: %w", firstRelease, err)
		}
		// A debug build in this checkout's folder shares many dependencies with `cargo test`.
		target := filepath.Join(Root(), "target")
		for _, args := range [][]string{
			{"tar", "-xf", source},
			{"cargo", "build", "--locked", "--bin", "restatus", "--target-dir", target},
			{"cp", filepath.Join(target, "debug", "restatus"), "restatus"},
		} {
			cmd := exec.Command(args[0], args[1:]...)
			cmd.Dir = prefix
			if _, err := Run(ctx, cmd); err != nil {
				return err
			}
		}
		return nil
	})
}
