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
	"syscall"
	"time"
)

const setupEnvtest = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"

// completeMark is the file that says that a folder among the tools is whole.
const completeMark = ".complete"

func toolsDir() (string, error) {
	return filepath.Abs(cmp.Or(os.Getenv("TOOLS_DIR"), filepath.Join(Root(), ".tools")))
}

func installConda(ctx context.Context, name, spec string) (string, error) {
	prefix, err := install(ctx, strings.ReplaceAll(spec, "=", "-"), func(prefix string) error {
		for _, manager := range []string{"micromamba", "mamba", "conda"} {
			if _, err := exec.LookPath(manager); err == nil {
				fmt.Fprintf(os.Stderr, "installing %s into %s\n", spec, prefix)
				_, err := Run(ctx, exec.Command(manager, "create", "--yes", "--quiet", "--prefix", prefix,
					"--override-channels", "--channel", "conda-forge", spec))
				return err
			}
		}
		return errors.New("found none of micromamba, mamba and conda")
	})
	if err != nil {
		return "", err
	}
	return exec.LookPath(filepath.Join(prefix, "bin", name))
}

func installEnvtest(ctx context.Context, name string) (string, error) {
	if name != "kube-apiserver" && name != "kubectl" {
		return "", fmt.Errorf("setup-envtest has no %s", name)
	}
	prefix, err := install(ctx, "envtest-"+KubeVersion(), func(prefix string) error {
		var folder strings.Builder
		cmd := exec.Command("go", "run", setupEnvtest, "use", KubeVersion(), "--bin-dir", prefix, "--print", "path")
		cmd.Stdout = &folder
		if _, err := Run(ctx, cmd); err != nil {
			return err
		}
		return os.Symlink(strings.TrimSpace(folder.String()), filepath.Join(prefix, "bin"))
	})
	if err != nil {
		return "", err
	}
	return exec.LookPath(filepath.Join(prefix, "bin", name))
}

// install fills a folder among the tools once. What an interrupted run left there is discarded.
func install(ctx context.Context, folder string, fill func(prefix string) error) (string, error) {
	tools, err := toolsDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(tools, folder)
	complete := filepath.Join(prefix, completeMark)
	return prefix, locked(ctx, prefix, func() error {
		if _, err := os.Stat(complete); err == nil {
			return nil
		}
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		if err := fill(prefix); err != nil {
			return err
		}
		return os.WriteFile(complete, nil, 0o644)
	})
}

// locked keeps other programs from working on path, since `go test` runs packages side by side.
func locked(ctx context.Context, path string, work func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	ctx, cancel := context.WithTimeout(ctx, 20*time.Minute)
	defer cancel()
	err = Until(ctx, func(context.Context) error {
		return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	})
	if err != nil {
		return fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	return work()
}
