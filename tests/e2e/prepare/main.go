//go:build e2e

// Command prepare does the steps of the e2e tests that need a network or a compiler. It installs
// helm and kubectl, builds the images, and hands each archive to the command in $E2E_LOAD.
// Arguments limit it to the images that they name.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"restatus.dev/tests/e2e/cluster"
	"restatus.dev/tests/rig"
)

func main() {
	err := run(context.Background(), os.Args[1:])
	rig.Close()
	if err != nil {
		fmt.Fprintln(os.Stderr, "prepare:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, names []string) error {
	if _, err := cluster.Named(); err != nil {
		return err
	}
	load := os.Getenv("E2E_LOAD")
	if load == "" {
		return errors.New("set E2E_LOAD to a command that puts an image archive on every node, such as 'kind load image-archive'")
	}
	if _, err := rig.Tool(ctx, "helm"); err != nil {
		return err
	}
	if len(names) == 0 {
		if os.Getenv("E2E_NO_UPGRADE") != "" {
			delete(recipes, "first-release")
		}
		// The restatus image takes longest to build, so it starts first.
		names = append([]string{"restatus"}, slices.Sorted(maps.Keys(recipes))...)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(3)
	for _, name := range names {
		group.Go(func() error {
			start := time.Now()
			if err := deliver(ctx, name, load); err != nil {
				return fmt.Errorf("image %s: %w", name, err)
			}
			fmt.Printf("loaded %s in %.0f s\n", cluster.Image(name), time.Since(start).Seconds())
			return nil
		})
	}
	return group.Wait()
}

func deliver(ctx context.Context, name, load string) error {
	dir, err := rig.TempDir(name)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	archive := filepath.Join(dir, "restatus-"+runtime.GOARCH+".tar")
	if err := build(ctx, name, archive); err != nil {
		return err
	}
	return runIn(ctx, rig.Root(), "sh", "-c", load+` "$1"`, "load", archive)
}

func build(ctx context.Context, name, archive string) error {
	if name == "restatus" {
		return runIn(ctx, rig.Root(), "make", "image", "ARCH="+runtime.GOARCH,
			"REPOSITORY="+cluster.Registry+"/"+name, "TAG="+cluster.Tag, "IMAGES="+filepath.Dir(archive))
	}
	recipe, known := recipes[name]
	if !known {
		return errors.New("there is no such image")
	}
	image, err := recipe(ctx)
	if err != nil {
		return err
	}
	return image.save(archive, cluster.Image(name))
}

func runIn(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	_, err := rig.Run(ctx, cmd)
	return err
}
