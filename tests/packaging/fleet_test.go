package packaging

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/creack/pty"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"restatus.dev/tests/rig"
)

func asAdmin(t *testing.T, command string, args ...string) result {
	t.Helper()
	return commandAs(t, cluster().Admin(), command, args...)
}

// table is a command's output with one space between its columns.
func table(text string) string { return regexp.MustCompile(` +`).ReplaceAllString(text, " ") }

// conflict makes a controller write a pod's status after someone else has labelled the pod.
func conflict(t *testing.T, pod *corev1.Pod, sidecar *rig.Proxy) {
	grant(t, pod.Namespace, "pods", "get", "list")
	grant(t, pod.Namespace, "pods/status", "update")
	pods, mark := cluster().Client.CoreV1().Pods(pod.Namespace), fmt.Sprint("n", serial.Add(1))
	read := must(pods.Get(t.Context(), pod.Name, metav1.GetOptions{}))
	must(pods.Patch(t.Context(), pod.Name, types.MergePatchType, []byte(`{"metadata": {"labels": {"run": "`+mark+`"}}}`), metav1.PatchOptions{FieldManager: "pipeline"}))
	read.Status.Message = mark
	config := sidecar.Config()
	config.ContentType = "application/json"
	// The write may be rescued or returned. The tests read which from `report` and `status`, as a user would.
	_, _ = must(kubernetes.NewForConfig(config)).CoreV1().Pods(pod.Namespace).UpdateStatus(t.Context(), read, metav1.UpdateOptions{})
}

// settle reports the webhook's Deployment as rolled out.
func (r *release) settle() {
	deployments := cluster().Client.AppsV1().Deployments(r.namespace)
	deployment := must(deployments.Get(r.t.Context(), webhookName, metav1.GetOptions{}))
	deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: 2, UpdatedReplicas: 2, ReadyReplicas: 2, AvailableReplicas: 2}
	must(deployments.UpdateStatus(r.t.Context(), deployment, metav1.UpdateOptions{}))
}

func TestReportAndStatus(t *testing.T) {
	r, _ := serving(t)
	r.settle()
	n, ns := newNode(t), namespace(t)
	deploy(t, ns, "operator", `{}`, `{}`)
	observing := []string{"--strategy", "observe", "--rule", "jobs=strict"}
	leader, leading := n.run(t, ns, replicaOf("operator", "metadata: {name: leader}"), observing...)
	former, formerly := n.run(t, ns, replicaOf("operator", "metadata: {name: former}"), observing...)
	_, waiting := n.run(t, ns, replicaOf("operator", "metadata: {name: standby}"), observing...)
	other, rescuing := n.run(t, ns, replicaOf("other", "metadata: {name: other}"))
	lead(t, ns, leading)
	standBy(t, ns, waiting)
	conflict(t, leader, leading)
	conflict(t, leader, leading)
	conflict(t, former, formerly)
	conflict(t, other, rescuing)

	t.Run("report adds up replicas, and its command can be pasted", func(t *testing.T) {
		var text string
		until(t, func(context.Context) error { // an explanation follows its 409
			if text = asAdmin(t, "report", "deploy/operator", "-n", ns).ok(t); !strings.Contains(text, "3  pipeline changed metadata.labels.run") {
				return fmt.Errorf("got:\n%s", text)
			}
			return nil
		})
		wantText(t, text, "former, leader (leader), standby (standby)", "0 rescued, 3 returned to the controller", "would have rescued 3 of the 3")
		command := regexp.MustCompile(`(?m)^ +(kubectl .*)$`).FindStringSubmatch(text)[1]
		run(t, "", "sh", "-c", "PATH="+filepath.Dir(must(rig.Tool(t.Context(), "kubectl")))+"; "+command+" --cache-dir "+t.TempDir()).ok(t)
		patched := must(cluster().Client.AppsV1().Deployments(ns).Get(t.Context(), "operator", metav1.GetOptions{}))
		wantText(t, fmt.Sprint(patched.Spec.Template.Annotations), "restatus.dev/rules:jobs=strict,pods=strict]")
	})

	t.Run("report says why a standby has no conflicts", func(t *testing.T) {
		wantText(t, asAdmin(t, "report", "standby", "-n", ns).ok(t), "No conflicts", "on standby", "restatus report deployment/operator -n "+ns)
	})

	t.Run("report takes a namespace or a selector", func(t *testing.T) {
		wantText(t, asAdmin(t, "report", "-n", ns).ok(t), "Workloads: 2. In all, 1 rescued and 3 returned. Recommendations: 1.", "Nothing to do")
		wantText(t, asAdmin(t, "report", "-A", "-l", "app in (other, a)").ok(t), "deployment/other in "+ns, "Workloads: 1.")
	})

	t.Run("each error is one sentence that names its cause", func(t *testing.T) {
		create(t, ns, replicaOf("plain", `metadata: {labels: {restatus.dev/inject: "false"}}`))
		reader, stranger := must(cluster().CertUser("reader")), must(cluster().CertUser("stranger"))
		must(0, cluster().Grant(t.Context(), "reader", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "list"}}))
		unknown := cluster().Admin()
		unknown.CertData, unknown.KeyData, unknown.BearerToken = nil, nil, "expired"
		for cause, got := range map[string]result{
			`User "reader" cannot get resource "pods/portforward"`: commandAs(t, reader, "report", "leader", "-n", ns),
			`User "stranger" cannot get resource "pods"`:           commandAs(t, stranger, "report", "leader", "-n", ns),
			`User "stranger" cannot list resource "pods"`:          commandAs(t, stranger, "status", "-A"),
			"did not accept the credentials":                       commandAs(t, unknown, "status"),
			"there is no pod of deployment/absent in namespace":    asAdmin(t, "report", "deploy/absent", "-n", ns),
			"no pod of deployment/plain in namespace":              asAdmin(t, "report", "deploy/plain", "-n", ns),
			"there is no namespace absent":                         asAdmin(t, "status", "-n", "absent"),
			"unable to parse requirement":                          asAdmin(t, "status", "-l", "a in (&watch=true"),
		} {
			if got.code != 1 || strings.Count(got.stderr, "\n") != 1 || !strings.Contains(got.stderr, cause) || strings.ContainsAny(got.stderr, "{}") {
				t.Errorf("want one line with %q, got exit code %d and:\n%s", cause, got.code, got.stderr)
			}
		}
		partial := commandAs(t, reader, "status", "-n", ns)
		wantText(t, table(partial.stdout), "deployment/other 1/1 ? ?", "pod "+ns+"/other: cannot port-forward", `cannot list resource "deployments"`)
	})

	t.Run("status has one line for each workload", func(t *testing.T) {
		n.run(t, ns, injectedPod(t))
		create(t, ns, replicaOf("other", "spec: {hostNetwork: true}"))
		wantText(t, table(asAdmin(t, "status", "-n", ns).ok(t)),
			"WORKLOAD READY VERSION STRATEGY RESCUE WRITES RESCUED RETURNED RESTART RULES\n",
			"deployment/operator 3/3 "+rig.Version()+" observe status 3 0 3 no jobs=strict\n",
			"deployment/other 1/2 "+rig.Version()+" safe status 1 1 0 ? (no sidecar) <none>\n",
			"pod/by-hand 1/1 "+rig.Version()+" safe status 0 0 0 ? (from a manifest) <none>\n")
	})

	t.Run("status says what a restart would change", func(t *testing.T) {
		ns := namespace(t)
		restarts := func() string {
			var status struct {
				Workloads []struct {
					Workload string
					Restart  struct{ Changes []string }
				}
			}
			must(0, json.Unmarshal([]byte(asAdmin(t, "status", "-n", ns, "-o", "json").ok(t)), &status))
			return fmt.Sprint(status.Workloads)
		}
		n.runWith(t, ns, replicaOf("usual"), waiting.AdminURL)
		n.runWith(t, ns, replicaOf("own", "metadata: {annotations: {restatus.dev/strategy: strict}}"), waiting.AdminURL)
		wantText(t, restarts(), "[{deployment/own {[]}} {deployment/usual {[]}}]")

		r.upgrade("--set", "image.tag=new,sidecar.defaults.strategy=observe,sidecar.defaults.rescue=status").ok(t)
		wantText(t, asAdmin(t, "status", "-n", ns).ok(t), "? (webhook unknown)", "no available pod of its current template")
		r.settle()
		r.route()
		until(t, r.injects)
		n.runWith(t, ns, replicaOf("new"), waiting.AdminURL)
		wantText(t, restarts(), "[{deployment/new {[]}} {deployment/own {[image]}} {deployment/usual {[image strategy]}}]")
		wantText(t, asAdmin(t, "status", "-n", ns).ok(t), "yes (image, strategy)")

		kubectl(t, "", "annotate", "namespace", ns, "restatus.dev/memory-limit=256Mi").ok(t)
		wantText(t, restarts(), "{deployment/new {[memory-limit]}}")
		kubectl(t, "", "annotate", "namespace", ns, "restatus.dev/strategy=safe").ok(t)
		wantText(t, restarts(), "{deployment/new {[memory-limit strategy]}}")
		kubectl(t, "", "annotate", "namespace", ns, "restatus.dev/stratgey=safe").ok(t)
		wantText(t, restarts(), "{deployment/new {[memory-limit]}}")
		kubectl(t, "", "annotate", "namespace", ns, "restatus.dev/rescue=all").ok(t)
		wantText(t, asAdmin(t, "status", "-n", ns).ok(t), "? (would lose the sidecar)")
	})

	t.Run("status warns of a namespace that has lost its label", func(t *testing.T) {
		ns := namespace(t, optIn, "true")
		unlabelled := replicaOf("a")
		delete(unlabelled.Labels, optIn)
		until(t, func(ctx context.Context) error {
			if len(sidecars(must(cluster().Client.CoreV1().Pods(ns).Create(ctx, unlabelled, dryRun)))) == 0 {
				return errors.New("the API server has not seen the label yet")
			}
			return nil
		})
		n.runWith(t, ns, unlabelled, waiting.AdminURL)
		wantText(t, table(asAdmin(t, "status", "-n", ns).ok(t)), " 0 0 0 no ")
		kubectl(t, "", "label", "namespace", ns, optIn+"-").ok(t)
		wantText(t, asAdmin(t, "status", "-n", ns).ok(t), "? (would lose the sidecar)")
	})

	t.Run("report gives no command that a misspelt annotation would defeat", func(t *testing.T) {
		ns := namespace(t)
		n.runWith(t, ns, replicaOf("a", "metadata: {annotations: {restatus.dev/stratgey: safe}}"), leading.AdminURL)
		report := asAdmin(t, "report", "deploy/a", "-n", ns).ok(t)
		wantText(t, report, "Correct this first: the annotation restatus.dev/stratgey should be")
		if strings.Contains(report, "kubectl") || strings.Contains(report, "Nothing to do") {
			t.Error(report)
		}
	})

	t.Run("both read a sidecar of the first release", func(t *testing.T) {
		ns := namespace(t)
		// These two pages were saved from the first release's sidecar.
		old := httptest.NewServer(http.FileServer(http.Dir("testdata/first-release")))
		defer old.Close()
		n.runWith(t, ns, replicaOf("old"), old.URL)
		wantText(t, table(asAdmin(t, "status", "-n", ns).ok(t)), "deployment/old 1/1 0.1.0 strict status 3 1 3 no configmaps=safe\n")
		report := asAdmin(t, "report", "deploy/old", "-n", ns).ok(t)
		wantText(t, report, "1 rescued, 3 returned to the controller", "2  pipeline changed spec.size", "widgets.proxy.test=safe")
		if strings.Contains(report, "matched no write") {
			t.Errorf("its updates are not known, so no rule can be called unused:\n%s", report)
		}
	})
}

func TestTwoHundredPodsAreReadInParallelAndTheUnreachableAreListed(t *testing.T) {
	serving(t)
	const together, selector = 16, "fleet=large"
	n, lost, namespaces := newNode(t), newNode(t), []string{namespace(t), namespace(t)}
	member := func(name string, changes ...string) *corev1.Pod {
		return replicaOf(name, append(changes, "metadata: {labels: {fleet: large}}")...)
	}
	first, sidecar := n.run(t, namespaces[0], member("w0"))
	conflict(t, first, sidecar)
	for i := 1; i < 200; i++ {
		n.runWith(t, namespaces[i/100], member(fmt.Sprint("w", i/2)), sidecar.AdminURL)
	}
	create(t, namespaces[0], member("w0", "metadata: {name: pending}"))
	n.runWith(t, namespaces[0], member("w1", "metadata: {name: deaf}"), "http://"+must(rig.FreeAddr()))
	lost.runWith(t, namespaces[0], member("w2", "metadata: {name: lost}"), sidecar.AdminURL)
	lost.server.Close()

	// No port-forward is answered until many are open, so a command that reads one at a time fails.
	var opened atomic.Int32
	enough := make(chan struct{})
	n.onForward = func() {
		if opened.Add(1) == together {
			close(enough)
		}
		select {
		case <-enough:
		case <-t.Context().Done():
		}
	}
	unreachable := []string{"not counted: 3", "/pending: the sidecar is not running (Pending)", "/deaf: cannot port-forward: dial tcp", "/lost: cannot port-forward: "}
	status, report := asAdmin(t, "status", "-A", "-l", selector), asAdmin(t, "report", "-A", "-l", selector)
	wantText(t, table(status.stdout), append(unreachable, namespaces[1]+" deployment/w99 2/2 "+rig.Version()+" safe status 2 2 0")...)
	wantText(t, report.stdout, append(unreachable, "Workloads: 100. In all, 200 rescued")...)
	if status.code != 3 || report.code != 3 || status.stderr+report.stderr != "" {
		t.Errorf("exit codes %d and %d, and without a terminal: %q", status.code, report.code, status.stderr+report.stderr)
	}

	cmd := exec.CommandContext(t.Context(), must(rig.Binary()), "status", "-A", "-l", selector, "--kubeconfig", cluster().Kubeconfig)
	cmd.Env = rig.CleanEnv()
	terminal := must(pty.Start(cmd))
	defer terminal.Close()
	shown, _ := io.ReadAll(terminal) // Linux ends a terminal's output with an error
	_ = cmd.Wait()
	wantText(t, string(shown), "\rReading sidecars: 100 of 203", " \rNAMESPACE")
}
