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

const helmVersion, helm4Version = "3.19.0", "4.2.0"

var (
	kubePatches = map[string]string{
		"1.29": "1.29.4", "1.30": "1.30.3", "1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3",
		"1.37": "1.37.2",
	}
	// .github/workflows/release.yaml installs the same cosign and syft.
	releaseTools = map[string]string{"actionlint": "1.7.12", "cosign": "3.0.4", "syft": "1.44.0"}
	kubePackages = map[string]string{
		"kubectl": "kubernetes-client", "kubelet": "kubernetes-node", "kube-proxy": "kubernetes-node",
	}
)

// KubeVersion is the Kubernetes version that gets installed: $KUBE_VERSION, or 1.34.
func KubeVersion() string {
	return strings.TrimPrefix(cmp.Or(os.Getenv("KUBE_VERSION"), "1.34"), "v")
}

// kubeRelease is KubeVersion with its patch number, where one is pinned.
func kubeRelease() string { return cmp.Or(kubePatches[KubeVersion()], KubeVersion()) }

// Tool returns the path of etcd, kubectl, kubelet, a kube-* server, helm, helm4, prometheus,
// actionlint, cosign or syft.
// It looks in $KUBEBUILDER_ASSETS and $PATH, and otherwise installs or builds a pinned version.
// etcd is always this module's own.
func Tool(ctx context.Context, name string) (string, error) {
	switch {
	case name == "etcd":
		return Build(ctx, "./cmd/etcd")
	case name == "helm":
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
		return obtain(ctx, helmSource, "kubernetes-helm="+helmVersion)
	case name == "helm4":
		return obtain(ctx, helm4Source, "kubernetes-helm="+helm4Version)
	case name == "prometheus":
		// $PATH is ignored, because Debian's build cannot discover pods.
		return obtain(ctx, prometheusSource, "prometheus=2.34.0")
	case releaseTools[name] != "":
		return PinnedTool(ctx, name, name+"="+releaseTools[name])
	case strings.HasPrefix(name, "kube"):
		if path, ok := findKubeTool(ctx, name); ok {
			return path, nil
		}
		return obtain(ctx, kubernetesSource(name), cmp.Or(kubePackages[name], "kubernetes-server")+"="+kubeRelease())
	}
	return "", fmt.Errorf("no version of %s is pinned: name one with CondaTool", name)
}

// obtain installs a program's conda-forge package, or else takes it from setup-envtest, or else builds it.
func obtain(ctx context.Context, source goProgram, spec string) (string, error) {
	if path, ok := source.built(); ok {
		return path, nil
	}
	path, condaErr := installConda(ctx, source.name, spec)
	if condaErr == nil {
		return path, nil
	}
	path, envtestErr := installEnvtest(ctx, source.name)
	if envtestErr == nil {
		return path, nil
	}
	path, buildErr := source.build(ctx)
	if buildErr == nil {
		return path, nil
	}
	return "", fmt.Errorf("%s %s is missing, and every way to get it failed: install micromamba, or see tests/README.md\n%w",
		source.name, source.version, errors.Join(condaErr, envtestErr, buildErr))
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

// findKubeTool looks for an installed program. If $KUBE_VERSION is set, it skips a server of another version.
// kubectl must always match, as most machines have one and its version decides which protocols it speaks.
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
	// This is not under $TOOLS_DIR, because checkouts with different sources may share that folder.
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

// Version is the version of restatus in this checkout.
func Version() string {
	manifest, err := os.ReadFile(filepath.Join(Root(), "Cargo.toml"))
	if err != nil {
		return err.Error()
	}
	_, rest, _ := strings.Cut(string(manifest), "\nversion = \"")
	version, _, _ := strings.Cut(rest, `"`)
	return version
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
