package packaging

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"restatus.dev/tests/rig"
)

const webhookName = "restatus-webhook"

// release is the chart, installed by Helm. No kubelet runs pods here, so the webhook's pods are
// local processes with the Deployment's arguments and its ServiceAccount's rights.
type release struct {
	t         *testing.T
	namespace string
	values    []string
	program   string // the Helm that installed it
	addr      string // where the Service leads
	tlsDir    string // stands in for the mounted Secret
	probes    string // a namespace for trial pods
}

// replica is a local process that stands in for one pod of the webhook.
type replica struct {
	*rig.Process
	addr, adminURL string
}

func install(t *testing.T, values ...string) *release {
	t.Helper()
	return installWith(t, must(rig.Tool(t.Context(), "helm")), values...)
}

func installWith(t *testing.T, helm string, values ...string) *release {
	t.Helper()
	r := &release{t: t, program: helm, addr: must(rig.FreeAddr()), tlsDir: t.TempDir(), probes: namespace(t), values: values}
	r.namespace = namespace(t, "pod-security.kubernetes.io/warn", "restricted")
	t.Cleanup(func() {
		// Only these objects could affect later tests or stop the next release from being installed.
		ctx, options := context.Background(), metav1.DeleteOptions{}
		for _, name := range []string{webhookName, webhookName + "-secret"} {
			_ = cluster().Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(ctx, name, options)
		}
		_ = cluster().Client.AppsV1().Deployments(r.namespace).Delete(ctx, webhookName, options)
		_ = cluster().Client.RbacV1().ClusterRoles().Delete(ctx, webhookName, options)
		_ = cluster().Client.RbacV1().ClusterRoleBindings().Delete(ctx, webhookName, options)
	})
	if installed := r.helm(append([]string{"install", "restatus", "helm"}, r.flags()...)...); installed.code != 0 || strings.Contains(installed.stderr, "PodSecurity") {
		t.Fatal(installed.stderr)
	}
	return r
}

// serving is an installed chart with one replica, which the API server has reached.
func serving(t *testing.T, values ...string) (*release, *replica) {
	t.Helper()
	r := install(t, values...)
	r.route()
	first := r.start(r.addr)
	until(t, r.injects)
	return r, first
}

func (r *release) flags() []string {
	return append([]string{"--set", "image.repository=" + repository}, r.values...)
}

func (r *release) helm(args ...string) result {
	return run(r.t, "", r.program, append(args, "--namespace", r.namespace, "--kubeconfig", cluster().Kubeconfig)...)
}

// route points the Service at r.addr. The API server still expects the Service's name in the certificate.
func (r *release) route() {
	external := `{"spec": {"type": "ExternalName", "externalName": "localhost", "clusterIP": "", "clusterIPs": null}}`
	must(cluster().Client.CoreV1().Services(r.namespace).Patch(r.t.Context(), webhookName, types.MergePatchType, []byte(external), metav1.PatchOptions{}))
	_, port, _ := net.SplitHostPort(r.addr)
	r.patchWebhooks("clientConfig/service/port", port)
	// On a busy machine a short timeout could run out, and the pod would be created without a sidecar.
	r.patchWebhooks("timeoutSeconds", "30")
}

// patchWebhooks sets a field to a JSON value in both webhooks of the MutatingWebhookConfiguration.
func (r *release) patchWebhooks(field, value string) { r.patchWebhooksAs("test", field, value) }

func (r *release) patchWebhooksAs(manager, field, value string) {
	patch := fmt.Sprintf(`[{"op": "add", "path": "/webhooks/0/%[1]s", "value": %[2]s}, {"op": "add", "path": "/webhooks/1/%[1]s", "value": %[2]s}]`, field, value)
	must(cluster().Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Patch(r.t.Context(), webhookName, types.JSONPatchType, []byte(patch), metav1.PatchOptions{FieldManager: manager}))
}

func (r *release) configuration() *admissionv1.MutatingWebhookConfiguration {
	return must(cluster().Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(r.t.Context(), webhookName, metav1.GetOptions{}))
}

func (r *release) host() string { return webhookName + "." + r.namespace + ".svc" }

// launch starts a replica and does not wait for it.
func (r *release) launch(addr string) *replica {
	ctx, admin := r.t.Context(), must(rig.FreeAddr())
	spec := must(cluster().Client.AppsV1().Deployments(r.namespace).Get(ctx, webhookName, metav1.GetOptions{})).Spec.Template.Spec
	cmd := exec.Command(must(rig.Binary()))
	for _, arg := range spec.Containers[0].Args {
		cmd.Args = append(cmd.Args, strings.Replace(arg, "=/tls/", "="+r.tlsDir+"/", 1))
	}
	cmd.Env = append(rig.CleanEnv(), "RESTATUS_LISTEN="+addr, "RESTATUS_ADMIN_LISTEN="+admin)
	for _, variable := range spec.Containers[0].Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	if *spec.AutomountServiceAccountToken {
		kubeconfig, path := rig.Kubeconfig(must(cluster().TokenUser(ctx, r.namespace, spec.ServiceAccountName))), r.t.TempDir()+"/kubeconfig"
		kubeconfig.Contexts["test"].Namespace = r.namespace
		must(0, rig.WriteKubeconfig(path, kubeconfig))
		cmd.Env = append(cmd.Env, "KUBECONFIG="+path)
	}
	process := must(rig.Start(cmd))
	r.t.Cleanup(process.Kill)
	return &replica{process, addr, "http://" + admin}
}

func (r *release) start(addr string) *replica {
	return r.launch(addr).ready(r.t)
}

func (p *replica) ready(t *testing.T) *replica {
	t.Helper()
	if err := p.Until(t.Context(), func(ctx context.Context) error {
		_, err := rig.Get(ctx, p.adminURL+"/readyz")
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *replica) metric(t *testing.T, name string, labels ...string) float64 {
	return must(rig.Scrape(t.Context(), p.adminURL+"/metrics")).Sum(name, labels...)
}

// injects creates a labelled pod as a dry run, and returns an error unless it gets the sidecar.
func (r *release) injects(ctx context.Context) error {
	pod, err := cluster().Client.CoreV1().Pods(r.probes).Create(ctx, newPod(), dryRun)
	if err == nil && len(sidecars(pod)) == 0 {
		return errors.New("a labelled pod got no sidecar")
	}
	return err
}
