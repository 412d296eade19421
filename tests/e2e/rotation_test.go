//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"restatus.dev/tests/e2e/cluster"
)

const accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// The kubelet renews a projected token after eight minutes at the soonest. So this pod mounts its token
// from a Secret instead. The kubelet replaces those files in the same way, as soon as the pod is updated.
func TestARotatedTokenReachesEveryRedirectWithNoRestart(t *testing.T) {
	ns := cluster.NewNamespace(t)
	secret := &corev1.Secret{StringData: map[string]string{"token": newToken(ns, "old"), "namespace": ns.Name}}
	ns.Create("token", secret)
	toolbox := cluster.Toolbox()
	toolbox.VolumeMounts = []corev1.VolumeMount{{Name: "token", MountPath: accountDir, ReadOnly: true}}
	ns.ApplyInjected("toolbox", &corev1.Pod{Spec: corev1.PodSpec{
		AutomountServiceAccountToken: new(false),
		Containers:                   []corev1.Container{toolbox},
		Volumes:                      []corev1.Volume{withClusterCA("token", "token")},
	}})
	pod := ns.AwaitInjected()

	published, err := clientcmd.Load([]byte(ns.Shell(pod.Name, `cat "$KUBECONFIG"`)))
	cluster.Must(t, err)
	ours := published.AuthInfos[published.Contexts[published.CurrentContext].AuthInfo].Token
	const whoami = " auth whoami --output jsonpath={.status.userInfo.username}"
	ways := map[string]string{
		"the kubeconfig's tokenFile": "kubectl" + whoami,
		"the in-cluster folder":      "KUBECONFIG= kubectl" + whoami,
		"the sidecar's own token": "KUBECONFIG=/dev/null kubectl --server https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT" +
			" --certificate-authority " + accountDir + "/ca.crt --token " + ours + whoami,
	}
	expectAccount := func(account string) {
		for way, script := range ways {
			ns.Until(func(context.Context) error {
				if user := ns.Shell(pod.Name, script); user != "system:serviceaccount:"+ns.Name+":"+account {
					return fmt.Errorf("%s gives %q, want the account %s", way, user, account)
				}
				return nil
			})
		}
	}
	expectAccount("old")

	secret.StringData = map[string]string{"token": newToken(ns, "new")}
	cluster.Must(t, cluster.Client.Update(t.Context(), secret))
	ns.Kubectl("annotate", "pod", pod.Name, "touched=yes")
	expectAccount("new")

	if reviews := ns.Scrape(pod.Name, cluster.AdminPort).Sum("restatus_requests_total", "code=201"); reviews < float64(2*len(ways)) {
		t.Errorf("only %v of the reviews went through the sidecar", reviews)
	}
	if restarts := ns.AwaitInjected().Status.InitContainerStatuses[0].RestartCount; restarts != 0 {
		t.Errorf("the sidecar restarted %d times", restarts)
	}
}

// newToken makes a service account and returns a token of it.
func newToken(ns cluster.Namespace, name string) string {
	account, request := &corev1.ServiceAccount{}, &authenticationv1.TokenRequest{}
	ns.Create(name, account)
	cluster.Must(ns.T, cluster.Client.SubResource("token").Create(ns.T.Context(), account, request))
	return request.Status.Token
}

// withClusterCA is a volume with a Secret's entries and the cluster's ca.crt.
func withClusterCA(volume, secret string) corev1.Volume {
	return corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		Sources: []corev1.VolumeProjection{
			{Secret: &corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: secret}}},
			{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"}}},
		},
	}}}
}
