package proxy

import (
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"restatus.dev/tests/rig"
)

func TestSIGTERMEndsWatchesAtOnceAndLetsWorkInFlightFinish(t *testing.T) {
	each(t, protocols, func(t *testing.T, protocol func(client) client) {
		s, tap := startTapped(t)
		caller, o, listed := protocol(s.client), create(t, widgets), create(t, configMaps)
		events := caller.watch(o.collection, o.following())
		// Neither an idle connection nor one that never says anything may delay the exit.
		caller.overHTTP1().get("/version")
		defer try(net.Dial("tcp", s.Addr))(t).Close()

		held, release := make(chan struct{}, 2), make(chan struct{})
		tap.on(readTheirs, func(e exchange) {
			held <- struct{}{}
			receive(t, "the end of the watch", release)
			e.forward()
		})
		read := caller.inBackground(http.MethodGet, listed.path, nil)
		receive(t, "the read", held)
		rescue := caller.inBackground(http.MethodPut, o.status, o.staleWrite())
		receive(t, "the rescue", held)

		must(t, s.Signal(syscall.SIGTERM))
		must(t, events.end())
		close(release)
		receive(t, "the read's answer", read).ok()
		receive(t, "the rescue's answer", rescue).rescued()
		equal(t, "exit code", try(s.Wait(patient(t)))(t), 0)
	})
}

func TestSIGTERMIsNotHeldUpByAnUnreadWatchOrAnUpgrade(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	s.tuned(smallWindow).watch(o.collection, o.following())
	socket := s.webSocket(o.collection + "?watch=true&" + o.following())
	o.edit("%s", ballast)
	for range 5 {
		o.touch()
	}
	try(socket.reader.ReadByte())(t)

	must(t, s.Signal(syscall.SIGTERM))
	// This is a pod's default grace period, after which the kubelet would kill the proxy.
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	equal(t, "exit code", try(s.Wait(ctx))(t), 0)
}

func TestAfterSIGKILLTheSameCAAndTokenStillWork(t *testing.T) {
	t.Parallel()
	s := start(t)
	before := readFile(t, s.Kubeconfig)
	s.works()
	// The CA and the token are kept in the state folder, so they must survive the loss of the publish folder.
	s.Kill()
	must(t, os.RemoveAll(s.PublishDir))
	must(t, s.Restart(patient(t)))
	equal(t, "kubeconfig", readFile(t, s.Kubeconfig), before)
	equal(t, "user", s.overHTTP1().whoami(), "admin")
}

func TestAfterSIGKILLAtAnyMomentOfTheFirstStartItStartsAgain(t *testing.T) {
	t.Parallel()
	s := start(t)
	began := time.Now()
	must(t, s.Restart(patient(t)))
	startUp := time.Since(began)
	for range 25 {
		s.Kill()
		must(t, os.RemoveAll(s.StateDir))
		must(t, os.RemoveAll(s.PublishDir))
		victim := launch(t, try(s.Command())(t))
		time.Sleep(rand.N(min(startUp, 50*time.Millisecond)))
		victim.Kill()
		early, err := os.ReadFile(s.Kubeconfig)

		must(t, s.Restart(patient(t)))
		if err == nil { // a controller may have read it
			equal(t, "kubeconfig", readFile(t, s.Kubeconfig), string(early))
		}
		equal(t, "user", connect(t, s.Config()).whoami(), "admin")
	}
}

func TestADamagedIdentityIsReplacedWithAWarning(t *testing.T) {
	each(t, map[string]func(string) string{
		"empty":     func(string) string { return "" },
		"cut short": func(good string) string { return good[:len(good)/2] },
		"noise":     func(string) string { return string(noise(1000)) },
		"no fields": func(string) string { return "{}" },
		"a damaged key": func(good string) string {
			return strings.Replace(good, `PRIVATE KEY-----\n`, `PRIVATE KEY-----\nAAAA`, 1)
		},
		"a damaged certificate": func(good string) string {
			return strings.Replace(good, `CERTIFICATE-----\n`, `CERTIFICATE-----\nAAAA`, 1)
		},
	}, func(t *testing.T, damage func(string) string) {
		s := start(t)
		file := filepath.Join(s.StateDir, "identity.json")
		writeFile(t, file, damage(readFile(t, file)))
		must(t, s.Restart(patient(t)))
		contains(t, s.warning(), file)
		equal(t, "user", connect(t, s.Config()).whoami(), "admin")
	})
}

func TestAMistakeEndsTheStartWithItsCause(t *testing.T) {
	t.Parallel()
	dir, running := t.TempDir(), start(t)
	text := func(name, content string) string { return writeFile(t, filepath.Join(dir, name), content) }
	changed := func(change func(*rest.Config)) string {
		config := cluster.Admin()
		change(config)
		return try(rig.KubeconfigFile(config))(t)
	}
	free, busyAdmin := try(rig.FreeAddr())(t), strings.TrimPrefix(running.AdminURL, "http://")
	_, freePort, _ := net.SplitHostPort(free)

	// Each row has the arguments, and a text that the error message must contain.
	for args, cause := range map[string]string{
		"--stratgy safe":                      "--stratgy",
		"--strategy reckless":                 "reckless",
		"--rule widgets":                      "widgets",
		"--rule widgets=reckless":             "reckless",
		"--rule =merge":                       "=merge",
		"--log-format xml":                    "xml",
		"--listen nowhere":                    "nowhere",
		"--listen 0.0.0.0:0":                  "loopback",
		"--listen " + running.Addr:            running.Addr,
		"--admin-listen " + busyAdmin:         busyAdmin,
		"--context absent":                    "absent",
		"--state-dir " + running.StateDir:     running.StateDir,
		"--state-dir " + text("a-file", ""):   "a-file",
		"--publish-dir " + text("b-file", ""): "b-file",
		"--extra-kubeconfig " + dir:           "ADDR=FILE",

		"--kubeconfig /absent":                             "/absent",
		"--kubeconfig " + text("empty", ""):                "empty",
		"--kubeconfig " + text("malformed", "clusters: ["): "malformed",
		"--kubeconfig " + text("dangling", "{current-context: a, contexts: [{name: a, context: {cluster: lost, user: u}}]}"): "lost",

		"--kubeconfig " + changed(func(c *rest.Config) { c.CAData = []byte("not PEM") }):                     "certificate",
		"--kubeconfig " + changed(func(c *rest.Config) { c.CAData, c.CAFile = nil, "/absent.crt" }):          "/absent.crt",
		"--kubeconfig " + changed(func(c *rest.Config) { c.BearerToken, c.BearerTokenFile = "", "/absent" }): "/absent",
		"--kubeconfig " + changed(func(c *rest.Config) { c.CertData = cluster.CA.Cert }):                     "key",
		"--kubeconfig " + changed(func(c *rest.Config) { c.Host = "https://no server" }):                     "no server",

		"--listen " + free + " --kubeconfig " + changed(func(c *rest.Config) { c.Host = "https://" + free }):               "own listener",
		"--listen " + free + " --kubeconfig " + changed(func(c *rest.Config) { c.Host = "https://localhost:" + freePort }): "own listener",
	} {
		cmd := restatus(t, append([]string{"proxy"}, strings.Fields(args)...)...)
		cmd.Env = append(cmd.Env, "KUBECONFIG="+cluster.Kubeconfig, "RESTATUS_STATE_DIR="+t.TempDir(),
			"RESTATUS_LISTEN=127.0.0.1:0", "RESTATUS_ADMIN_LISTEN=127.0.0.1:0")
		process := launch(t, cmd)
		code, err := process.Wait(patient(t))
		if err != nil || code < 1 || code > 2 || !strings.Contains(process.Output(), cause) {
			t.Errorf("%s: want a failure that names %q, got code %d and: %s", args, cause, code, process.Output())
		}
	}
}

func TestWithNoUpstreamAtAllItSaysHowToNameOne(t *testing.T) {
	t.Parallel()
	code, output := finish(t, restatus(t, "proxy", "--state-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"))
	equal(t, "exit code", code, 1)
	contains(t, output, "--kubeconfig")
}

func TestYAMLOnWhichTheParserPanicsGetsAPlainError(t *testing.T) {
	t.Parallel()
	cmd := restatus(t, "uninject")
	cmd.Stdin = strings.NewReader("a: 1\n\nb: [!!str, c]\nd: 2\n")
	code, output := finish(t, cmd)
	equal(t, "the exit code", code, 1)
	contains(t, output, "line 3: this is not valid YAML")
	lacks(t, output, "panicked")
}
