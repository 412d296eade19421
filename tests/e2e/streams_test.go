//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"restatus.dev/tests/e2e/cluster"
)

// In each script, `k` is a kubectl in the injected pod, and its target is that same pod.
// kubectl silently falls back to SPDY, so its log of requests is kept to check which protocol it used.
const kubectlFunction = `cd /scratch; : >requests; k() { kubectl -v=7 "$@" 2>>requests; }
head -c 3000000 /dev/urandom >sent
`

var upgrades = []struct {
	name, script, want string
}{
	{
		// cat only ends if the end of its input arrives while its output stays open.
		"exec", `k exec -i toolbox -c toolbox -- cat <sent | cmp - sent; k exec toolbox -c toolbox -- bash -c 'exit 7' || echo "exit $?"`,
		"exit 7",
	},
	{
		"cp", `k cp -c toolbox sent toolbox:/scratch/there; k cp -c toolbox toolbox:/scratch/there back; cmp sent back; echo same`,
		"same",
	},
	{
		"port-forward", `coproc exec kubectl -v=7 port-forward toolbox :17080 2>>requests
		read -r _ _ address _ <&"${COPROC[0]}"
		KUBECONFIG=/dev/null kubectl --server "http://$address" get --raw /metrics; kill "$COPROC_PID"`,
		"restatus_build_info{",
	},
}

func TestKubectlStreamsThroughTheSidecar(t *testing.T) {
	ns := cluster.NewNamespace(t)
	ns.Grant("default", rbacv1.PolicyRule{
		APIGroups: []string{""}, Resources: []string{"pods", "pods/exec", "pods/log", "pods/portforward"}, Verbs: []string{"get", "create"},
	})
	toolbox := cluster.Toolbox()
	toolbox.VolumeMounts = []corev1.VolumeMount{{Name: "scratch", MountPath: "/scratch"}}
	toolbox.Env = []corev1.EnvVar{{Name: "KUBECACHEDIR", Value: "/scratch/cache"}}
	ns.ApplyInjected("toolbox", &corev1.Pod{Spec: corev1.PodSpec{
		Containers: []corev1.Container{toolbox},
		Volumes:    []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
	}})
	pod := ns.AwaitInjected().Name

	// A WebSocket upgrade is a GET, and a SPDY one is a POST.
	for protocol, verb := range map[string]string{"WebSocket": "GET", "SPDY": "POST"} {
		choice := fmt.Sprintf("export KUBECTL_REMOTE_COMMAND_WEBSOCKETS=%[1]t KUBECTL_PORT_FORWARD_WEBSOCKETS=%[1]t\n", protocol == "WebSocket")
		for _, upgrade := range upgrades {
			t.Run(upgrade.name+" by "+protocol, func(t *testing.T) {
				ns := ns.For(t)
				if printed := ns.Shell(pod, choice+kubectlFunction+upgrade.script); !strings.Contains(printed, upgrade.want) {
					t.Errorf("want %q in:\n%s", upgrade.want, printed)
				}
				expectStreams(ns, pod, verb)
			})
		}
	}

	t.Run("logs -f shows each line while the stream stays open", func(t *testing.T) {
		ns := ns.For(t)
		printed := ns.Shell(pod, kubectlFunction+`coproc exec kubectl -v=7 logs -f toolbox -c toolbox 2>>requests
		for word in one two three; do
			echo $word >/proc/1/fd/1
			read -r -t 60 line <&"${COPROC[0]}"
			echo "got $line"
		done; kill "$COPROC_PID"`)
		if printed != "got one\ngot two\ngot three\n" {
			t.Errorf("got %q", printed)
		}
		expectStreams(ns, pod, "GET")
	})
}

var streamRequest = regexp.MustCompile(`"Request" .*/toolbox/(exec|portforward|log)\b`)

// expectStreams checks that the last script opened its streams with this verb, and at the sidecar.
func expectStreams(ns cluster.Namespace, pod, verb string) {
	t, requests := ns.T, ns.Shell(pod, "cat /scratch/requests")
	t.Helper()
	seen := false
	for line := range strings.Lines(requests) {
		if !streamRequest.MatchString(line) {
			continue
		}
		seen = true
		if !strings.Contains(line, `verb="`+verb+`" url="https://127.0.0.1:17443/`) {
			t.Errorf("want only a %s to the sidecar, but kubectl logged: %s", verb, line)
		}
	}
	if !seen {
		t.Errorf("kubectl logged no stream:\n%s", requests)
	}
}
