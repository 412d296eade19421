package kubeconfig

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"restatus.dev/tests/rig"
)

// plain is a kubeconfig as kubectl writes it. Most cases are a change to it.
const plain = `apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: $CA
    server: $SERVER
  name: c
contexts:
- context:
    cluster: c
    user: u
  name: x
current-context: x
kind: Config
preferences: {}
users:
- name: u
  user:
    token: $ALICE
`

// scene is the files, variables and flags that kubectl and restatus both get.
type scene struct {
	t         *testing.T
	dir       string
	env, args []string
}

// setup adds files, variables or flags to a scene.
type setup func(*scene)

func newScene(t *testing.T, prepare setup) *scene {
	s := &scene{t: t, dir: t.TempDir()}
	// Without a server, kubectl would try localhost:8080, which is not ours.
	s.env = []string{"HOME=" + s.dir, "KUBERNETES_MASTER=https://" + cluster.Addr}
	prepare(s)
	return s
}

func (s *scene) expand(text string) string {
	return strings.NewReplacer("$CA", encode(cluster.CA.Cert), "$SERVER", "https://"+cluster.Addr, "$ADDR", cluster.Addr,
		"$ALICE", aliceToken, "$BOB", bobToken, "$ADMIN", cluster.Admin().BearerToken, "$DIR", s.dir).Replace(text)
}

// write creates an executable file in the scene's folder, and returns its path.
func (s *scene) write(name, text string) string {
	path := filepath.Join(s.dir, name)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	// A child that is forked now would inherit the open file, and running the file would then fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	check(os.WriteFile(path, []byte(s.expand(text)), 0o700))
	return path
}

func (s *scene) setenv(entry string) { s.env = append(s.env, s.expand(entry)) }

func (s *scene) environment() []string { return append(rig.CleanEnv(), s.env...) }

// file writes one kubeconfig and names it in KUBECONFIG. Each pair in beside is the name and text of another file.
func file(text string, beside ...string) setup {
	return func(s *scene) {
		s.setenv("KUBECONFIG=" + s.write("config", text))
		for pair := range slices.Chunk(beside, 2) {
			s.write(pair[0], pair[1])
		}
	}
}

// list names several kubeconfigs in KUBECONFIG, in the folders 0, 1 and so on.
func list(texts ...string) setup {
	return func(s *scene) {
		var paths []string
		for i, text := range texts {
			paths = append(paths, s.write(fmt.Sprint(i, "/config"), text))
		}
		s.setenv("KUBECONFIG=" + strings.Join(paths, ":"))
	}
}

func (first setup) and(second setup) setup {
	return func(s *scene) { first(s); second(s) }
}

func env(entry string) setup { return func(s *scene) { s.setenv(entry) } }

func flags(args ...string) setup {
	return func(s *scene) {
		for _, arg := range args {
			s.args = append(s.args, s.expand(arg))
		}
	}
}

// edited returns the plain kubeconfig, with the first text of each pair replaced by the second.
func edited(pairs ...string) string {
	text := plain
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			panic("nothing to replace: " + pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

func edit(pairs ...string) setup { return file(edited(pairs...)) }

// user gives the user these fields, in flow style.
func user(fields string, beside ...string) setup {
	return file(edited("token: $ALICE", "{"+fields+"}"), beside...)
}

// server gives the cluster these fields, in flow style.
func server(fields string, beside ...string) setup {
	return file(edited("certificate-authority-data: $CA\n    server: $SERVER", "{"+fields+"}"), beside...)
}

func encode[T string | []byte](data T) string { return base64.StdEncoding.EncodeToString([]byte(data)) }
