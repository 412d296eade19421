//go:build e2e

// Package cluster gives tests the cluster that $E2E_CONTEXT names, and no other.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/rig"
	"restatus.dev/tests/workload"
)

// Main sets these.
var (
	Client    client.WithWatch
	Clientset *kubernetes.Clientset

	kubeconfig string
	programs   = map[string]string{}
)

// Named returns a kubeconfig that holds the named context alone.
func Named() (*clientcmdapi.Config, error) {
	name := os.Getenv("E2E_CONTEXT")
	if name == "" {
		return nil, errors.New("set E2E_CONTEXT to the kubeconfig context of a throwaway cluster, such as kind-kind; the current context is never assumed")
	}
	config, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	if err != nil {
		return nil, err
	}
	config.CurrentContext = name
	if err := clientcmdapi.MinifyConfig(config); err != nil {
		return nil, fmt.Errorf("E2E_CONTEXT: %w", err)
	}
	return config, nil
}

// Main connects, runs a package's tests and exits.
func Main(m *testing.M) {
	if err := connect(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		rig.Close()
		os.Exit(1)
	}
	rig.Main(m)
}

func connect(ctx context.Context) error {
	named, err := Named()
	if err != nil {
		return err
	}
	dir, err := rig.TempDir("cluster")
	if err != nil {
		return err
	}
	kubeconfig = filepath.Join(dir, "kubeconfig")
	if err := rig.WriteKubeconfig(kubeconfig, named); err != nil {
		return err
	}
	config, err := rig.LoadKubeconfig(kubeconfig)
	if err != nil {
		return err
	}
	var errs [5]error
	Client, errs[0] = workload.NewClient(config)
	Clientset, errs[1] = kubernetes.NewForConfig(config)
	programs["helm"], errs[2] = rig.Tool(ctx, "helm")
	programs["kubectl"], errs[3] = rig.Tool(ctx, "kubectl")
	programs["restatus"], errs[4] = rig.Binary()
	return errors.Join(errs[:]...)
}

// Command prepares helm, kubectl or restatus to run against the cluster, from the top of the checkout.
func Command(program string, args ...string) *exec.Cmd { return CommandAt(programs[program], args...) }

// CommandAt is Command for the program at a path.
func CommandAt(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir = rig.Root()
	// Some of these would outrank the kubeconfig. $HOME stays, for credential plugins.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "HELM_") || strings.HasPrefix(entry, "KUBERNETES_") || strings.HasPrefix(entry, "RESTATUS_")
	})
	cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfig)
	return cmd
}

// Try runs a Command and returns all that it printed. It has its own context, so it also works in a test's clean-up.
func Try(cmd *exec.Cmd) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*rig.Patience)
	defer cancel()
	return rig.Run(ctx, cmd)
}

// Run runs a Command that must succeed.
func Run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := Try(Command(program, args...))
	Must(t, err)
	return output
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The images that ../prepare loads are named Registry/NAME:Tag.
const (
	Registry = "localhost/restatus-e2e"
	Tag      = "local"
)

// Image is the full reference of a loaded image.
func Image(name string) string { return Registry + "/" + name + ":" + Tag }
