package proxy

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"restatus.dev/tests/rig"
)

// sidecar is a running proxy, and a client that goes through it.
type sidecar struct {
	*rig.Proxy
	client
}

// start runs a proxy to the shared API server, as its administrator.
func start(t *testing.T, args ...string) sidecar {
	t.Helper()
	return startBefore(t, cluster.Admin(), args...)
}

func startBefore(t *testing.T, upstream *rest.Config, args ...string) sidecar {
	t.Helper()
	return startWith(t, rig.ProxyOptions{Upstream: upstream, Args: args})
}

func startWith(t *testing.T, options rig.ProxyOptions) sidecar {
	t.Helper()
	proxy := try(rig.StartProxy(patient(t), options))(t)
	t.Cleanup(func() {
		proxy.Kill()
		lacks(t, proxy.Output(), "panicked")
		if t.Failed() {
			t.Logf("the proxy's log:\n%.2000s", proxy.Output())
		}
	})
	return sidecar{proxy, connect(t, proxy.Config())}
}

// everyScope is the flag that also rescues updates and locked patches.
const everyScope = "--rescue=status,updates,patches"

// restart kills the proxy and starts it again with the same state folder.
func (s sidecar) restart() {
	s.t.Helper()
	must(s.t, s.Restart(patient(s.t)))
	eventually(s.t, "a connection to the new process", true, func() bool {
		_, err := s.attempt(patient(s.t), http.MethodGet, "/version", nil)
		return err == nil
	})
}

// metric is the sum of the series that have the labels, each given as NAME=value.
func (s sidecar) metric(name string, labels ...string) int {
	s.t.Helper()
	return int(try(s.Metrics(patient(s.t)))(s.t).Sum(name, labels...))
}

// counts waits for a metric's value, since some are recorded after the answer has left.
func (s sidecar) counts(want int, name string, labels ...string) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(name, labels), want, func() int { return s.metric(name, labels...) })
}

// restatus returns a command that runs the binary in an environment that names no cluster.
func restatus(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(try(rig.Binary())(t), args...)
	cmd.Env = rig.CleanEnv()
	return cmd
}

func launch(t *testing.T, cmd *exec.Cmd) *rig.Process {
	t.Helper()
	process := try(rig.Start(cmd))(t)
	t.Cleanup(process.Kill)
	return process
}

// finish runs a command to its end, and returns its exit code and all that it printed.
func finish(t *testing.T, cmd *exec.Cmd) (int, string) {
	t.Helper()
	process := launch(t, cmd)
	return try(process.Wait(patient(t)))(t), process.Output()
}

// account is a new service account with a token and only the given rights.
type account struct {
	*rest.Config
	user string
}

func newAccount(t *testing.T, rules ...rbacv1.PolicyRule) account {
	t.Helper()
	name := unique("account")
	a := account{try(cluster.TokenUser(patient(t), "default", name))(t), "system:serviceaccount:default:" + name}
	if len(rules) > 0 {
		must(t, cluster.Grant(patient(t), a.user, rules...))
	}
	return a
}

func may(verb, resource string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{verb}, APIGroups: []string{"proxy.test"}, Resources: []string{resource}}
}

// logs waits for some text in the log, since a line can be written after the answer has left.
func (s sidecar) logs(text string) {
	s.t.Helper()
	eventually(s.t, text+" in the log", true, func() bool { return strings.Contains(s.Output(), text) })
}

// warning waits for the first warning in the log, and returns it with all its fields.
func (s sidecar) warning() (text string) {
	s.t.Helper()
	eventually(s.t, "a warning in the log", true, func() bool {
		for _, entry := range s.Logs("") {
			if strings.EqualFold(entry.Field("level"), "warn") {
				text = fmt.Sprint(entry)
				return true
			}
		}
		return false
	})
	return text
}

func currentContext(t *testing.T, kubeconfig string) *clientcmdapi.Context {
	t.Helper()
	file := try(clientcmd.LoadFromFile(kubeconfig))(t)
	return file.Contexts[file.CurrentContext]
}
