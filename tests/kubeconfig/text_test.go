package kubeconfig

import (
	"bytes"
	endian "encoding/binary"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"sigs.k8s.io/yaml"
)

const bom = "\ufeff"

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

// saved writes the plain kubeconfig with a change that is made after its variables have been expanded.
func saved(change func(string) string) setup {
	return func(s *scene) { file(change(s.expand(plain)))(s) }
}

func inUTF16(order endian.ByteOrder, mark string) setup {
	return saved(func(text string) string {
		return string(must(endian.Append(nil, order, utf16.Encode([]rune(mark+crlf(text))))))
	})
}

func asJSON(indent string) string {
	var indented bytes.Buffer
	check(json.Indent(&indented, must(yaml.YAMLToJSON([]byte(plain))), "", indent))
	return indented.String()
}

// wrappedCA is the CA's base64 in indented lines, as `base64` without `-w0` leaves it.
func wrappedCA() string {
	return regexp.MustCompile(`.{1,76}`).ReplaceAllString(encode(cluster.CA.Cert), "\n      $0")
}

func TestTheWaysInWhichAFileIsSaved(t *testing.T) {
	asBob := edited("$ALICE", "$BOB")
	compare(t, map[string]example{
		"as kubectl writes it":      works(alice, file(plain)).inEveryCommand(),
		"BOM":                       works(alice, file(bom+plain)),
		"BOM and a separator":       works(alice, file(bom+"---\n"+plain)),
		"CRLF":                      works(alice, file(crlf(plain))),
		"CR":                        works(alice, file(strings.ReplaceAll(plain, "\n", "\r"))),
		"no last newline":           works(alice, file(strings.TrimSpace(plain))),
		"trailing blanks":           works(alice, file(strings.ReplaceAll(plain, "\n", " \t\n"))),
		"indented":                  works(alice, file("  "+strings.ReplaceAll(plain, "\n", "\n  "))),
		"comments":                  works(alice, file(strings.Repeat("# é\n", 200)+strings.ReplaceAll(plain, "\n", " # it's\n"))),
		"many comments in an entry": works(alice, edit("- name: u", "-\n"+strings.Repeat("  # old\n", 200)+"  name: u")),
		"UTF-16 LE":                 works(alice, inUTF16(endian.LittleEndian, bom)).inEveryCommand(),
		"UTF-16 BE":                 works(alice, inUTF16(endian.BigEndian, bom)),
		"UTF-16 without a mark":     fails("not valid YAML", inUTF16(endian.LittleEndian, "")),
		"Latin-1":                   fails("UTF-8", file("# caf\xe9\n"+plain)),
		"cut short":                 fails("line", file(asJSON(" ")[:len(asJSON(" "))-9])),
		"base64 of the whole file":  fails("not a kubeconfig", saved(encode[string])),

		"JSON":                      works(alice, file(string(must(yaml.YAMLToJSON([]byte(plain)))))),
		"JSON with tabs":            works(alice, file(asJSON("\t"))),
		"JSON from Windows":         works(alice, file(bom+crlf(asJSON("    ")))),
		"JSON with a last comma":    works(alice, file(strings.Replace(asJSON(" "), `"$ALICE"`, `"$ALICE",`, 1))),
		"JSON with unicode escapes": works(alice, file(strings.Replace(asJSON(" "), `"x"`, `"\u0078"`, 1))),
		"tabs after colons":         works(alice, file(strings.ReplaceAll(plain, ": ", ":\t"))),
		"tabs as indentation":       fails("line", edit("    token", "\ttoken")),
		"a comment after a quote":   works(alice, edit("$ALICE", `"$ALICE"# c`)),
		"a tab before a comment":    tolerated(alice, file(plain+"\t# c\n\t\n")),
		"JSON with a surrogate":     tolerated(alice, file(strings.Replace(asJSON(" "), "{", `{"note": "\ud83d\ude00",`, 1))),
		"a list closed at the left": works(alice, edit("preferences: {}", "extensions: [\n{name: a},\n]")),

		"an alias":                 works(alice, edit("name: x", "name: &n x", "current-context: x", "current-context: *n")),
		"an alias for a user":      works(bob, file("b: &b {token: $BOB}\n"+edited("user:\n    token: $ALICE", "user: *b"))),
		"a key after a merge":      works(alice, file("b: &b {token: $BOB}\n"+edited("token:", "<<: *b\n    token:"))),
		"a key before a merge":     works(bob, file("b: &b {token: $BOB}\n"+plain+"    <<: *b\n")),
		"a merge of a list":        works(bob, user("<<: [{token: $BOB}, {token: $ALICE}]")),
		"an alias that is unknown": fails("line", edit("$ALICE", "*$ALICE")),
		"tags":                     works(alice, edit("$ALICE", "!!str $ALICE", "name: x", "name: !mine x")),
		"bytes from Python":        works(alice, edit("$CA", "!!binary "+encode(encode(cluster.CA.Cert)))),

		"a directive and an end mark":    works(alice, file("%YAML 1.1\n---\n"+plain+"...\n")),
		"an empty last document":         works(alice, file(plain+"---\n")),
		"a second document":              works(alice, file(plain+"---\n"+asBob)),
		"a second of another kind":       works(alice, file(plain+"---\n{apiVersion: v1, kind: Secret, users: 1}\n")),
		"a second that is broken":        works(alice, file(plain+"---\na: [\n")),
		"the context in the second":      tolerated(alice, file("kind: Config\n---\n"+plain)),
		"two files joined with cat":      works(bob, file(plain+asBob)),
		"a key twice":                    works(bob, file(plain+"    token: $BOB\n")),
		"a name twice":                   tolerated(alice, file(plain+"- {name: u, user: {token: $BOB}}\n")),
		"unknown keys":                   works(alice, file(plain+"    colour: [1]\nnotes: {1: 2, true: 3}\n")),
		"a key in the wrong case":        works(alice, file(plain+"    Token: $BOB\n    tokenfile: absent\n")),
		"only the wrong case":            fails("names no cluster", edit("cluster: c", "Cluster: c")),
		"the wrong case at the top":      fails("current-context", edit("current-context", "Current-Context")),
		"no kind or version":             works(alice, edit("apiVersion: v1\n", "", "kind: Config\n", "")),
		"another kind":                   tolerated(alice, edit("kind: Config", "kind: config")),
		"a quoted number as a name":      works(alice, edit("name: x", `name: "0123"`, "context: x", "context: '0123'")),
		"an unquoted number as a name":   tolerated(alice, edit("name: x", "name: 0123", "context: x", "context: '0123'")),
		"a date as a name":               works(alice, edit("name: x", "name: 2024-01-02", "context: x", "context: '2024-01-02'")),
		"an ARN as a name":               works(alice, edit("name: x", "name: arn:aws:eks:1:cluster/a@b", "context: x", "context: arn:aws:eks:1:cluster/a@b")),
		"a boolean of YAML 1.1":          works(alice, server("server: $SERVER, insecure-skip-tls-verify: yes")),
		"false within quotes":            tolerated(alice, edit("server:", "insecure-skip-tls-verify: 'false'\n    server:")),
		"a list that is written as maps": fails("`users` must be a list", edit("- name: u\n", "  name: u\n")),

		"base64 in a block":         works(alice, edit(" $CA", " |"+wrappedCA())),
		"base64 in a block, CRLF":   works(alice, file(crlf(edited(" $CA", " |"+wrappedCA())))),
		"base64 folded with spaces": tolerated(alice, edit(" $CA", wrappedCA())),
		"PEM in place of base64":    fails("not base64", edit("$CA", string(must(json.Marshal(string(cluster.CA.Cert)))))),
		"redacted by config view":   fails("certificate-authority-data", edit("$CA", "DATA+OMITTED")),
	})
}
