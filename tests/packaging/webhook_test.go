package packaging

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"restatus.dev/tests/rig"
)

const injections = "restatus_injections_total"

func TestTheWebhook(t *testing.T) {
	digest, excluded := "sha256:"+strings.Repeat("a", 64), namespace(t)
	r, webhook := serving(t, "--set", "image.digest="+digest+",image.pullSecrets={pull},image.pullPolicy=Always,excludeNamespaces={"+excluded+"}",
		"--set-json", `sidecar.defaults={"rules": "jobs.batch=safe,pods=strict", "rescue": "status,updates", "port": 18000}`)
	plain := namespace(t)

	t.Run("goes by the label of the pod and of its namespace", func(t *testing.T) {
		labelled := namespace(t, optIn, "true")
		must(cluster().TokenUser(t.Context(), "kube-system", "default"))
		for _, c := range []struct {
			namespace, label string
			want             int
		}{
			{plain, "true", 1}, {plain, "", 0}, {labelled, "", 1}, {labelled, "true", 1}, {labelled, "false", 0},
			{"kube-system", "true", 0}, {r.namespace, "true", 0}, {excluded, "true", 0},
		} {
			pod := newPod()
			if pod.Labels[optIn] = c.label; c.label == "" {
				pod.Labels = nil
			}
			if pod, _ = create(t, c.namespace, pod); len(sidecars(pod)) != c.want {
				t.Errorf("%+v: %d sidecars", c, len(sidecars(pod)))
			}
		}
		if count := webhook.metric(t, injections, "outcome=injected"); count != 3 {
			t.Errorf("%v injections were counted", count)
		}
	})

	t.Run("gives the sidecar the chart's values", func(t *testing.T) {
		pod, _ := create(t, plain, newPod())
		sidecar := sidecars(pod)[0]
		wantText(t, fmt.Sprint(sidecar.Image, sidecar.ImagePullPolicy, sidecar.Args, pod.Spec.ImagePullSecrets),
			repository+"@"+digest, "Always", "--rule=jobs.batch=safe --rule=pods=strict --rescue=status,updates", ":18000", "{pull}")
	})

	t.Run("keeps a pod restricted, Guaranteed and within a quota's rules", func(t *testing.T) {
		ns := namespace(t, "pod-security.kubernetes.io/enforce", "restricted", "pod-security.kubernetes.io/warn", "restricted")
		addQuota(t, ns)
		for requests, want := range map[string]corev1.PodQOSClass{"1": corev1.PodQOSGuaranteed, "100m": corev1.PodQOSBurstable} {
			pod, warned := create(t, ns, newPod("spec: {containers: [{resources: {limits: {cpu: 1, memory: 1Gi}, requests: {cpu: "+requests+"}}}]}"))
			if len(sidecars(pod)) != 1 || warned != "" || pod.Status.QOSClass != want {
				t.Errorf("%d sidecars, class %s: %s", len(sidecars(pod)), pod.Status.QOSClass, warned)
			}
		}
	})

	t.Run("patches a pod into what inject prints", func(t *testing.T) {
		pod := newPod(readFile("tests/packaging/testdata/intricate-pod.yaml"))
		admitted, warned := create(t, plain, pod)
		pod.APIVersion, pod.Kind, pod.Labels = "v1", "Pod", nil
		output := restatus(t, string(must(json.Marshal(pod))), "inject", "--image", image, "--default", "port=18000").ok(t)
		printed, _ := create(t, plain, newPod(output))
		if diff := cmp.Diff(printed.Spec.Containers, admitted.Spec.Containers); diff != "" || warned != "" || len(sidecars(admitted)) != 1 {
			t.Error(warned, diff)
		}
	})

	t.Run("tells why it skips a pod, which is still created", func(t *testing.T) {
		for reason, change := range map[string]string{
			"host_network":   "spec: {hostNetwork: true}",
			"windows":        "spec: {nodeSelector: {kubernetes.io/os: windows}}",
			"no_token":       "spec: {automountServiceAccountToken: false}",
			"no_redirect":    "{metadata: {annotations: {restatus.dev/redirect: kubeconfig}}, spec: {containers: [{args: [--kubeconfig=/k]}]}}",
			"port_clash":     "spec: {containers: [{ports: [{containerPort: 17080}]}]}",
			"name_clash":     "spec: {containers: [{name: restatus}]}",
			"bad_annotation": `metadata: {annotations: {restatus.dev/strategy: "a\nb \"é\""}}`,
		} {
			pod, warned := create(t, plain, newPod(change))
			wantText(t, warned, "restatus: not injected: "+reason)
			wantText(t, pod.Annotations["restatus.dev/skipped"], reason+": ")
			if count := webhook.metric(t, injections, "outcome=skipped", "reason="+reason); count != 1 || len(sidecars(pod)) != 0 {
				t.Errorf("%s: counted %v times, %d sidecars", reason, count, len(sidecars(pod)))
			}
		}
	})

	t.Run("changes nothing when it is called again after another webhook", func(t *testing.T) {
		ns := namespace(t)
		addWebhook(t, "z-mirror", ns, func(pod *corev1.Pod) error {
			pod.Spec.InitContainers[0].Image = "mirrored"
			return nil
		})
		var pod *corev1.Pod
		until(t, func(ctx context.Context) (err error) {
			if pod, err = cluster().Client.CoreV1().Pods(ns).Create(ctx, newPod(), dryRun); err == nil && pod.Spec.InitContainers[0].Image != "mirrored" {
				err = errors.New("the other webhook's edit is missing")
			}
			return err
		})
		if len(sidecars(pod)) != 1 || len(pod.Spec.Containers[0].Env) != 4 {
			t.Errorf("%+v", pod.Spec)
		}
	})

	t.Run("works beside Istio", besideIstio)
	t.Run("works beside the Vault Agent injector", besideVault)
	t.Run("works under OpenShift's anyuid", underAnyUID)
	t.Run("fits the sidecar to a LimitRange", fitsLimitRanges)
	t.Run("never makes a LimitRange refuse a pod", survivesAnyLimitRange)
	t.Run("never gives safe to one who asked for observe", honoursObserve)

	t.Run("refuses what is past its limits and goes on serving", func(t *testing.T) {
		const post = "POST /inject HTTP/1.1\r\nHost: webhook\r\n"
		withBody := func(body string) string { return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", post, len(body), body) }
		review := func(object string) string {
			return withBody(`{"request": {"uid": "1", "operation": "CREATE", "object": ` + object + `}}`)
		}
		for name, c := range map[string]struct {
			request string
			want    int
		}{
			"the largest pod":    {review(`"` + strings.Repeat("x", 3<<20) + `"`), 200},
			"a pod with no spec": {review(`{"kind": "Pod", "metadata": 7}`), 200},
			"a declared 5 MiB":   {post + "Content-Length: 5242880\r\n\r\n", 413},
			"a streamed 4 MiB+1": {post + "Transfer-Encoding: chunked\r\n\r\n400001\r\n" + strings.Repeat("x", 4<<20+1), 413},
			"deep JSON":          {review(strings.Repeat("[", 100_000)), 400},
			"no JSON":            {withBody("\xff"), 400},
			"too many headers":   {post + strings.Repeat("A: b\r\n", 2100) + "\r\n", 431},
			"another path":       {"GET / HTTP/1.1\r\nHost: webhook\r\n\r\n", 404},
		} {
			conn := must(tls.Dial("tcp", webhook.addr, r.trust()))
			must(io.WriteString(conn, c.request))
			if response, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil || response.StatusCode != c.want {
				t.Errorf("%s: %v, %v", name, response, err)
			}
			conn.Close()
		}

		var held []*tls.Conn
		config := r.trust()
		for range 300 {
			conn := must(tls.Dial("tcp", webhook.addr, config))
			defer conn.Close()
			held = append(held, conn)
		}
		// The limit is 256 connections, so the oldest 44 have been closed. The API server must still get in.
		must(0, held[43].SetReadDeadline(time.Now().Add(time.Minute)))
		if _, err := held[43].Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("it holds more than 256 connections")
		}
		until(t, r.injects)
	})

	t.Run("counts the bytes of a body that have arrived, and not those announced", func(t *testing.T) {
		config := r.trust()
		// send starts so many requests, each of which stops after `sent` of its `announced` bytes.
		send := func(t *testing.T, count, announced, sent int) <-chan int {
			codes := make(chan int, count)
			for range count {
				conn := must(tls.Dial("tcp", webhook.addr, config))
				t.Cleanup(func() { conn.Close() })
				// The webhook may refuse the request before all of it is written.
				_, _ = fmt.Fprintf(conn, "POST /inject HTTP/1.1\r\nHost: webhook\r\nContent-Length: %d\r\n\r\n%s", announced, strings.Repeat("x", sent))
				go func() {
					if response, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil {
						codes <- 0
					} else {
						codes <- response.StatusCode
					}
				}()
			}
			return codes
		}
		t.Run("announced", func(t *testing.T) {
			send(t, 20, 4<<20, 1)
			// This body is no review, so 400 says that it was read.
			if code := <-send(t, 1, 4<<20, 4<<20); code != http.StatusBadRequest {
				t.Errorf("beside 20 stalled requests, a whole one got %d", code)
			}
		})
		t.Run("arrived", func(t *testing.T) {
			const count = 20
			codes := send(t, count, 4<<20, 4<<20-1)
			for range count {
				if <-codes == http.StatusServiceUnavailable {
					return
				}
			}
			t.Error("it held 80 MiB of bodies")
		})
		until(t, r.injects)
	})

	t.Run("turns unready on SIGTERM, and pods start once it is down", func(t *testing.T) {
		must(0, webhook.Signal(syscall.SIGTERM))
		until(t, func(ctx context.Context) error {
			if _, err := rig.Get(ctx, webhook.adminURL+"/readyz"); err == nil {
				return errors.New("still ready")
			}
			return nil
		})
		if code := must(webhook.Wait(t.Context())); code != 0 {
			t.Errorf("exit code %d", code)
		}
		if pod, _ := create(t, plain, newPod()); len(sidecars(pod)) != 0 {
			t.Error("something else injects pods")
		}
	})
}

// trust returns the TLS settings with which an API server would verify a replica, given the current caBundle.
func (r *release) trust() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(r.configuration().Webhooks[0].ClientConfig.CABundle)
	return &tls.Config{RootCAs: roots, ServerName: r.host()}
}

// addQuota returns once the namespace refuses a container that lacks a request or a limit.
func addQuota(t *testing.T, ns string) {
	hard, used := corev1.ResourceList{}, corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{"requests.cpu", "requests.memory", "limits.cpu", "limits.memory"} {
		hard[name], used[name] = resource.MustParse("1T"), resource.MustParse("0")
	}
	quotas := cluster().Client.CoreV1().ResourceQuotas(ns)
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "quota"}, Spec: corev1.ResourceQuotaSpec{Hard: hard}}
	quota = must(quotas.Create(t.Context(), quota, metav1.CreateOptions{}))
	quota.Status = corev1.ResourceQuotaStatus{Hard: hard, Used: used}
	must(quotas.UpdateStatus(t.Context(), quota, metav1.UpdateOptions{}))
	until(t, func(ctx context.Context) error {
		if _, err := cluster().Client.CoreV1().Pods(ns).Create(ctx, newPod(), dryRun); err == nil || !strings.Contains(err.Error(), "must specify") {
			return fmt.Errorf("the quota does not hold yet: %v", err)
		}
		return nil
	})
}
