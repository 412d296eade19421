package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var (
	kubePatches = map[string]string{
		"1.29": "1.29.4", "1.30": "1.30.3", "1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3",
	}
	kubePackages = map[string]string{
		"kubectl": "kubernetes-client", "kubelet": "kubernetes-node", "kube-proxy": "kubernetes-node",
	}
)

// KubeVersion is the Kubernetes version that gets installed: $KUBE_VERSION, or 1.34.
func KubeVersion() string {
	return strings.TrimPrefix(cmp.Or(os.Getenv("KUBE_VERSION"), "1.34"), "v")
}

// Tool returns the path of etcd, kubectl, kubelet, a kube-* server or helm.
// It looks in $KUBEBUILDER_ASSETS and $PATH, and otherwise installs a pinned version.
// etcd is always this module's own.
func Tool(ctx context.Context, name string) (string, error) {
	if name == "etcd" {
		return Build(ctx, "./cmd/etcd")
	}
	if name == "helm" {
		return CondaTool(ctx, name, "kubernetes-helm=3.19.0")
	}
	if !strings.HasPrefix(name, "kube") {
		return "", fmt.Errorf("no version of %s is pinned: name one with CondaTool", name)
	}
	if path, ok := findKubeTool(ctx, name); ok {
		return path, nil
	}
	spec := cmp.Or(kubePackages[name], "kubernetes-server") + "=" + cmp.Or(kubePatches[KubeVersion()], KubeVersion())
	path, condaErr := installConda(ctx, name, spec)
	if condaErr == nil {
		return path, nil
	}
	path, envtestErr := installEnvtest(ctx, name)
	if envtestErr == nil {
		return path, nil
	}
	return "", fmt.Errorf("%s %s is missing: put it in $KUBEBUILDER_ASSETS or $PATH, or install micromamba\n%w",
		name, KubeVersion(), errors.Join(condaErr, envtestErr))
}

// CondaTool returns the path of a program in $PATH, or else installs the conda-forge
// package that has it, given as NAME=VERSION.
func CondaTool(ctx context.Context, name, spec string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	path, err := installConda(ctx, name, spec)
	if err != nil {
		return "", fmt.Errorf("%s is missing: put it in $PATH, or install micromamba\n%w", name, err)
	}
	return path, nil
}

// PinnedTool is CondaTool for a program whose version matters, so it ignores $PATH.
func PinnedTool(ctx context.Context, name, spec string) (string, error) {
	path, err := installConda(ctx, name, spec)
	if err != nil {
		return "", fmt.Errorf("%s is missing: install micromamba\n%w", spec, err)
	}
	return path, nil
}

// findKubeTool passes over a server of another version than an explicit $KUBE_VERSION.
// kubectl must always match, as most machines have one and its age decides which protocols it speaks.
func findKubeTool(ctx context.Context, name string) (string, bool) {
	candidates := []string{name}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		candidates = []string{filepath.Join(assets, name), name}
	}
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err != nil {
			continue
		}
		ask := exec.Command(path, "--version")
		if name == "kubectl" {
			ask = exec.Command(path, "version", "--client")
		} else if os.Getenv("KUBE_VERSION") == "" {
			return path, true
		}
		version, err := Run(ctx, ask)
		if err == nil && strings.Contains(version, " v"+KubeVersion()) {
			return path, true
		}
	}
	return "", false
}

// Build compiles a command of this module, such as "./cmd/controller", and returns its path.
func Build(ctx context.Context, pkg string) (string, error) {
	// Not under $TOOLS_DIR, which checkouts with different sources may share.
	path := filepath.Join(Root(), ".tools", "bin", filepath.Base(pkg))
	return path, locked(ctx, path, func() error {
		build := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, pkg)
		build.Dir = filepath.Join(Root(), "tests")
		_, err := Run(ctx, build)
		return err
	})
}

// Root is the top folder of the checkout that holds the working directory.
func Root() string {
	start, _ := filepath.Abs(".")
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "tests", "go.mod")); err == nil {
			return dir
		}
	}
	return start
}

// Binary is the path of restatus: $TEST_BINARY, or the release build.
func Binary() (string, error) {
	path := cmp.Or(os.Getenv("TEST_BINARY"), "../target/release/restatus")
	if !filepath.IsAbs(path) {
		path = filepath.Join(Root(), "tests", path)
	}
	if _, err := exec.LookPath(path); err != nil {
		return "", fmt.Errorf("%w: `make test` builds it, or set $TEST_BINARY", err)
	}
	return path, nil
}
