//go:build e2e

package e2e

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/e2e/cluster"
)

// AKS and Gardener give the API server a DNS name, which the image must resolve without shared
// libraries or an nsswitch.conf.
func TestTheImageFindsTheAPIServerByName(t *testing.T) {
	t.Parallel()
	const name, domain = "kubernetes.default.svc", "restatus.test"
	ns := cluster.NewNamespace(t)
	var api corev1.Service
	cluster.Must(t, cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "kubernetes"}, &api))
	ns.Create("dns", &corev1.Pod{Spec: corev1.PodSpec{
		Containers:      []corev1.Container{cluster.Container("dns", name+"."+domain, api.Spec.ClusterIP)},
		SecurityContext: &corev1.PodSecurityContext{Sysctls: []corev1.Sysctl{{Name: "net.ipv4.ip_unprivileged_port_start", Value: "53"}}},
	}})
	server := ns.Await("the name server", cluster.Ready)

	// reaches starts a pod with this search domain and these host aliases, and sends a request through its sidecar.
	reaches := func(pod, search string, aliases ...corev1.HostAlias) (string, error) {
		manifest := toolboxPod(nil)
		manifest.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "KUBERNETES_SERVICE_HOST", Value: name}}
		manifest.Spec.HostAliases, manifest.Spec.DNSPolicy = aliases, corev1.DNSNone
		manifest.Spec.DNSConfig = &corev1.PodDNSConfig{
			Nameservers: []string{server.Status.PodIP},
			Searches:    []string{"elsewhere.test", search},
			Options:     []corev1.PodDNSConfigOption{{Name: "ndots", Value: new("5")}},
		}
		ns.ApplyInjected(pod, manifest)
		ns.Await("ready as "+pod, func(p *corev1.Pod) bool { return p.Name == pod && cluster.Ready(p) })
		return cluster.Try(cluster.Command("kubectl", "--namespace", ns.Name, "exec", pod, "--container=toolbox", "--", "kubectl", "get", "--raw", "/version"))
	}
	_, byDNS := reaches("by-dns", domain)
	_, byHosts := reaches("by-hosts", "wrong.test", corev1.HostAlias{IP: api.Spec.ClusterIP, Hostnames: []string{name}})
	cluster.Must(t, errors.Join(byDNS, byHosts))
	expectText(t, ns.Kubectl("logs", "dns"), name+".elsewhere.test.", name+"."+domain+".")

	if printed, err := reaches("unknown", "wrong.test"); err == nil {
		t.Fatal("the request succeeded with a name that nobody knows:", printed)
	}
	ns.Until(func(context.Context) error {
		if log := ns.Kubectl("logs", "unknown", "--container=restatus"); !strings.Contains(log, "dns error") {
			return errors.New("the sidecar's log does not name the cause:\n" + log)
		}
		return nil
	})
}
