//go:build e2e

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"restatus.dev/tests/rig"
)

// recipe builds or installs a program, and returns an image that runs it.
type recipe func(context.Context) (*image, error)

// recipes has every image but our own, which `make image` builds.
var recipes = map[string]recipe{
	"first-release": firstRelease,
	"dns":           goCommand("./cmd/dns"),
	"controller":    goCommand("./cmd/controller"),
	"toolbox":       toolbox,
	"client-go":     goCommand("./clients/client-go"),
	"kube-rs":       kubeRs,
	"python":        python,
	"node":          node,
	"fabric8":       fabric8,
}

func firstRelease(ctx context.Context) (*image, error) {
	folder, err := rig.FirstRelease(ctx)
	if err != nil {
		return nil, err
	}
	return newImage("/restatus", filepath.Join(folder, "restatus"))
}

func goCommand(pkg string) recipe {
	return func(ctx context.Context) (*image, error) {
		binary, err := rig.Build(ctx, pkg)
		if err != nil {
			return nil, err
		}
		return newImage("/"+filepath.Base(pkg), binary)
	}
}

// toolbox runs its argument as a script.
func toolbox(ctx context.Context) (*image, error) {
	kubectl, err := rig.Tool(ctx, "kubectl")
	if err != nil {
		return nil, err
	}
	box := &image{entrypoint: []string{"bash", "-c"}, env: []string{"PATH=/bin"}, files: map[string]string{}}
	for _, program := range []string{kubectl, "bash", "cat", "cmp", "head", "sleep", "tar", "test"} {
		local, err := exec.LookPath(program)
		if err == nil {
			err = box.addProgram("/bin/"+filepath.Base(program), local)
		}
		if err != nil {
			return nil, err
		}
	}
	return box, nil
}

func kubeRs(context.Context) (*image, error) {
	probe, err := newImage("/kube-rs", filepath.Join(rig.Root(), "target/debug/examples/kube-rs"))
	if err != nil {
		return nil, fmt.Errorf("%w: `cargo build --example kube-rs` builds it", err)
	}
	return probe, nil
}

// python uses Python 3.13, the first version that verifies certificates strictly.
func python(ctx context.Context) (*image, error) {
	interpreter, toolErr := rig.PinnedTool(ctx, "python3.13", "python=3.13")
	dir, copyErr := workingCopy("python")
	if err := errors.Join(toolErr, copyErr); err != nil {
		return nil, err
	}
	err := runIn(ctx, dir, interpreter, "-m", "pip", "install", "--no-compile", "--target=.", "--requirement=requirements.txt")
	if err != nil {
		return nil, err
	}
	// This compiles the part of the library that is used, which every pod would otherwise do again.
	if err := runIn(ctx, dir, interpreter, "-c", "import probe; probe.client.CoreV1Api"); err != nil {
		return nil, err
	}
	probe, err := newImage(interpreter, interpreter, filepath.Join(dir, "probe.py"))
	if err != nil {
		return nil, err
	}
	return probe, probe.addTrees(dir, filepath.Join(interpreter, "../../lib/python3.13"))
}

func node(ctx context.Context) (*image, error) {
	interpreter, toolErr := rig.PinnedTool(ctx, "node", "nodejs=24")
	dir, copyErr := workingCopy("node")
	if err := errors.Join(toolErr, copyErr); err != nil {
		return nil, err
	}
	if err := runIn(ctx, dir, interpreter, filepath.Join(interpreter, "../npm"), "ci", "--omit=dev", "--ignore-scripts", "--no-audit"); err != nil {
		return nil, err
	}
	probe, err := newImage(interpreter, interpreter, filepath.Join(dir, "probe.ts"))
	if err != nil {
		return nil, err
	}
	return probe, probe.addTrees(dir)
}

func fabric8(ctx context.Context) (*image, error) {
	for _, program := range []string{"mvn", "jlink"} {
		if _, err := exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("%w: install Maven and a JDK, 17 or later", err)
		}
	}
	dir, err := workingCopy("fabric8")
	if err != nil {
		return nil, err
	}
	if err := runIn(ctx, dir, "mvn", "--batch-mode", "--quiet", "compiler:compile", "dependency:copy-dependencies"); err != nil {
		return nil, err
	}
	err = runIn(ctx, dir, "jlink", "--output=jre", "--add-modules=java.logging,java.management,java.naming,java.sql,jdk.crypto.ec,jdk.unsupported")
	if err != nil {
		return nil, err
	}
	java := filepath.Join(dir, "jre/bin/java")
	probe, err := newImage(java, java, "-XX:TieredStopAtLevel=1", "-cp", dir+"/target/classes:"+dir+"/target/dependency/*", "Probe")
	if err != nil {
		return nil, err
	}
	return probe, probe.addTrees(dir)
}

// workingCopy copies a probe's sources to an ignored folder, where its package manager may write.
func workingCopy(name string) (string, error) {
	dir := filepath.Join(rig.Root(), ".tools", "clients", name)
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	return dir, os.CopyFS(dir, os.DirFS(filepath.Join(rig.Root(), "tests", "clients", name)))
}
