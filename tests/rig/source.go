package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// goProgram is a program that can be built from its Go module. That takes minutes, so it is the last resort.
type goProgram struct {
	name, module, version string
	buildFlags            []string
}

const kubernetesModule = "k8s.io/kubernetes"

var (
	helmSource = goProgram{name: "helm", module: "helm.sh/helm/v3", version: "v" + helmVersion, buildFlags: []string{
		// The chart's kubeVersion is checked against this when there is no cluster to ask.
		"-ldflags=-s -w -X helm.sh/helm/v3/pkg/chartutil.k8sVersionMinor=34 -X helm.sh/helm/v3/pkg/lint/rules.k8sVersionMinor=34",
	}}
	helm4Source      = goProgram{name: "helm", module: "helm.sh/helm/v4", version: "v" + helm4Version, buildFlags: []string{"-ldflags=-s -w"}}
	prometheusSource = goProgram{name: "prometheus", module: "github.com/prometheus/prometheus", version: "v0.316.0", buildFlags: []string{
		"-ldflags=-s -w", "-tags=remove_all_sd,enable_kubernetes_sd",
	}}
)

// kubernetesSource stamps the version as a release build does. The API server takes its feature gates' defaults from it.
func kubernetesSource(name string) goProgram {
	version := kubeRelease()
	major, rest, _ := strings.Cut(version, ".")
	minor, _, _ := strings.Cut(rest, ".")
	ldflags := "-ldflags=-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		ldflags += fmt.Sprintf(" -X %[1]s.gitVersion=v%s -X %[1]s.gitMajor=%s -X %[1]s.gitMinor=%s", pkg, version, major, minor)
	}
	return goProgram{name: name, module: kubernetesModule, version: "v" + version, buildFlags: []string{ldflags}}
}

func (p goProgram) folder() string { return p.name + "-" + p.version + "-from-source" }

// built returns the program's path if an earlier run has built it.
func (p goProgram) built() (string, bool) {
	tools, err := toolsDir()
	if err == nil {
		_, err = os.Stat(filepath.Join(tools, p.folder(), completeMark))
	}
	return filepath.Join(tools, p.folder(), p.name), err == nil
}

// build uses a module of its own, because `go install` refuses a module that has replace lines.
func (p goProgram) build(ctx context.Context) (string, error) {
	prefix, err := install(ctx, p.folder(), func(prefix string) error {
		fmt.Fprintf(os.Stderr, "building %s %s from %s, which takes some minutes\n", p.name, p.version, p.module)
		if err := os.MkdirAll(prefix, 0o755); err != nil {
			return err
		}
		goMod, err := p.goMod(ctx, prefix)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(prefix, "go.mod"), []byte(goMod), 0o644); err != nil {
			return err
		}
		args := append([]string{"build", "-mod=mod", "-buildvcs=false", "-o", p.name}, p.buildFlags...)
		_, err = runGo(ctx, prefix, append(args, p.module+"/cmd/"+p.name)...)
		return err
	})
	return filepath.Join(prefix, p.name), err
}

// goMod requires the program's module. Kubernetes keeps its libraries in staging folders that its
// module lacks, so each is replaced by the published one: v0.37.2 for Kubernetes v1.37.2.
func (p goProgram) goMod(ctx context.Context, dir string) (string, error) {
	listing, err := runGo(ctx, dir, "mod", "download", "-json", p.module+"@"+p.version)
	if err != nil {
		return "", err
	}
	var module struct{ GoMod, Version string }
	if err := json.Unmarshal([]byte(listing), &module); err != nil {
		return "", err
	}
	theirs, err := os.ReadFile(module.GoMod)
	if err != nil {
		return "", err
	}
	ours := fmt.Sprintf("module build\n%s\nrequire %s %s\n", regexp.MustCompile(`(?m)^go .*`).Find(theirs), p.module, module.Version)
	for _, staged := range regexp.MustCompile(`(\S+) => \./staging/`).FindAllSubmatch(theirs, -1) {
		ours += fmt.Sprintf("replace %[1]s => %[1]s v0%s\n", staged[1], strings.TrimPrefix(module.Version, "v1"))
	}
	return ours, nil
}

func runGo(ctx context.Context, dir string, args ...string) (string, error) {
	var stdout strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stdout, cmd.Env = dir, &stdout, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if _, err := Run(ctx, cmd); err != nil {
		return "", fmt.Errorf("%w%s", err, stdout.String())
	}
	return stdout.String(), nil
}
