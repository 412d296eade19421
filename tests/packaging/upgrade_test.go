package packaging

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"restatus.dev/tests/rig"
)

func (r *release) upgrade(values ...string) result {
	return r.helm(slices.Concat([]string{"upgrade", "restatus", "helm"}, r.flags(), values)...)
}

// Helm 4 uses server-side apply, and so fails on a field that another field manager owns.
func helm4(t *testing.T) string { return must(rig.Tool(t.Context(), "helm4")) }

func TestHelm4UpgradesWhereAKSEnforcesItsSelector(t *testing.T) {
	upgrades := func(t *testing.T, values ...string) bool {
		r := installWith(t, helm4(t), values...)
		if r.configuration().Annotations["admissions.enforcer/disabled"] != "true" {
			r.patchWebhooksAs("admissionsenforcer", "namespaceSelector/matchExpressions/-", `{"key": "control-plane", "operator": "NotIn", "values": ["true"]}`)
		}
		return r.upgrade("--set", "replicas=3").code == 0
	}
	t.Run("by default", func(t *testing.T) {
		if !upgrades(t) {
			t.Error("the upgrade failed")
		}
	})
	t.Run("but not without the annotation", func(t *testing.T) {
		if upgrades(t, "--set-string", `webhookAnnotations.admissions\.enforcer/disabled=false`) {
			t.Error("the upgrade passed, so the enforcer's stand-in does nothing")
		}
	})
}

func TestHelm4ChangesTheCertificateModeInEveryDirection(t *testing.T) {
	defineCertManagersKinds()
	ca := string(cluster().CA.Cert)
	r := installWith(t, helm4(t), "--set", "certificate.secretName=mine", "--set-json", "certificate.caBundle="+string(must(json.Marshal(ca))))
	setters := map[string]string{"self": "restatus", "cert-manager": "cert-manager-cainjector"}
	mode := "self"
	for _, next := range []string{"secret", "secret", "cert-manager", "secret", "self", "cert-manager", "self"} {
		if manager := setters[mode]; manager != "" {
			r.patchWebhooksAs(manager, "clientConfig/caBundle", string(must(json.Marshal([]byte(mode)))))
		}
		if upgraded := r.upgrade("--set", "certificate.mode="+next); upgraded.code != 0 {
			t.Fatalf("from %s to %s: %s", mode, next, upgraded.stderr)
		}
		mode = next
		all := must(cluster().Client.AdmissionregistrationV1().MutatingWebhookConfigurations().List(t.Context(), metav1.ListOptions{}))
		if len(all.Items) != 1 || mode == "secret" && string(all.Items[0].Webhooks[0].ClientConfig.CABundle) != ca {
			t.Fatalf("in the mode %s: %v", mode, all.Items)
		}
	}
}

func TestAnOldWebhookPodInjectsTheNewSettingsOnceANewPodIsAvailable(t *testing.T) {
	r, _ := serving(t)
	deployments := cluster().Client.AppsV1().Deployments(r.namespace)
	r.upgrade("--set", "image.tag=new,sidecar.defaults.strategy=observe").ok(t)
	r.route()
	until(t, r.injects)
	injectsWith := func(available int32) string {
		deployment := must(deployments.Get(t.Context(), webhookName, metav1.GetOptions{}))
		deployment.Status = appsv1.DeploymentStatus{
			ObservedGeneration: deployment.Generation, Replicas: 3, UpdatedReplicas: 1,
			ReadyReplicas: available, AvailableReplicas: available, UnavailableReplicas: 3 - available,
		}
		must(deployments.UpdateStatus(t.Context(), deployment, metav1.UpdateOptions{}))
		pod, _ := create(t, r.probes, newPod())
		return fmt.Sprint(sidecars(pod)[0].Image, sidecars(pod)[0].Args)
	}
	if before := injectsWith(2); !strings.HasPrefix(before, image) || strings.Contains(before, "observe") {
		t.Errorf("before any new pod works: %s", before)
	}
	wantText(t, injectsWith(3), repository+":new", "--strategy=observe")
}

func TestAPodIsSkippedIfItsNamespaceCannotBeRead(t *testing.T) {
	r, _ := serving(t)
	must(0, cluster().Client.RbacV1().ClusterRoleBindings().Delete(t.Context(), webhookName, metav1.DeleteOptions{}))
	until(t, func(context.Context) error {
		if pod, warned := create(t, r.probes, newPod()); len(sidecars(pod)) > 0 || !strings.Contains(warned, "lookup_failed") {
			return errors.New("not skipped: " + warned)
		}
		return nil
	})
}

func TestTheChartsOrdinarySettingsReachItsObjects(t *testing.T) {
	r := install(t, "--set-json", `commonLabels={"team": "a", "app.kubernetes.io/name": "other"}`,
		"--set", "podLabels.tier=b,podSecurityContext.runAsUser=7,logFormat=json,webhookAnnotations.note=c,ports.https=10260",
		"--set-json", `affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "rack"}]}}`,
		"--set-json", `topologySpreadConstraints=[{"topologyKey": "zone", "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}]`)
	r.upgrade("--set", "hostNetwork=true").ok(t)
	get := func(kind, fields string) string {
		return kubectl(t, "", "get", kind, webhookName, "-n", r.namespace, "-o", "jsonpath="+fields).ok(t)
	}
	for _, kind := range strings.Fields("deploy svc pdb secret sa role rolebinding clusterrole clusterrolebinding mutatingwebhookconfiguration") {
		wantText(t, get(kind, "{.metadata.labels}"), `"team":"a"`, `"app.kubernetes.io/name":"restatus"`)
	}
	wantText(t, get("mutatingwebhookconfiguration", "{.metadata.annotations}"), `"note":"c"`, `"admissions.enforcer/disabled":"true"`)
	wantText(t, get("deploy", "{.spec.template}"), `"team":"a"`, `"tier":"b"`, `"runAsUser":7`, "--log-format=json", "--listen=:10260",
		`"containerPort":10260`, `"hostNetwork":true`, `"topologyKey":"rack"`, `"app.kubernetes.io/name":"restatus"}},"maxSkew":2`)
	if selector := get("deploy", "{.spec.selector}"); strings.Contains(selector, "team") {
		t.Errorf("a selector cannot change, so it must not have the user's labels: %s", selector)
	}
}
