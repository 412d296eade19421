package packaging

import (
	"encoding/json"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"restatus.dev/tests/rig"
)

func injectPod(t *testing.T, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	pod.APIVersion, pod.Kind = "v1", "Pod"
	output, injected := restatus(t, string(must(json.Marshal(pod))), "inject", "--image", image).ok(t), &corev1.Pod{}
	must(0, yaml.UnmarshalStrict([]byte(output), injected))
	return injected
}

func TestInjectedManifestsApplyToARestrictedNamespaceWithoutAWarning(t *testing.T) {
	injected := restatus(t, "", "inject", "--image", image, "tests/packaging/testdata/operator.yaml")
	if count := strings.Count(injected.ok(t), "name: restatus-admin"); count != 2 || strings.Count(injected.stderr, "restatus: injected ") != 2 || strings.Count(injected.stderr, "\n") != 2 {
		t.Errorf("%d sidecars: %s", count, injected.stderr)
	}
	ns := namespace(t, "pod-security.kubernetes.io/warn", "restricted")
	kubectl(t, injected.stdout, "apply", "-n", ns, "-f", "-", "--server-side", "--warnings-as-errors").ok(t)
}

func TestAMalformedDocumentIsAnErrorWithItsLineAndNothingIsPrinted(t *testing.T) {
	failed := restatus(t, "apiVersion: v1\nkind: Secret\n---\nkind: Secret\n  password: hunter2\n", "inject", "--image", image, "-")
	if failed.code != 1 || failed.stdout != "" || strings.Contains(failed.stderr, "hunter2") {
		t.Errorf("%+v", failed)
	}
	wantText(t, failed.stderr, "standard input: line 5: ")
}

// The hook looks for the token that Kubernetes mounts, so that mount has to follow the ServiceAccount.
func TestAServiceAccountThatTurnsAutomountingOffStopsAnInjectedManifestsPod(t *testing.T) {
	ns := namespace(t)
	kubectl(t, "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: hardened}\nautomountServiceAccountToken: false", "create", "-n", ns, "-f", "-", "--validate=false").ok(t)
	for account, wantToken := range map[string]bool{"default": true, "hardened": false} {
		pod, _ := create(t, ns, injectPod(t, newPod("spec: {serviceAccountName: "+account+"}")))
		sidecar := sidecars(pod)[0]
		hook := sidecar.Lifecycle.PostStart.Exec.Command
		if slices.ContainsFunc(sidecar.VolumeMounts, func(mount corev1.VolumeMount) bool {
			return slices.Contains(hook, "--automounted="+mount.MountPath+"/token")
		}) != wantToken {
			t.Errorf("%s: hook %q with mounts %v", account, hook, sidecar.VolumeMounts)
		}
	}
	stopped := restatus(t, "", "wait", "--port=1", "--automounted="+t.TempDir()+"/token")
	if stopped.code != 1 || !strings.Contains(stopped.stderr, "turns automounting off") {
		t.Errorf("%+v", stopped)
	}
}

func TestTheHookReturnsOnlyWhenTheProxyIsReady(t *testing.T) {
	addr := must(rig.FreeAddr())
	_, port, _ := net.SplitHostPort(addr)
	hook := must(rig.Start(exec.Command(must(rig.Binary()), "wait", "--port="+port)))
	var asked atomic.Int32
	admin := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1) < 4 || r.URL.Path != "/readyz" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})}
	go func() { _ = admin.Serve(must(net.Listen("tcp", addr))) }()
	defer admin.Close()
	if code := must(hook.Wait(t.Context())); code != 0 || asked.Load() != 4 {
		t.Errorf("exit code %d after %d requests: %s", code, asked.Load(), hook.Output())
	}
}
