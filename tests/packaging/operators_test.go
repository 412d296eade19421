package packaging

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"restatus.dev/tests/rig"
)

// commandAs runs a subcommand that reads the cluster, as a user.
func commandAs(t *testing.T, user *rest.Config, command string, args ...string) result {
	t.Helper()
	return restatus(t, "", append([]string{command, "--kubeconfig", must(rig.KubeconfigFile(user))}, args...)...)
}

// deploy creates a Deployment with this metadata and that of its template. No controller makes its pods.
func deploy(t *testing.T, ns, name, metadata, templateMetadata string) {
	var own, template metav1.ObjectMeta
	must(0, yaml.UnmarshalStrict([]byte(metadata), &own))
	must(0, yaml.UnmarshalStrict([]byte(templateMetadata), &template))
	own.Name = name
	metav1.SetMetaDataLabel(&template, "app", name)
	must(cluster().Client.AppsV1().Deployments(ns).Create(t.Context(), &appsv1.Deployment{ObjectMeta: own, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}},
		Template: corev1.PodTemplateSpec{ObjectMeta: template, Spec: newPod().Spec},
	}}, metav1.CreateOptions{}))
}

// replicaOf is a pod as a Deployment's ReplicaSet would make it, changed by some YAML.
func replicaOf(deployment string, changes ...string) *corev1.Pod {
	return newPod(append([]string{fmt.Sprintf(`metadata:
  labels: {app: %[1]s, pod-template-hash: 5d4f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %[1]s-5d4f, uid: u, controller: true}]`, deployment)}, changes...)...)
}

// injectedPod has its sidecar from `restatus inject`.
func injectedPod(t *testing.T) *corev1.Pod {
	return injectPod(t, newPod("metadata: {name: by-hand}"))
}

func grant(t *testing.T, ns, resource string, verbs ...string) {
	rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{resource}, Verbs: verbs}
	must(0, cluster().Grant(t.Context(), "system:serviceaccount:"+ns+":default", rule))
}

// writeStatus makes a pod's controller write a status through its sidecar.
func writeStatus(t *testing.T, pod *corev1.Pod, sidecar *rig.Proxy) {
	grant(t, pod.Namespace, "pods/status", "update")
	must(must(kubernetes.NewForConfig(sidecar.Config())).CoreV1().Pods(pod.Namespace).UpdateStatus(t.Context(), pod, metav1.UpdateOptions{}))
}

// lead makes a controller take a Lease through its sidecar.
func lead(t *testing.T, ns string, sidecar *rig.Proxy) {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{GenerateName: "leader-"}}
	must(leasesOf(t, ns, sidecar).Create(t.Context(), lease, metav1.CreateOptions{}))
}

// standBy makes a controller read someone else's Lease through its sidecar.
func standBy(t *testing.T, ns string, sidecar *rig.Proxy) {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{GenerateName: "leader-"}}
	lease = must(cluster().Client.CoordinationV1().Leases(ns).Create(t.Context(), lease, metav1.CreateOptions{}))
	must(leasesOf(t, ns, sidecar).Get(t.Context(), lease.Name, metav1.GetOptions{}))
}

func leasesOf(t *testing.T, ns string, sidecar *rig.Proxy) coordination.LeaseInterface {
	rule := rbacv1.PolicyRule{APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, Verbs: []string{"get", "create"}}
	must(0, cluster().Grant(t.Context(), "system:serviceaccount:"+ns+":default", rule))
	return must(coordination.NewForConfig(sidecar.Config())).Leases(ns)
}
