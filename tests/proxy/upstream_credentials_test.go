package proxy

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"restatus.dev/tests/rig"
)

// plugin is an exec credential plugin that prints whatever was last given to its issue method.
type plugin struct {
	t    *testing.T
	file string
}

func newPlugin(t *testing.T) plugin { return plugin{t, filepath.Join(t.TempDir(), "credential")} }

func (p plugin) issue(status doc) plugin {
	writeFile(p.t, p.file, y(`{apiVersion: client.authentication.k8s.io/v1, kind: ExecCredential}`).set("status", status).json())
	return p
}

func (p plugin) issueBriefly(token string) plugin {
	return p.issue(doc{"token": token, "expirationTimestamp": time.Now().Add(2 * time.Second).UTC().Format(time.RFC3339)})
}

func (p plugin) config() *rest.Config {
	config := cluster.Anonymous()
	config.ExecProvider = &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		Command: "sh", Args: []string{"-c", `cat "$CREDENTIAL"`}, Env: []clientcmdapi.ExecEnvVar{{Name: "CREDENTIAL", Value: p.file}},
	}
	return config
}

func TestOurTokenStandsForEachKindOfUpstreamCredential(t *testing.T) {
	file := func(t *testing.T, content []byte) string {
		return writeFile(t, filepath.Join(t.TempDir(), "file"), content)
	}
	// Each is given one user's token and certificate, and uses one of them.
	each(t, map[string]func(*testing.T, string, rig.KeyPair, *rest.Config){
		"token": func(_ *testing.T, token string, _ rig.KeyPair, c *rest.Config) { c.BearerToken = token },
		"token file": func(t *testing.T, token string, _ rig.KeyPair, c *rest.Config) {
			c.BearerTokenFile = file(t, []byte(token+"\n"))
		},
		"token file before a token, as in client-go": func(t *testing.T, token string, _ rig.KeyPair, c *rest.Config) {
			c.BearerToken, c.BearerTokenFile = "expired", file(t, []byte(token))
		},
		"certificate": func(_ *testing.T, _ string, pair rig.KeyPair, c *rest.Config) {
			c.CertData, c.KeyData = pair.Cert, pair.Key
		},
		"certificate files": func(t *testing.T, _ string, pair rig.KeyPair, c *rest.Config) {
			c.CertFile, c.KeyFile = file(t, pair.Cert), file(t, pair.Key)
		},
		"plugin with a token": func(t *testing.T, token string, _ rig.KeyPair, c *rest.Config) {
			*c = *newPlugin(t).issue(doc{"token": token}).config()
		},
		"plugin with a certificate": func(t *testing.T, _ string, pair rig.KeyPair, c *rest.Config) {
			*c = *newPlugin(t).issue(doc{"clientCertificateData": string(pair.Cert), "clientKeyData": string(pair.Key)}).config()
		},
	}, func(t *testing.T, use func(*testing.T, string, rig.KeyPair, *rest.Config)) {
		user, upstream := newAccount(t, may("*", "*")), cluster.Anonymous()
		use(t, user.BearerToken, try(cluster.CA.Client(user.user))(t), upstream)
		s, o := startBefore(t, upstream), create(t, widgets)

		equal(t, "with our token", s.whoami(), user.user)
		s.put(o.status, o.staleWrite()).rescued()
		equal(t, "with another token", s.with("Authorization", "Bearer "+cluster.Admin().BearerToken).whoami(), "admin")
		equal(t, "with none", s.with("Authorization").whoami(), "403")
	})
}

func TestImpersonationInTheKubeconfigGoesOnlyWithOurToken(t *testing.T) {
	t.Parallel()
	upstream, other := cluster.Admin(), newAccount(t)
	upstream.Impersonate = rest.ImpersonationConfig{UserName: "jane", Groups: []string{"a", "system:masters"}}
	s, o := startBefore(t, upstream), create(t, widgets)
	equal(t, "with our token", s.whoami(), "jane")
	s.put(o.status, o.staleWrite()).rescued()
	equal(t, "with another token", s.with("Authorization", "Bearer "+other.BearerToken).whoami(), other.user)
}

func TestTheKubeconfigIsFoundAsKubectlFindsIt(t *testing.T) {
	// The file is at .kube/config in the folder, and its current context is not the administrator's.
	each(t, map[string]func(dir, file string) rig.ProxyOptions{
		"--kubeconfig before $KUBECONFIG": func(dir, file string) rig.ProxyOptions {
			return rig.ProxyOptions{Args: []string{"--kubeconfig", file}, Env: []string{"KUBECONFIG=" + cluster.Kubeconfig}}
		},
		"$KUBECONFIG": func(_, file string) rig.ProxyOptions { return rig.ProxyOptions{Env: []string{"KUBECONFIG=" + file}} },
		"$KUBECONFIG as a list": func(dir, file string) rig.ProxyOptions {
			return rig.ProxyOptions{Env: []string{"KUBECONFIG=" + dir + "/absent:" + file + ":" + cluster.Kubeconfig}}
		},
		"the home folder": func(dir, _ string) rig.ProxyOptions { return rig.ProxyOptions{Env: []string{"HOME=" + dir}} },
	}, func(t *testing.T, find func(dir, file string) rig.ProxyOptions) {
		dir, user, kubeconfig := t.TempDir(), newAccount(t), rig.Kubeconfig(cluster.Admin())
		writeFile(t, filepath.Join(dir, ".kube", "token"), user.BearerToken)
		kubeconfig.AuthInfos["user"] = &clientcmdapi.AuthInfo{TokenFile: "token"} // relative to the kubeconfig
		kubeconfig.Contexts["user"] = &clientcmdapi.Context{Cluster: "test", AuthInfo: "user", Namespace: "team"}
		kubeconfig.CurrentContext = "user"
		file := filepath.Join(dir, ".kube", "config")
		must(t, rig.WriteKubeconfig(file, kubeconfig))

		options := find(dir, file)
		s := startWith(t, options)
		equal(t, "the current context's user", s.whoami(), user.user)
		equal(t, "namespace", currentContext(t, s.Kubeconfig).Namespace, "team")
		options.Args = append(options.Args, "--context", "test")
		equal(t, "the named context's user", startWith(t, options).whoami(), "admin")
	})
}

func TestUpstreamCredentialsRotateWithNoRestart(t *testing.T) {
	// Each puts a user's credentials in place, always in the same files, and returns a configuration that leads there.
	each(t, map[string]func(t *testing.T, dir string, user account) *rest.Config{
		"token file": func(t *testing.T, dir string, user account) *rest.Config {
			config := cluster.Anonymous()
			config.BearerTokenFile = writeFile(t, filepath.Join(dir, "token"), user.BearerToken)
			return config
		},
		"certificate files": func(t *testing.T, dir string, user account) *rest.Config {
			config, pair := cluster.Anonymous(), try(cluster.CA.Client(user.user))(t)
			config.CertFile, config.KeyFile = writeFile(t, filepath.Join(dir, "crt"), pair.Cert), writeFile(t, filepath.Join(dir, "key"), pair.Key)
			return config
		},
		"kubeconfig": func(_ *testing.T, _ string, user account) *rest.Config { return user.Config },
		"plugin": func(t *testing.T, dir string, user account) *rest.Config {
			return plugin{t, filepath.Join(dir, "credential")}.issueBriefly(user.BearerToken).config()
		},
	}, func(t *testing.T, install func(*testing.T, string, account) *rest.Config) {
		dir, first, second := t.TempDir(), newAccount(t), newAccount(t)
		file := filepath.Join(dir, "kubeconfig")
		must(t, rig.WriteKubeconfig(file, rig.Kubeconfig(install(t, dir, first))))
		s := startWith(t, rig.ProxyOptions{Args: []string{"--kubeconfig", file}})
		equal(t, "user", s.whoami(), first.user)

		if config := install(t, dir, second); config.BearerToken != "" {
			must(t, rig.WriteKubeconfig(file, rig.Kubeconfig(config)))
		}
		eventually(t, "user", second.user, s.whoami)
	})
}

func TestAPluginIsAskedAgainWhenItsTokenIsRefused(t *testing.T) {
	t.Parallel()
	p := newPlugin(t).issue(doc{"token": "revoked"})
	s := startBefore(t, p.config())
	equal(t, "the code", s.whoami(), "401")
	p.issue(doc{"token": cluster.Admin().BearerToken})
	eventually(t, "user", "admin", s.whoami)
}

func TestADamagedFileKeepsTheLastGoodValue(t *testing.T) {
	// With no content, the file is removed.
	type damage struct{ file, content string }
	each(t, map[string]damage{
		"an empty token":         {"token", "\n"},
		"a token of two lines":   {"token", "a\x00\nb"},
		"a missing token":        {"token", ""},
		"half a CA":              {"ca.crt", string(cluster.CA.Cert[:200])},
		"a missing CA":           {"ca.crt", ""},
		"a malformed kubeconfig": {"kubeconfig", "clusters: ["},
	}, func(t *testing.T, d damage) {
		dir, line := t.TempDir(), newCable(t, "127.0.0.1:0", cluster.Addr)
		upstream := line.carrying(&rest.Config{BearerTokenFile: writeFile(t, filepath.Join(dir, "token"), cluster.Admin().BearerToken)})
		upstream.CAFile = writeFile(t, filepath.Join(dir, "ca.crt"), cluster.CA.Cert)
		must(t, rig.WriteKubeconfig(filepath.Join(dir, "kubeconfig"), rig.Kubeconfig(upstream)))
		s := startWith(t, rig.ProxyOptions{Args: []string{"--kubeconfig", filepath.Join(dir, "kubeconfig")}})

		if d.content == "" {
			must(t, os.Remove(filepath.Join(dir, d.file)))
		} else {
			writeFile(t, filepath.Join(dir, d.file), d.content)
		}
		contains(t, s.warning(), filepath.Join(dir, d.file))
		equal(t, "connections before the first request, which must therefore verify the CA", line.accepted.Load(), 0)
		equal(t, "user", s.whoami(), "admin")
	})
}
