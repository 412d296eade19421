package kubeconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// blank is what `kubectl config unset current-context` leaves of an empty file.
const blank = `apiVersion: v1
clusters: null
contexts: null
current-context: ""
kind: Config
preferences: {}
users: null
`

func TestHowFilesAreFoundAndMerged(t *testing.T) {
	asBob := edited("$ALICE", "$BOB")
	withBob := edited("contexts:\n", "contexts:\n- {name: b, context: {cluster: c, user: b}}\n") + "- {name: b, user: {token: $BOB}}\n"
	inHome := setup(func(s *scene) { s.write(".kube/config", asBob) })
	compare(t, map[string]example{
		"a blank file first":               works(alice, list(blank, plain)).inEveryCommand(),
		"an empty file first":              works(alice, list("", plain)),
		"only comments first":              works(alice, list("# nothing\n\n", plain)),
		"only a separator first":           works(alice, list("---\n", plain)),
		"only a BOM first":                 works(alice, list(bom, plain)),
		"null first":                       works(alice, list("null\n", plain)),
		"a missing file first":             works(alice, file(plain).and(env("KUBECONFIG=$DIR/absent:$DIR/config"))).inEveryCommand(),
		"/dev/null first":                  works(alice, file(plain).and(env("KUBECONFIG=/dev/null:$DIR/config"))),
		"empty and repeated names":         works(alice, file(plain).and(env("KUBECONFIG=:$DIR/config::$DIR/config:"))),
		"a broken file last":               fails("1/config", list(plain, "users: [")).inEveryCommand(),
		"a folder in the list":             fails("directory", file(plain).and(env("KUBECONFIG=$DIR:$DIR/config"))),
		"all files missing":                fails("absent", inHome.and(env("KUBECONFIG=$DIR/absent"))),
		"the first user of a name":         works(bob, list(asBob, plain)),
		"the first current context":        works(bob, list("current-context: b", withBob)),
		"users are not blended":            works(bob, list("users: [{name: u, user: {token: $BOB}}]", edited("token: $ALICE", "{token: $ADMIN, as: jane}"))),
		"one part in each file":            works(bob, list("users: [{name: u, user: {token: $BOB}}]", plain[:strings.Index(plain, "users:")])),
		"files with and without a version": works(alice, list(`{apiVersion: "", kind: ""}`, plain)),

		"the home folder":                works(bob, inHome).inEveryCommand(),
		"an empty KUBECONFIG":            works(bob, inHome.and(env("KUBECONFIG="))),
		"the flag before the variable":   works(bob, file(plain, "other", asBob).and(flags("--kubeconfig", "$DIR/other"))).inEveryCommand(),
		"a flag that names no file":      fails("absent", file(plain).and(flags("--kubeconfig", "$DIR/absent"))),
		"a context by flag":              works(bob, file(withBob).and(flags("--context", "b"))).inEveryCommand(),
		"an empty context flag":          works(alice, file(withBob).and(flags("--context="))),
		"a context that does not exist":  fails(`no context "y"`, file(plain).and(flags("--context", "y"))),
		"a flag beside a stale current":  works(alice, edit("context: x", "context: gone").and(flags("--context", "x"))),
		"no current context":             fails("--context", edit("current-context: x", `current-context: ""`)),
		"a cluster that is not defined":  fails(`"d"`, edit("cluster: c", "cluster: d")),
		"a cluster without a server":     unsupported(alice, "no server", edit("    server: $SERVER\n", "")), // kubectl has a default
		"a user who is not defined":      fails(`"v"`, edit("user: u", "user: v")),
		"a cluster and user of no names": works(alice, edit("  name: c\n", "", "    cluster: c\n    user: u\n", "", "- name: u\n ", "-")),

		"relative paths": works(bob, file(edited("-data: $CA", ": ./tls/ca.crt", "token: $ALICE", "tokenFile: a token"),
			"tls/ca.crt", string(cluster.CA.Cert), "a token", "$BOB\n")),
		"paths relative to their own file": works(bob, list(blank, edited("token: $ALICE", "tokenFile: token")).and(func(s *scene) {
			s.write("0/token", "$ALICE")
			s.write("1/token", "$BOB")
		})),
		"a relative KUBECONFIG": works(bob, user("tokenFile: token", "token", "$BOB").and(func(s *scene) {
			s.setenv("KUBECONFIG=" + must(filepath.Rel(must(os.Getwd()), s.dir)) + "/config")
		})),
		"a path that climbs out of a linked folder": works(bob, func(s *scene) {
			s.write("deep/real/config", edited("token: $ALICE", "tokenFile: ../token"))
			s.write("deep/token", "$ALICE")
			s.write("token", "$BOB")
			check(os.Symlink("deep/real", filepath.Join(s.dir, "link")))
			s.setenv("KUBECONFIG=$DIR/link/config")
		}),
	})
}

func TestEntriesThatAreNotInUseDoNotMatter(t *testing.T) {
	examples := map[string]example{}
	for name, entry := range unusedEntries {
		examples[name] = works(alice, file(entry.addedTo(plain)))
	}
	examples["all at once"] = works(alice, file(withAllUnusedEntries())).inEveryCommand()
	compare(t, examples)
}

// entry is one item of YAML, and the list of a kubeconfig that it belongs in: users, contexts or clusters.
type entry struct{ list, text string }

func (e entry) addedTo(text string) string {
	return strings.Replace(text, "\n"+e.list+":\n", "\n"+e.list+":\n- "+e.text+"\n", 1)
}

var unusedEntries = map[string]entry{
	"a provider with a null config":  {"users", "{name: u1, user: {auth-provider: {name: oidc, config: null}}}"},
	"a provider with a null value":   {"users", "{name: u2, user: {auth-provider: {config: {a: null}}}}"},
	"a variable without a value":     {"users", "{name: u3, user: {exec: {command: a, env: [{name: A}, {name: B, value: null}]}}}"},
	"null lists":                     {"users", "{name: u4, user: {as-groups: null, extensions: null, exec: {args: null, env: null}}}"},
	"an unknown interactive mode":    {"users", "{name: u5, user: {exec: {interactiveMode: Sometimes, args: [null]}}}"},
	"a user that is null":            {"users", "{name: u6, user: null}"},
	"a user's missing files":         {"users", "{name: u7, user: {tokenFile: absent, client-certificate: absent}}"},
	"a user without a name":          {"users", "{user: {token: a}}"},
	"a context without a cluster":    {"contexts", "{name: x1, context: {user: u1}}"},
	"a context that is only a name":  {"contexts", "{name: x2}"},
	"a context that leads nowhere":   {"contexts", "{name: x3, context: {cluster: gone, user: gone, namespace: null}}"},
	"a null context":                 {"contexts", "null"},
	"a cluster without a server":     {"clusters", "{name: c1, cluster: {certificate-authority: absent}}"},
	"a cluster with bad addresses":   {"clusters", "{name: c2, cluster: {server: '::', proxy-url: '::'}}"},
	"an extension without its value": {"clusters", "{name: c3, cluster: {extensions: [{name: a}, {name: b, extension: [1, .5]}]}}"},
}

func withAllUnusedEntries() string {
	text := plain
	for _, entry := range unusedEntries {
		text = entry.addedTo(text)
	}
	return text
}
