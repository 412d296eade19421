package monitoring

import (
	"context"
	"errors"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"restatus.dev/tests/rig"
	"restatus.dev/tests/workload"
)

// fleet is a webhook and three proxies: one works, one is cut off from its API server, and one is dead.
// No kubelet runs, so each has a Pod whose address is loopback and whose admin port is the process's.
type fleet struct {
	cluster  *rig.Cluster
	admin    client.WithWatch
	operator client.WithWatch
	cutOff   *rig.Proxy
	webhook  *rig.Process
	// hasBacklog makes the operator write too fast to wait for its cache.
	hasBacklog bool
}

func startFleet(t *testing.T, chart map[string]manifest) *fleet {
	ctx := t.Context()
	cluster, err := rig.StartCluster(ctx)
	must(t, err)
	t.Cleanup(cluster.Stop)
	f := &fleet{cluster: cluster}
	f.admin, err = workload.NewClient(cluster.Admin())
	must(t, err)
	must(t, cluster.CreateCRD(ctx, rig.OpenCRD(widgetKind.Group, widgetKind.Kind)))
	must(t, f.admin.Create(ctx, &corev1.ServiceAccount{ObjectMeta: named("default")}))
	f.startWebhook(t, chart["Deployment"])

	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "operator", UID: "1", Controller: new(true)}
	working := f.startProxy(t, "operator-1", cluster.Admin(), owner)
	f.operator, err = workload.NewClient(working.Config())
	must(t, err)
	f.watchWidgets(t)

	nowhere, err := rig.FreeAddr()
	must(t, err)
	unreachable := cluster.Admin()
	unreachable.Host = "https://" + nowhere
	f.cutOff = f.startProxy(t, "cut-off", unreachable)
	f.startProxy(t, "dead", cluster.Admin()).Kill()
	return f
}

func (f *fleet) startWebhook(t *testing.T, deployment manifest) {
	// A certificate that lasts one day sets off the alert on expiry.
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: "127.0.0.1", MaxAge: 24 * time.Hour})
	must(t, err)
	dir := t.TempDir()
	must(t, errors.Join(os.WriteFile(filepath.Join(dir, "crt"), chain, 0o600), os.WriteFile(filepath.Join(dir, "key"), key, 0o600)))
	binary, binaryErr := rig.Binary()
	listen, listenErr := rig.FreeAddr()
	admin, adminErr := rig.FreeAddr()
	must(t, errors.Join(binaryErr, listenErr, adminErr))
	cmd := exec.Command(binary, "webhook", "--image=restatus", "--tls-cert=crt", "--tls-key=key", "--listen", listen, "--admin-listen", admin)
	cmd.Dir, cmd.Env = dir, rig.CleanEnv()
	process, err := rig.Start(cmd)
	must(t, err)
	t.Cleanup(process.Kill)
	f.webhook = process

	var spec appsv1.DeploymentSpec
	must(t, yaml.Unmarshal(deployment.Spec, &spec))
	pod := &corev1.Pod{ObjectMeta: named("webhook"), Spec: spec.Template.Spec}
	pod.Labels, pod.Spec.ServiceAccountName = spec.Template.Labels, ""
	for i, port := range pod.Spec.Containers[0].Ports {
		if port.ContainerPort == 17080 {
			pod.Spec.Containers[0].Ports[i].ContainerPort = int32(netip.MustParseAddrPort(admin).Port())
		}
	}
	f.run(t, pod)

	must(t, f.admin.Create(t.Context(), &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "restatus"},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name:                    "pod.inject.restatus.dev",
			FailurePolicy:           new(admissionv1.Ignore),
			ClientConfig:            admissionv1.WebhookClientConfig{URL: new("https://" + listen + "/inject"), CABundle: chain},
			AdmissionReviewVersions: []string{"v1"},
			SideEffects:             new(admissionv1.SideEffectClassNone),
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}},
	}))
	must(t, process.Until(t.Context(), func(ctx context.Context) error {
		trial := operatorPod("trial")
		if err := f.admin.Create(ctx, trial, client.DryRunAll); err != nil || len(trial.Spec.InitContainers) > 0 {
			return err
		}
		return errors.New("the webhook does not inject")
	}))
}

func (f *fleet) startProxy(t *testing.T, name string, upstream *rest.Config, owners ...metav1.OwnerReference) *rig.Proxy {
	// A restart must keep the admin port.
	address, err := rig.FreeAddr()
	must(t, err)
	proxy, err := rig.StartProxy(t.Context(), rig.ProxyOptions{Upstream: upstream, Args: []string{"--admin-listen", address, "--cache-wait=always"}})
	must(t, err)
	t.Cleanup(func() { proxy.Kill() })
	admin, err := url.Parse(proxy.AdminURL)
	must(t, err)
	pod := operatorPod(name)
	pod.Annotations = map[string]string{"restatus.dev/admin-port": admin.Port()}
	pod.OwnerReferences = owners
	f.run(t, pod)
	return proxy
}

// run creates a pod and reports it as a kubelet would.
func (f *fleet) run(t *testing.T, pod *corev1.Pod) {
	must(t, rig.Until(t.Context(), func(ctx context.Context) error { return f.admin.Create(ctx, pod) }))
	pod.Status.Phase, pod.Status.PodIP = corev1.PodRunning, "127.0.0.1"
	must(t, f.admin.Status().Update(t.Context(), pod))
}

func operatorPod(name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "manager", Image: "manager", Ports: []corev1.ContainerPort{{Name: "metrics", ContainerPort: 8080}},
	}}}}
	pod.Labels = map[string]string{"restatus.dev/inject": "true"}
	return pod
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }
