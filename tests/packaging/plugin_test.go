package packaging

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"restatus.dev/tests/rig"
)

// shell runs a script with kubectl and restatus on its PATH, and restatus also under a kubectl plugin's names.
func shell(t *testing.T, script string) string {
	t.Helper()
	bin := t.TempDir()
	for _, name := range []string{"restatus", "kubectl-restatus", "kubectl_complete-restatus"} {
		must(0, os.Symlink(must(rig.Binary()), filepath.Join(bin, name)))
	}
	must(0, os.Symlink(must(rig.Tool(t.Context(), "kubectl")), filepath.Join(bin, "kubectl")))
	return run(t, "", "bash", "-c", `PATH=$0:$PATH; config=$1; `+script, bin, cluster().Kubeconfig).ok(t)
}

func TestItWorksAsAKubectlPlugin(t *testing.T) {
	ns := namespace(t)
	wantText(t, shell(t, `KUBECONFIG=$config kubectl restatus status -n `+ns), "No pod in namespace "+ns)
	for typed, want := range map[string]string{"st": "status\n:4\n", "status -n kube-s": "kube-system\n:4\n", "report ''": ":4\n"} {
		got := shell(t, `KUBECONFIG=$config kubectl __complete restatus `+typed)
		if !strings.HasSuffix(got, want) || strings.Contains(got, "Cargo.toml") {
			t.Errorf("%q completes to %q, want %q", typed, got, want)
		}
	}
}

func TestBashCompletesNamespacesAndValues(t *testing.T) {
	for typed, want := range map[string]string{
		"proxy --strategy o":                                     "observe overwrite",
		"status --kubeconfig $config -n kube-s":                  "kube-system",
		"check --kubeconfig = $config --namespace kube-s":        "kube-system",
		"report --kubeconfig $config --context absent -n kube-s": "",
		"status --kubeconfig $config -n Cargo":                   "",
		"status --kubeconfig Cargo.t":                            "Cargo.toml",
	} {
		got := shell(t, `source <(restatus completions bash); COMP_WORDS=(restatus `+typed+`); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
			[[ $(complete -p restatus) =~ -F\ ([^ ]+) ]]; "${BASH_REMATCH[1]}" restatus "${COMP_WORDS[COMP_CWORD]}"; echo "${COMPREPLY[@]}"`)
		if got != want+"\n" {
			t.Errorf("%q completes to %q, want %q", typed, got, want)
		}
	}
	for _, other := range []string{"zsh", "fish", "elvish", "powershell"} {
		wantText(t, restatus(t, "", "completions", other).ok(t), "RESTATUS_COMPLETE")
	}
}
