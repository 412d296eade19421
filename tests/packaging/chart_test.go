package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"restatus.dev/tests/rig"
)

func template(t *testing.T, values ...string) result {
	return helm(t, append([]string{"template", "restatus", "helm", "--kube-version", "1.29.0", "--set", "image.repository=" + repository}, values...)...)
}

func readFile(path string) string {
	return string(must(os.ReadFile(filepath.Join(rig.Root(), path))))
}

func TestTheChartLintsAndRendersTheSameTwice(t *testing.T) {
	for _, mode := range []string{"self", "cert-manager", "secret,certificate.secretName=tls,certificate.caBundle=-----BEGIN CERTIFICATE-----"} {
		values := []string{"--set", "image.repository=" + repository + ",certificate.mode=" + mode}
		helm(t, append([]string{"lint", "--strict", "helm"}, values...)...).ok(t)
		if diff := cmp.Diff(template(t, values...).ok(t), template(t, values...).ok(t)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTheChartNamesABadValue(t *testing.T) {
	for value, named := range map[string]string{
		"image.repository=":                 "image.repository",
		"image.digest=latest":               "digest",
		"replica=3":                         "replica",
		"sidecar.defaults.strategy=fastest": "strategy",
		"sidecar.defaults.rescue=update":    "rescue",
		"certificate.mode=secret":           "certificate.mode=secret needs",
	} {
		refused := template(t, "--set", value)
		if refused.code == 0 || !strings.Contains(refused.stderr, named) {
			t.Errorf("%s: exit code %d: %s", value, refused.code, refused.stderr)
		}
	}
}

func TestTheChartHasTheCratesVersion(t *testing.T) {
	version := strings.Fields(restatus(t, "", "--version").ok(t))[1]
	wantText(t, readFile("helm/Chart.yaml"), "\nappVersion: "+version+"\n")
}

func TestThePlainManifestsAreInStepWithTheChart(t *testing.T) {
	cmd := exec.Command(filepath.Join(rig.Root(), "deploy/generate.sh"))
	cmd.Env = append(rig.CleanEnv(), "HELM="+must(rig.Tool(t.Context(), "helm")))
	if diff := cmp.Diff(readFile("deploy/restatus.yaml"), must(rig.Run(t.Context(), cmd))); diff != "" {
		t.Errorf("run `make manifests`:\n%s", diff)
	}
}

func TestKustomizeSetsTheWebhooksImageAndTheSidecars(t *testing.T) {
	built := kubectl(t, "", "kustomize", "deploy").ok(t)
	wantText(t, built, "image: "+image, "value: "+image)
	kubectl(t, "", "apply", "-f", "deploy/namespace.yaml").ok(t)
	if applied := kubectl(t, "", "apply", "-k", "deploy", "--dry-run=server"); applied.code != 0 || applied.stderr != "" {
		t.Error(applied.stderr)
	}
}

func TestTheHandWiredExampleIsRestrictedAndAgreesWithInjection(t *testing.T) {
	const path = "deploy/examples/sidecar.yaml"
	ns := namespace(t, "pod-security.kubernetes.io/warn", "restricted")
	kubectl(t, "", "apply", "-n", ns, "-f", path, "--warnings-as-errors").ok(t)
	if again := restatus(t, "", "inject", "--image", image, path).ok(t); again != readFile(path) {
		t.Error("it was injected a second time")
	}

	var example appsv1.Deployment
	must(0, yaml.UnmarshalStrict([]byte(readFile(path)), &example))
	byHand, injected := example.Spec.Template.Spec.InitContainers[0], sidecars(injectPod(t, newPod()))[0]
	shared := func(c corev1.Container) any { return []any{c.Resources, c.Ports, c.RestartPolicy, c.VolumeMounts[:2]} }
	if diff := cmp.Diff(shared(injected), shared(byHand)); diff != "" {
		t.Error(diff)
	}
}

func TestUninstallingLeavesNothingBehind(t *testing.T) {
	r, _ := serving(t)
	list := func() string {
		const kinds = "deploy,svc,pdb,secret,cm,sa,role,rolebinding,lease,clusterrole,clusterrolebinding,mutatingwebhookconfiguration"
		return kubectl(t, "", "get", kinds, "-n", r.namespace, "-o", "name").ok(t)
	}
	wantText(t, list(), "secret/"+webhookName, "clusterrole.rbac.authorization.k8s.io/"+webhookName)
	r.helm("uninstall", "restatus").ok(t)
	if left := list(); strings.Contains(left, "restatus") {
		t.Errorf("left behind:\n%s", left)
	}
}
