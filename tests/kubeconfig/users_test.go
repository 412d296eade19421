package kubeconfig

import (
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTokensAndImpersonation(t *testing.T) {
	// The provider reads only the expiry, and leaves the rest to the server.
	oidc := "auth-provider: {name: oidc, config: {idp-issuer-url: $SERVER, client-id: a, id-token: $BOB}}"
	compare(t, map[string]example{
		"empty strings everywhere": works(alice, file(edited(
			"server:", "certificate-authority: ''\n    proxy-url: ''\n    tls-server-name: ''\n    server:",
			"token: $ALICE", "{token: $ALICE, tokenFile: '', client-certificate: '', client-key-data: '', username: '', password: '', as: '', as-uid: ''}"))),
		"nulls everywhere": works(alice, file(edited(
			"server:", "insecure-skip-tls-verify:\n    extensions: ~\n    server:", "preferences: {}", "preferences:",
			"token: $ALICE", "{token: $ALICE, exec: null, auth-provider: null, as-groups: null, as-user-extra: null}"))),
		"a token that is wrong":              fails("Unauthorized", user("token: wrong")),
		"a token and a newline":              tolerated(alice, user(`token: "$ALICE\n"`)),
		"a token in a block at the very end": works(alice, file(strings.TrimSpace(edited("$ALICE", "|\n      $ALICE")))),
		"a token that is a list":             fails("`token`", user("token: [$ALICE]")),
		"a token file from Windows":          works(bob, user("tokenFile: token", "token", "$BOB\r\n")),
		"a token file before a token":        works(bob, user("token: $ALICE, tokenFile: token", "token", "$BOB")),
		"a missing token file and a token":   works(alice, user("token: $ALICE, tokenFile: absent")),
		"a missing token file":               fails("absent", user("tokenFile: absent")),
		"a token and a password":             tolerated(alice, user("token: $ALICE, username: a, password: b")),
		"an id-token":                        works(bob, user(oidc)).inEveryCommand(),
		"a token before an id-token":         works(alice, user("token: $ALICE, "+oidc)),
		"a provider with a null config":      fails("oidc", user("auth-provider: {name: oidc, config: null}")),

		"as a user":             works("jane", user("token: $ADMIN, as: jane")).inEveryCommand(),
		"as a user with all":    works("jané", user("token: $ADMIN, as: jané, as-uid: '7', as-groups: [a, b c], as-user-extra: {example.com/Key%: [a, b], none: null}")),
		"as groups but no user": fails("`as`", user("token: $ADMIN, as-groups: [a]")),
	})
}

func TestClientCertificates(t *testing.T) {
	carol := func(options ...option) *pair { return issue(clientCA(), append(options, named("carol"))...) }
	inline := func(cert, key string) setup {
		return user("client-certificate-data: " + encode(cert) + ", client-key-data: " + encode(key))
	}
	of := func(p *pair) setup { return inline(p.pem(), p.keyPEM()) }
	files := func(more, cert, key string) setup {
		return user(more+"client-certificate: crt, client-key: key", "crt", cert, "key", key)
	}
	p521, rsa2048 := ecKey(elliptic.P521()), must(rsa.GenerateKey(rand.Reader, 2048))
	_, edKey, _ := ed25519.GenerateKey(rand.Reader)
	usual, old, withRSA, withP521 := carol(), carol().version1(clientCA()), carol(keyed(rsa2048)), carol(keyed(p521))
	sec1, pkcs1 := block("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(p521))), x509.MarshalPKCS1PrivateKey(rsa2048)
	middle := issue(clientCA(), authority)
	below := issue(middle, named("carol"))
	compare(t, map[string]example{
		"P-256":                      works("carol", of(usual)),
		"P-384":                      works("carol", of(carol(keyed(ecKey(elliptic.P384()))))),
		"P-521":                      works("carol", of(withP521)).inEveryCommand(),
		"P-521 from openssl ecparam": works("carol", inline(withP521.pem(), block("EC PARAMETERS", []byte{6, 5, 43, 129, 4, 0, 35})+sec1)),
		"Ed25519":                    works("carol", of(carol(keyed(edKey)))),
		"RSA":                        works("carol", inline(withRSA.pem(), block("RSA PRIVATE KEY", pkcs1))),
		"RSA of 1024 bits":           unsupported("carol", "2048", of(carol(keyed(must(rsa.GenerateKey(rand.Reader, 1024)))))),
		"a key with the wrong label": works("carol", inline(withRSA.pem(), block("PRIVATE KEY", pkcs1))),
		"version 1":                  works("carol", of(old)).inEveryCommand(),
		"version 1 and another key":  fails("not the certificate's", inline(old.pem(), usual.keyPEM())),
		"a chain":                    works("carol", inline(below.pem()+middle.pem(), below.keyPEM())),
		"one file for both":          works("carol", user("client-certificate: both, client-key: both", "both", usual.keyPEM()+usual.pem())),
		"text around the blocks":     works("carol", files("", crlf("Bag Attributes\n  caf\xe9\n"+usual.pem()+"end"), crlf("Key:\n"+usual.keyPEM()))),
		"no last newlines":           works("carol", inline(strings.TrimSpace(usual.pem()), strings.TrimSpace(usual.keyPEM()))),
		"a request in the file":      works("carol", files("", block("CERTIFICATE REQUEST", []byte("a"))+usual.pem(), usual.keyPEM())),
		"swapped":                    fails("no PEM certificate", inline(usual.keyPEM(), usual.pem())),
		"no key":                     fails("client-key", user("client-certificate-data: "+encode(usual.pem()))),
		"a key with a password":      fails("password", inline(usual.pem(), block("ENCRYPTED PRIVATE KEY", []byte("a")))),
		"a stray key beside a token": works(alice, user("token: $ALICE, client-key: absent")),
		"before a token":             works("carol", files("token: $ALICE, ", usual.pem(), usual.keyPEM())),
		"before a plugin":            works("carol", files(execFields("command: 'false'")+", ", usual.pem(), usual.keyPEM())),
		"from a plugin, version 1": works("carol", plugin("", "cat $DIR/out").and(func(s *scene) {
			s.write("out", credential(string(must(json.Marshal(map[string]string{"clientCertificateData": old.pem(), "clientKeyData": old.keyPEM()})))))
		})),
	})
}

const execVersion = "client.authentication.k8s.io/v1beta1"

func execFields(fields string) string {
	return "exec: {apiVersion: " + execVersion + ", " + fields + "}"
}

func credential(status string) string {
	return fmt.Sprintf(`{"apiVersion": %q, "kind": "ExecCredential", "status": %s}`, execVersion, status)
}

// script is a plugin in which `issue TOKEN` prints a credential.
func script(body string) string {
	return "#!/bin/sh\nissue() { printf '" + credential(`{"token": "%s", "expirationTimestamp": null}`) + "' \"$1\"; }\n" + body + "\n"
}

func plugin(fields, body string) setup {
	return user(execFields("command: bin/login, "+fields), "bin/login", script(body))
}

func TestExecPlugins(t *testing.T) {
	compare(t, map[string]example{
		"beside the kubeconfig":      works(bob, plugin("", "issue $BOB")).inEveryCommand(),
		"in PATH":                    works(bob, user(execFields("command: sh, args: [$DIR/login]"), "login", script("issue $BOB"), "sh", "")),
		"null lists":                 works(bob, plugin("args: null, env: null, provideClusterInfo: null, interactiveMode: ''", "issue $BOB")),
		"empty arguments":            works(bob, plugin("args: ['', null, $BOB]", `issue "$3"`)),
		"a variable without a value": works(bob, plugin("env: [{name: A}, {name: B, value: null}]", `[ "${A-x}${B-x}" = "" ] && issue $BOB`).and(env("A=inherited"))),
		"a variable twice":           works(bob, plugin("env: [{name: T, value: $ALICE}, {name: T, value: $BOB}]", `issue "$T"`)),
		"unquoted numbers":           tolerated(bob, plugin("args: [0123, 1.10], env: [{name: A, value: yes}]", `[ "$* $A" = "0123 1.10 yes" ] && issue $BOB`)),
		"a token before it":          works(alice, user("token: $ALICE, "+execFields("command: 'false'"))),
		"YAML as output":             works(bob, plugin("", "printf 'apiVersion: "+execVersion+"\\nkind: ExecCredential\\nstatus: {token: $BOB}\\n'")),
		"another version as output":  tolerated(bob, plugin("", "issue $BOB | sed s/v1beta1/v1/")),
		"v1 without interactiveMode": tolerated(bob, user("exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login}", "login", script("issue $BOB | sed s/v1beta1/v1/"))),
		"an unknown mode":            fails("interactiveMode", plugin("interactiveMode: never", "issue $BOB")),
		"a bare token as output":     fails("no valid ExecCredential", plugin("", "echo $BOB")),
		"a failure":                  fails("exit status: 3", plugin("", "issue $BOB; exit 3")),
		"not installed":              fails("ask for it", user(execFields("command: ./absent, installHint: ask for it"))).inEveryCommand(),
	})
}

func TestAPluginIsToldWhatKubectlTellsIt(t *testing.T) {
	t.Parallel()
	extension := "extensions: [{name: client.authentication.k8s.io/exec, extension: {a: [1, true, '2', null], b: text}}]\n    "
	for name, c := range map[string]struct{ cluster, exec string }{
		"nothing":      {extension, ""},
		"the cluster":  {"", "provideClusterInfo: true"},
		"an extension": {extension + "tls-server-name: localhost\n    ", "provideClusterInfo: true"},
	} {
		s := newScene(t, file(edited("-data: $CA", ": ca.crt", "server:", c.cluster+"server:", "token: $ALICE", execFields("command: ./login, "+c.exec)),
			"ca.crt", string(cluster.CA.Cert), "login", script(`echo "$KUBERNETES_EXEC_INFO" > $DIR/info; issue $BOB`)))
		told := func(outcome) (info any) {
			path := filepath.Join(s.dir, "info")
			check(json.Unmarshal(must(os.ReadFile(path)), &info))
			check(os.Remove(path))
			return info
		}
		if diff := cmp.Diff(told(s.whoami(kubectl)), told(s.proxy())); diff != "" {
			t.Errorf("%s (-kubectl +restatus):\n%s", name, diff)
		}
	}
}
