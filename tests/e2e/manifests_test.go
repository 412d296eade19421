//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/e2e/cluster"
	"restatus.dev/tests/rig"
	"restatus.dev/tests/workload"
)

func TestThePlainManifestsInstallAWorkingWebhook(t *testing.T) {
	requireNoRestatus(t)
	if err := cluster.Client.Get(t.Context(), client.ObjectKey{Name: "restatus-system"}, &corev1.Namespace{}); !apierrors.IsNotFound(err) {
		t.Fatalf("the namespace restatus-system must not exist, as this test deletes it (%v)", err)
	}
	// Setting the image is the only edit that the kustomization asks of its user.
	deploy := t.TempDir()
	cluster.Must(t, os.CopyFS(deploy, os.DirFS(filepath.Join(rig.Root(), "deploy"))))
	kustomization := filepath.Join(deploy, "kustomization.yaml")
	text, err := os.ReadFile(kustomization)
	cluster.Must(t, err)
	text = regexp.MustCompile(`newName: .*\n( *)newTag: .*`).ReplaceAll(text, []byte("newName: "+cluster.Registry+"/restatus\n${1}newTag: "+cluster.Tag))
	cluster.Must(t, os.WriteFile(kustomization, text, 0o644))

	t.Cleanup(func() { cluster.Run(t, "kubectl", "delete", "--ignore-not-found", "--wait=false", "-k", deploy) })
	cluster.Run(t, "kubectl", "apply", "--warnings-as-errors", "-k", deploy)
	ns := operatorNamespace(t)
	awaitInjection(ns, optedIn())

	deployment := operator(ns)
	deployment.Spec.Template.Labels[optIn] = "true"
	ns.Create("operator", deployment)
	expectRescues(ns, ns.AwaitInjected())
}

func TestTheHandWiredExampleRescues(t *testing.T) {
	ns := operatorNamespace(t)
	ns.Create("my-operator", &corev1.ServiceAccount{})
	ns.Grant("my-operator", workload.ControllerRules...)
	example, err := os.ReadFile(filepath.Join(rig.Root(), "deploy/examples/sidecar.yaml"))
	cluster.Must(t, err)
	args, err := json.Marshal(operatorArgs(ns))
	cluster.Must(t, err)
	ns.Apply(strings.NewReplacer(
		"registry.example/my-operator:1.0.0", fmt.Sprintf("%s\n          args: %s", cluster.Image("controller"), args),
		"name: manager", "name: controller",
		"--strategy=observe", "--strategy=safe",
	).Replace(regexp.MustCompile(`registry.example/restatus:.*`).ReplaceAllString(string(example), cluster.Image("restatus"))))
	expectRescues(ns, ns.AwaitInjected())
}
