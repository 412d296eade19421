//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/e2e/cluster"
	"restatus.dev/tests/workload"
)

const webhookName = "restatus-webhook"

func TestTheChart(t *testing.T) {
	requireNoRestatus(t)
	cluster.Must(t, workload.InstallCRDs(t.Context(), cluster.Client))
	system := cluster.NewNamespace(t)
	before := inventory(system)
	helm := func(t *testing.T, args ...string) {
		cluster.Run(t, "helm", append(args, "--namespace", system.Name, "--wait", "--timeout=90s")...)
	}
	t.Cleanup(func() { helm(t, "uninstall", "restatus", "--ignore-not-found") })
	helm(t, "install", "restatus", "helm", "--set",
		"image.repository="+cluster.Registry+"/restatus,image.tag="+cluster.Tag+",image.pullPolicy=Never")
	awaitInjection(cluster.NewNamespace(t), optedIn())

	t.Run("one label ends an operator's conflicts", labelledOperator)
	t.Run("a team follows the advice for two replicas that elect a leader", followTheAdvice)
	t.Run("a controller that uses InClusterConfig is rescued", inClusterOperator)
	t.Run("a controller that writes through a mounted kubeconfig is rescued", multiClusterOperator)
	t.Run("a Job completes", job)
	t.Run("a pod that starts right after an upgrade gets the new settings", func(t *testing.T) {
		ns := cluster.NewNamespace(t)
		awaitInjection(ns, optedIn())
		ns.Create("earlier", toolboxPod(optedIn()))
		ns.AwaitInjected()
		expectStatus(ns, `pod/earlier 1/1 \S+ safe status 0 0 0 no `)
		helm(t, "upgrade", "restatus", "helm", "--reuse-values", "--set", "sidecar.defaults.strategy=observe")
		for range 20 {
			pod := toolboxPod(optedIn())
			pod.Namespace, pod.Name = ns.Name, "trial"
			cluster.Must(t, cluster.Client.Create(t.Context(), pod, client.DryRunAll))
			if !cluster.Injected(pod) || !slices.Contains(pod.Spec.InitContainers[0].Args, "--strategy=observe") {
				t.Fatalf("%v: %v", pod.Annotations, pod.Spec.InitContainers)
			}
		}
		expectStatus(ns, `pod/earlier 1/1 \S+ safe status 0 0 0 yes \(strategy\)`)
	})
	survivor := cluster.NewNamespace(t)
	survivor.Create("survivor", toolboxPod(optedIn()))
	survivor.AwaitInjected()
	t.Run("pods start while the webhook is down", func(t *testing.T) { webhookDown(system.For(t)) })

	t.Run("uninstalling leaves nothing behind", func(t *testing.T) {
		system := system.For(t)
		if slices.Equal(inventory(system), before) {
			t.Fatal("the inventory does not show the release")
		}
		helm(t, "uninstall", "restatus")
		system.Until(func(context.Context) error {
			if after := inventory(system); !slices.Equal(after, before) {
				return fmt.Errorf("before: %q; after: %q", before, after)
			}
			return nil
		})
		expectCheck(survivor.For(t), 1, "✗ Webhook: not installed, but pods that it injected still run: 1")
	})
}

func labelledOperator(t *testing.T) {
	ns := operatorNamespace(t)
	ns.Create("operator", operator(ns, "--leader-elect"))
	expectConflicts(ns, ns.Await("ready", cluster.Ready))

	ns.Kubectl("patch", "deployment", "operator", "--patch", `{"spec":{"template":{"metadata":{"labels":{"`+optIn+`":"true"}}}}}`)
	pod := ns.AwaitInjected()
	ns.Kubectl("delete", "lease", leaseName) // spares the wait for the old pod's term to end
	awaitLeader(ns, pod)
	expectRescues(ns, pod)

	t.Run("report tells what was rescued", func(t *testing.T) { expectReport(ns.For(t), pod) })
	t.Run("check finds nothing wrong", func(t *testing.T) {
		expectCheck(ns.For(t), 0, "✓ Kubernetes version", "✓ Webhook:", "✓ Webhook certificate",
			"✓ Labelled pods", "✓ Labels and annotations", "✓ Status writes", "✓ Rights", "✓ Loopback address")
	})
	t.Run("check names each fault", func(t *testing.T) { checkFindsFaults(ns.For(t)) })
}

func inClusterOperator(t *testing.T) {
	ns := operatorNamespace(t)
	ns.Kubectl("label", "namespace", ns.Name, optIn+"=true")
	awaitInjection(ns, nil)
	ns.Create("operator", operator(ns, "--in-cluster"))
	expectRescues(ns, ns.AwaitInjected())
}

// The pod's own ServiceAccount has no rights, so every write and rescue must use the mounted kubeconfig's user.
func multiClusterOperator(t *testing.T) {
	const file = "/etc/target/kubeconfig"
	ns := cluster.NewNamespace(t)
	ns.Grant("target", workload.ControllerRules...)
	var api corev1.Service
	cluster.Must(t, cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "kubernetes"}, &api))
	ns.Create("target", &corev1.Secret{StringData: map[string]string{"kubeconfig": fmt.Sprintf(`
apiVersion: v1
kind: Config
current-context: target
contexts: [{name: target, context: {cluster: target, user: target}}]
clusters: [{name: target, cluster: {server: "https://%s", certificate-authority: ca.crt}}]
users: [{name: target, user: {token: %s}}]
`, net.JoinHostPort(api.Spec.ClusterIP, "443"), newToken(ns, "target"))}})

	deployment := operator(ns, "--target-kubeconfig", file)
	template := &deployment.Spec.Template
	template.Labels[optIn] = "true"
	template.Spec.Volumes = []corev1.Volume{withClusterCA("target", "target")}
	template.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "target", MountPath: "/etc/target", ReadOnly: true}}
	ns.Create("operator", deployment)
	bypassing := ns.AwaitInjected()
	expectConflicts(ns, bypassing)
	expectCheck(ns, 1, "✗ Status writes", file, "restatus.dev/kubeconfigs")

	ns.Kubectl("patch", "deployment", "operator", "--patch", `{"spec":{"template":{"metadata":{"annotations":{"restatus.dev/kubeconfigs":"`+file+`"}}}}}`)
	expectRescues(ns, ns.Await("the ready successor", func(pod *corev1.Pod) bool { return pod.UID != bypassing.UID && cluster.Ready(pod) }))
}

// The container connects only once, so its success shows that the sidecar was listening before it started.
func job(t *testing.T) {
	ns := cluster.NewNamespace(t)
	ns.Create("job", &batchv1.Job{Spec: batchv1.JobSpec{
		BackoffLimit: new(int32(0)),
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: optedIn()},
			Spec: corev1.PodSpec{
				RestartPolicy: corev1.RestartPolicyNever,
				Containers:    []corev1.Container{cluster.Container("toolbox", ": </dev/tcp/127.0.0.1/17443 && kubectl get --raw /version")},
			},
		},
	}})
	ns.Kubectl("wait", "--for=condition=Complete", "job/job", "--timeout=90s")
	pod := ns.Await("injected", cluster.Injected)
	if end := pod.Status.InitContainerStatuses[0].State.Terminated; end == nil || end.ExitCode != 0 {
		t.Errorf("the sidecar did not stop cleanly: %v", end)
	}
}

func webhookDown(system cluster.Namespace) {
	system.Kubectl("scale", "deployment", webhookName, "--replicas=0")
	system.Kubectl("wait", "--for=delete", "pods", "--selector=app.kubernetes.io/component=webhook", "--timeout=90s")

	ns := cluster.NewNamespace(system.T)
	ns.Create("latecomer", toolboxPod(optedIn()))
	if cluster.Injected(ns.Await("ready", cluster.Ready)) {
		ns.T.Error("the pod was injected, so the webhook was not down")
	}
	expectCheck(ns, 1, "✗ Webhook:", "✗ Labelled pods", ns.Name+"/latecomer")
}

func toolboxPod(labels map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{cluster.Toolbox()}},
	}
}

// awaitInjection waits until a pod with these labels gets the sidecar. The API server takes a moment
// to notice a new webhook or a new namespace label.
func awaitInjection(ns cluster.Namespace, labels map[string]string) {
	ns.T.Helper()
	ns.Until(func(ctx context.Context) error {
		pod := toolboxPod(labels)
		pod.Namespace, pod.Name = ns.Name, "trial"
		if err := cluster.Client.Create(ctx, pod, client.DryRunAll); err != nil || cluster.Injected(pod) {
			return err
		}
		return errors.New("the webhook does not inject")
	})
}

// requireNoRestatus keeps the tests from replacing, and then removing, an installation that is not theirs.
func requireNoRestatus(t *testing.T) {
	var configurations admissionv1.MutatingWebhookConfigurationList
	cluster.Must(t, cluster.Client.List(t.Context(), &configurations, client.MatchingLabels{"app.kubernetes.io/name": "restatus"}))
	if len(configurations.Items) > 0 {
		t.Fatalf("this cluster has restatus installed already (%s): name a throwaway one", configurations.Items[0].Name)
	}
}

// inventory lists every object in the namespace except Events, and every cluster-scoped object that mentions restatus.
func inventory(ns cluster.Namespace) []string {
	list := func(namespaced string) []string {
		kinds := strings.Fields(ns.Kubectl("api-resources", "--verbs=list,delete", "--output=name", "--namespaced="+namespaced))
		kinds = slices.DeleteFunc(kinds, func(kind string) bool { return strings.HasPrefix(kind, "events") })
		var names strings.Builder
		get := cluster.Command("kubectl", "get", strings.Join(kinds, ","), "--namespace", ns.Name, "--output=name")
		get.Stdout = &names
		_, err := cluster.Try(get)
		cluster.Must(ns.T, err)
		return strings.Fields(names.String())
	}
	return append(list("true"), slices.DeleteFunc(list("false"), func(name string) bool { return !strings.Contains(name, "restatus") })...)
}
