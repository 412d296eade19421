package proxy

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"restatus.dev/tests/rig"
)

// local is `restatus run` around a shell. The test acts as the controller, with the shell's KUBECONFIG.
type local struct {
	*rig.Process
	client
	kubeconfig string
	input      io.Writer
}

// runShell runs a script, which calls `ready` once its traps are set.
func runShell(t *testing.T, upstream *clientcmdapi.Config, script string) local {
	t.Helper()
	file := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, rig.WriteKubeconfig(file, upstream))
	cmd := restatus(t, "run", "--", "sh", "-c", `ready() { echo "ready with $KUBECONFIG."; }; `+script)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+file, "TMPDIR="+t.TempDir())
	l := local{input: try(cmd.StdinPipe())(t), Process: launch(t, cmd)}
	l.kubeconfig = says(t, l.Process, `ready with (.*)\.\n`)[1]
	l.client = connect(t, try(rig.LoadKubeconfig(l.kubeconfig))(t))
	return l
}

// says waits for output that matches a pattern, and returns the submatches.
func says(t *testing.T, process *rig.Process, pattern string) (match []string) {
	t.Helper()
	must(t, process.Until(patient(t), func(context.Context) error {
		if match = regexp.MustCompile(pattern).FindStringSubmatch(process.Output()); match == nil {
			return fmt.Errorf("no output matches %s", pattern)
		}
		return nil
	}))
	return match
}

func (l local) exitAfter(line string) int {
	l.t.Helper()
	try(fmt.Fprintln(l.input, line))(l.t)
	return try(l.Wait(patient(l.t)))(l.t)
}

func TestRunPutsACommandBehindTheProxyAndReportsAtTheEnd(t *testing.T) {
	t.Parallel()
	upstream, o := rig.Kubeconfig(cluster.Admin()), create(t, widgets)
	upstream.Contexts["test"].Namespace = "team"
	const script = `ready; read -r code; exit "$code"`
	l, beside := runShell(t, upstream, script), runShell(t, upstream, script)
	equal(t, "namespace", currentContext(t, l.kubeconfig).Namespace, "team")
	equal(t, "the folder's mode", try(os.Stat(filepath.Dir(l.kubeconfig)))(t).Mode().Perm(), 0o700)
	l.put(o.status, o.staleWrite()).rescued()

	equal(t, "exit code", l.exitAfter("42"), 42)
	contains(t, l.Output(), "widgets.proxy.test", "1 rescued, 0 returned", "rival")
	_, err := os.Stat(filepath.Dir(l.kubeconfig))
	equal(t, "the folder is gone", os.IsNotExist(err), true)

	equal(t, "the user of a second run", beside.whoami(), "admin")
	equal(t, "its exit code", beside.exitAfter("0"), 0)
	contains(t, beside.Output(), "No conflicts")
}

func TestRunSaysSoIfItsCommandWentPastIt(t *testing.T) {
	t.Parallel()
	kubectl := try(rig.Tool(t.Context(), "kubectl"))(t)
	_, output := finish(t, restatus(t, "run", "--kubeconfig", cluster.Kubeconfig, "--", kubectl, "--kubeconfig", cluster.Kubeconfig, "get", "--raw", "/livez"))
	contains(t, output, "No request has come through restatus", "KUBECONFIG")
	lacks(t, output, "No conflicts")
}

func TestRunWaitsForTheExplanationOfItsCommandsLastConflict(t *testing.T) {
	t.Parallel()
	o := create(t, widgets)
	write := writeFile(t, filepath.Join(t.TempDir(), "status"), o.staleWrite().json())
	_, output := finish(t, restatus(t, "run", "--kubeconfig", cluster.Kubeconfig, "--strategy", "observe", "--",
		try(rig.Tool(t.Context(), "kubectl"))(t), "replace", "--raw", o.status, "-f", write))
	contains(t, output, "1 returned to the controller", "rival changed")
}

func TestRunPassesSignalsOnAndOutlivesItsCommand(t *testing.T) {
	each(t, map[string]syscall.Signal{"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "HUP": syscall.SIGHUP}, func(t *testing.T, signal syscall.Signal) {
		l := runShell(t, rig.Kubeconfig(cluster.Admin()),
			fmt.Sprintf(`sleep 600 & trap 'kill $!; echo caught; read -r _; exit 7' %d; ready; wait`, signal))
		o := create(t, widgets)
		events := l.watch(o.collection, o.following())
		must(t, l.Signal(signal))
		says(t, l.Process, "caught")

		// A controller still writes while it shuts down, for example to release its Lease.
		l.overHTTP1().put(o.status, o.staleWrite()).rescued()
		events.reaches(o.read())
		equal(t, "exit code", l.exitAfter(""), 7)
	})
}

func TestRunEndsAsAShellWould(t *testing.T) {
	type ending struct {
		command []string
		code    int
		output  string
	}
	each(t, map[string]ending{
		"killed":             {[]string{"sh", "-c", "kill -KILL $$"}, 137, ""},
		"not found":          {[]string{"no-such-command"}, 127, "no-such-command"},
		"not executable":     {[]string{cluster.Kubeconfig}, 126, cluster.Kubeconfig},
		"with odd arguments": {[]string{"printf", "<%s>", "--strategy", "a b", "", "$HOME"}, 0, "<--strategy><a b><><$HOME>"},
		"no command":         {nil, 2, "COMMAND"},
	}, func(t *testing.T, e ending) {
		tmp, cmd := t.TempDir(), restatus(t, append([]string{"run", "--kubeconfig", cluster.Kubeconfig, "--"}, e.command...)...)
		cmd.Env = append(cmd.Env, "TMPDIR="+tmp)
		code, output := finish(t, cmd)
		equal(t, "exit code", code, e.code)
		contains(t, output, e.output)
		equal(t, "files left", len(try(os.ReadDir(tmp))(t)), 0)
	})
}

func TestRunLeavesStandardOutputToItsCommand(t *testing.T) {
	t.Parallel()
	var stdout strings.Builder
	cmd := restatus(t, "run", "--kubeconfig", cluster.Kubeconfig, "--", try(rig.Tool(t.Context(), "kubectl"))(t), "get", "--raw", "/livez")
	cmd.Stdout = &stdout
	try(rig.Run(patient(t), cmd))(t)
	equal(t, "standard output", stdout.String(), "ok")
}

func TestRunRefreshesAnExecPluginsToken(t *testing.T) {
	t.Parallel()
	first, second := newAccount(t), newAccount(t)
	p := newPlugin(t).issueBriefly(first.BearerToken)
	l := runShell(t, rig.Kubeconfig(p.config()), "ready; read -r _")
	equal(t, "user", l.whoami(), first.user)
	p.issueBriefly(second.BearerToken)
	eventually(t, "user", second.user, l.whoami)
}

func TestHelpHasExamplesAndNamesEachVariable(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"", "proxy", "run", "inject", "webhook", "check", "status", "report", "completions"} {
		help := try(rig.Run(patient(t), restatus(t, append(strings.Fields(command), "--help")...)))(t)
		contains(t, help, "Examples:", "  restatus "+command)
		for _, flag := range regexp.MustCompile(`(?m)^ {2,6}(?:-\w, )?--([a-z-]+)`).FindAllStringSubmatch(help, -1) {
			if flag[1] != "help" && flag[1] != "version" {
				contains(t, help, "RESTATUS_"+strings.ToUpper(strings.ReplaceAll(flag[1], "-", "_")))
			}
		}
	}
	equal(t, "--version", try(rig.Run(patient(t), restatus(t, "--version")))(t), "restatus "+rig.Version()+"\n")
}
