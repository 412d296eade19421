// Package packaging tests the ways in which restatus gets into a pod: the chart, the plain
// manifests, the webhook, and `restatus inject`. It also tests the commands that read pods:
// `check`, `status` and `report`.
//
// The tests share one API server and each installs its own webhook, so they run one at a time.
package packaging

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"restatus.dev/tests/rig"
)

const (
	repository = "registry.example/restatus"
	optIn      = "restatus.dev/inject"
)

var (
	image        = repository + ":" + rig.Version()
	startCluster = sync.OnceValues(func() (*rig.Cluster, error) { return rig.StartCluster(context.Background()) })
	serial       atomic.Int32
	dryRun       = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
)

func TestMain(m *testing.M) { rig.Main(m) }

// must is rig.Must under a shorter name, since calls nest here.
func must[T any](value T, err error) T { return rig.Must(value, err) }

func cluster() *rig.Cluster { return must(startCluster()) }

func until(t *testing.T, check func(context.Context) error) {
	t.Helper()
	if err := rig.Until(t.Context(), check); err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// result is what a finished command printed, and its exit code.
type result struct {
	stdout, stderr string
	code           int
}

func run(t *testing.T, stdin, program string, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = rig.Root(), rig.CleanEnv()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// ok returns the output of a command that has to succeed.
func (r result) ok(t *testing.T) string {
	t.Helper()
	if r.code != 0 {
		t.Fatalf("exit code %d:\n%s%s", r.code, r.stdout, r.stderr)
	}
	return r.stdout
}

func restatus(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	return run(t, stdin, must(rig.Binary()), args...)
}

func helm(t *testing.T, args ...string) result {
	t.Helper()
	return run(t, "", must(rig.Tool(t.Context(), "helm")), args...)
}

func kubectl(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	args = append([]string{"--kubeconfig", cluster().Kubeconfig, "--cache-dir", t.TempDir()}, args...)
	return run(t, stdin, must(rig.Tool(t.Context(), "kubectl")), args...)
}

// namespace creates a namespace and its default ServiceAccount. The labels are pairs of key and value.
func namespace(t *testing.T, labels ...string) string {
	t.Helper()
	meta := metav1.ObjectMeta{Name: fmt.Sprint("test-", serial.Add(1))}
	for i := 0; i < len(labels); i += 2 {
		metav1.SetMetaDataLabel(&meta, labels[i], labels[i+1])
	}
	must(cluster().Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{}))
	must(cluster().TokenUser(t.Context(), meta.Name, "default"))
	return meta.Name
}

// newPod is a labelled pod that meets Pod Security's restricted level, changed by some YAML.
func newPod(changes ...string) *corev1.Pod {
	pod := &corev1.Pod{}
	for _, text := range append([]string{`
metadata:
  generateName: operator-
  labels: {restatus.dev/inject: "true"}
spec:
  containers:
  - name: manager
    image: registry.example/operator:1
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      runAsNonRoot: true
      seccompProfile: {type: RuntimeDefault}
`}, changes...) {
		if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
			panic(err)
		}
	}
	return pod
}

// warnings collects the Warning headers that the API server sends to a client.
type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

// create returns the pod as it was stored, and the API server's warnings.
func create(t *testing.T, namespace string, pod *corev1.Pod) (*corev1.Pod, string) {
	t.Helper()
	var seen warnings
	config := cluster().Admin()
	config.WarningHandler = &seen
	stored, err := must(kubernetes.NewForConfig(config)).CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return stored, strings.Join(seen, "\n")
}

func sidecars(pod *corev1.Pod) (found []corev1.Container) {
	for _, container := range pod.Spec.InitContainers {
		if len(container.Args) > 0 && container.Args[0] == "proxy" {
			found = append(found, container)
		}
	}
	return found
}
