package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"restatus.dev/tests/rig"
)

// program is an operator that is ready to start.
type program struct {
	path, version string
	// args come before all others.
	args []string
	// crds are the files that define its custom resources.
	crds []string
}

// source says how to build an operator. Each has a Go module of its own under programs/, because
// in a shared one they would all get the newest client-go instead of the one they were released with.
type source struct {
	folder string // under programs/
	main   string // the package to build
	module string // the operator's module, which gives the version and the CRDs
	crds   string // a pattern within that module
}

func (s source) build(ctx context.Context) (program, error) {
	path := filepath.Join(rig.Root(), ".tools", "bin", s.folder)
	if _, err := s.runGo(ctx, "build", "-ldflags=-s -w", "-o", path, s.main); err != nil {
		return program{}, err
	}
	listing, err := s.runGo(ctx, "list", "-m", "-json", s.module)
	if err != nil {
		return program{}, err
	}
	var module struct{ Dir, Version string }
	if err := json.Unmarshal([]byte(listing), &module); err != nil {
		return program{}, fmt.Errorf("find %s: %w", s.module, err)
	}
	crds, err := filepath.Glob(filepath.Join(module.Dir, s.crds))
	if err == nil && len(crds) == 0 {
		err = fmt.Errorf("%s has no %s", s.module, s.crds)
	}
	return program{path: path, version: module.Version, crds: crds}, err
}

func (s source) runGo(ctx context.Context, args ...string) (string, error) {
	var stdout strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stdout = filepath.Join(rig.Root(), "tests", "operators", "programs", s.folder), &stdout
	_, err := rig.Run(ctx, cmd)
	return stdout.String(), err
}

// released returns the Kubernetes program that belongs to the rig's API server.
func released(ctx context.Context, name string) (program, error) {
	path, err := rig.Tool(ctx, name)
	if err != nil {
		return program{}, err
	}
	version, err := rig.Run(ctx, exec.Command(path, "--version"))
	return program{path: path, version: strings.TrimSpace(strings.TrimPrefix(version, "Kubernetes"))}, err
}
