//go:build release

package release

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"restatus.dev/tests/rig"
)

const user, password = "releaser", "not-a-secret"

// startRegistry serves TLS and demands a login, as a real one does, so the scripts need no flag for a test.
// It returns its address and the file of its CA.
func startRegistry(t *testing.T) (address, caFile string) {
	program, err := exec.LookPath("docker-registry")
	if err != nil {
		t.Fatal("docker-registry is missing: on Debian or Ubuntu, install the package of that name")
	}
	dir, ca := t.TempDir(), rig.Must(rig.NewCA())
	pair, address := rig.Must(ca.Server("127.0.0.1")), rig.Must(rig.FreeAddr())
	file := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	login := user + ":" + string(rig.Must(bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)))
	config := fmt.Appendf(nil, `
version: 0.1
log: {level: error}
storage: {filesystem: {rootdirectory: %q}}
auth: {htpasswd: {realm: test, path: %q}}
http: {addr: %q, tls: {certificate: %q, key: %q}}
`, dir, file("htpasswd", []byte(login)), address, file("tls.crt", pair.Cert), file("tls.key", pair.Key))

	registry := rig.Must(rig.Start(exec.Command(program, "serve", file("config.yaml", config))))
	t.Cleanup(registry.Kill)
	err = registry.Until(t.Context(), func(context.Context) error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			err = conn.Close()
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return address, file("ca.crt", ca.Cert)
}
