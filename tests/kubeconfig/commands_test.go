package kubeconfig

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd"

	"restatus.dev/tests/rig"
)

func TestOtherContextsSurviveInAPublishedCopy(t *testing.T) {
	t.Parallel()
	text := withAllUnusedEntries()
	for _, e := range []entry{
		{"contexts", "{name: '0123', context: {cluster: 'no', user: '1e3', namespace: 'on'}}"},
		{"contexts", "{name: x4, context: {cluster: c3, user: u3}}"},
		{"clusters", "{name: 'no', cluster: {server: $SERVER, insecure-skip-tls-verify: on}}"},
		{"users", "{name: '1e3', user: {tokenFile: token}}"},
	} {
		text = e.addedTo(text)
	}
	s := newScene(t, file(text, "token", "$BOB"))
	original := filepath.Join(s.dir, "config")
	proxy := must(rig.StartProxy(s.patient(), rig.ProxyOptions{
		Upstream: cluster.Admin(), Args: []string{"--extra-kubeconfig", must(rig.FreeAddr()) + "=" + original},
	}))
	defer proxy.Kill()
	published := filepath.Join(proxy.PublishDir, "kubeconfigs", original)
	for context, want := range map[string]string{"x": alice, "0123": bob} {
		if got := s.whoami(kubectl, "--kubeconfig", published, "--context", context); got.user.Username != want {
			t.Errorf("context %s is %q, want %q: %s", context, got.user.Username, want, got.output)
		}
	}

	before, after := must(clientcmd.LoadFromFile(original)), must(clientcmd.LoadFromFile(published))
	if server := after.Clusters[after.Contexts["x"].Cluster].Server; server == cluster.Admin().Host {
		t.Fatal("the current context is not redirected:\n", proxy.Output())
	}
	diff := cmp.Diff(
		[]any{before.Contexts["x1"], before.Contexts["x2"], before.Contexts["x3"], before.Clusters["c3"], before.AuthInfos["u1"], before.AuthInfos["u3"]},
		[]any{after.Contexts["x1"], after.Contexts["x2"], after.Contexts["x3"], after.Clusters["c3"], after.AuthInfos["u1"], after.AuthInfos["u3"]},
		cmp.FilterPath(func(path cmp.Path) bool { return path.Last().String() == ".LocationOfOrigin" }, cmp.Ignore()))
	if diff != "" {
		t.Error("the other entries (-before +after):\n", diff)
	}
}

func TestReportLooksInTheContextsNamespace(t *testing.T) {
	t.Parallel()
	for namespace, text := range map[string]string{
		"team":    edited("user: u", "user: u\n    namespace: team"),
		"default": edited("user: u", "user: u\n    namespace: ''"),
	} {
		if got := newScene(t, file(text)).forbidden("report", "a").output; !strings.Contains(got, "pod "+namespace+"/a") {
			t.Errorf("want a pod in %s, got: %s", namespace, got)
		}
	}
}

func TestAKubeconfigCanComeFromAPipe(t *testing.T) {
	t.Parallel()
	s := newScene(t, file(plain))
	got := s.whoami("bash", "-c", `"$0" run --kubeconfig <(cat "$KUBECONFIG") -- "$@"`, binary, kubectl)
	works(alice, nil).expect(t, "run", got)
}

func TestCheckPrefersTheHomeFolderToThePodAsKubectlDoes(t *testing.T) {
	t.Parallel()
	host, port, _ := strings.Cut(cluster.Addr, ":")
	s := newScene(t, env("KUBERNETES_SERVICE_HOST="+host).and(env("KUBERNETES_SERVICE_PORT="+port)))
	s.write(".kube/config", plain)
	works(alice, nil).expect(t, "check", s.forbidden("check"))
}
