package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"restatus.dev/tests/rig"
)

func TestOurCertificateSuitsStrictAndMinimalClients(t *testing.T) {
	t.Parallel()
	s, roots := start(t), x509.NewCertPool()
	ca := filepath.Join(s.PublishDir, "ca.crt")
	roots.AppendCertsFromPEM([]byte(readFile(t, ca)))
	var leaf *x509.Certificate
	// Go sends no SNI for an address, and no ALPN unless told to.
	for _, name := range []string{"127.0.0.1", "::1", "localhost"} {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			conn := try(tls.Dial("tcp", s.Addr, &tls.Config{RootCAs: roots, ServerName: name, MaxVersion: version}))(t)
			try(io.WriteString(conn, "GET /version HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"))(t)
			contains(t, string(try(io.ReadAll(conn))(t)), "HTTP/1.1 200", "gitVersion")
			leaf = conn.ConnectionState().PeerCertificates[0]
			_ = conn.Close()
		}
	}
	equal(t, "the protocol that client-go gets", s.get("/version").Proto, "HTTP/2.0")

	file := writeFile(t, filepath.Join(t.TempDir(), "leaf.crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Raw}))
	openssl := try(rig.CondaTool(t.Context(), "openssl", "openssl=3"))(t)
	try(rig.Run(patient(t), exec.Command(openssl, "verify", "-x509_strict", "-purpose", "sslserver", "-CAfile", ca, file)))(t)
}

func TestAnotherUserCanReadWhatIsPublishedButNoKey(t *testing.T) {
	t.Parallel()
	upstream := try(cluster.CertUser("root", "system:masters"))(t)
	upstream.BearerToken = cluster.Admin().BearerToken
	s := startBefore(t, upstream)
	equal(t, "the state folder's mode", try(os.Stat(s.StateDir))(t).Mode().Perm(), 0o700)
	equal(t, "others' access to the identity", try(os.Stat(filepath.Join(s.StateDir, "identity.json")))(t).Mode().Perm()&0o077, 0)
	must(t, filepath.WalkDir(s.PublishDir, func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		equal(t, "others' access to "+path, try(entry.Info())(t).Mode().Perm()&0o006, 0o004)
		if !entry.IsDir() {
			lacks(t, readFile(t, path), "PRIVATE KEY", "client-key", upstream.BearerToken)
		}
		return nil
	}))
}

func TestKubectlWorksWithThePublishedKubeconfig(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	kubectl := exec.Command(try(rig.Tool(t.Context(), "kubectl"))(t), "--kubeconfig", s.Kubeconfig, "--cache-dir", t.TempDir(),
		"replace", "--subresource", "status", "--filename", writeFile(t, filepath.Join(t.TempDir(), "widget.json"), o.staleWrite().json()))
	kubectl.Env = rig.CleanEnv()
	try(rig.Run(patient(t), kubectl))(t)
	equal(t, "conditions", o.read().conditions(), "Ours")
}

// project fills a folder as the kubelet does: it writes the files aside, and then swaps one link.
func project(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	version := unique("..version")
	for name, content := range files {
		writeFile(t, filepath.Join(dir, version, name), content)
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
			must(t, err)
		}
	}
	old, _ := filepath.EvalSymlinks(filepath.Join(dir, "..data"))
	must(t, os.Symlink(version, filepath.Join(dir, "..next")))
	must(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	must(t, os.RemoveAll(old))
}

func TestInAPodBothRedirectsUseItsServiceAccountThroughARotation(t *testing.T) {
	each(t, map[string]string{"IPv4": "127.0.0.1:0", "IPv6": "[::1]:0"}, func(t *testing.T, listen string) {
		volume, first, second := t.TempDir(), newAccount(t, may("*", "*")), newAccount(t)
		files := map[string]string{"token": first.BearerToken, "ca.crt": string(cluster.CA.Cert), "namespace": "team", "service-ca.crt": "extra"}
		project(t, volume, files)
		host, port, _ := net.SplitHostPort(newCable(t, listen, cluster.Addr).addr)
		s := startWith(t, rig.ProxyOptions{
			Args: []string{"--service-account-dir", volume},
			Env:  []string{"KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port},
		})
		mounted := filepath.Join(s.PublishDir, "serviceaccount")
		// This connects as rest.InClusterConfig does, once injection has pointed the variables and the mount at the proxy.
		inCluster := func() client {
			return connect(t, &rest.Config{
				Host: "https://" + s.Addr, BearerToken: readFile(t, filepath.Join(mounted, "token")),
				TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(mounted, "ca.crt")},
			})
		}
		published := try(clientcmd.LoadFromFile(s.Kubeconfig))(t)
		context := published.Contexts[published.CurrentContext]
		withOurToken := s.with("Authorization", "Bearer "+published.AuthInfos[context.AuthInfo].Token)
		equal(t, "namespace", context.Namespace, "team")
		equal(t, "tokenFile", published.AuthInfos[context.AuthInfo].TokenFile, filepath.Join(volume, "token"))
		equal(t, "another entry of the volume", readFile(t, filepath.Join(mounted, "service-ca.crt")), "extra")
		contains(t, readFile(t, filepath.Join(mounted, "ca.crt")), files["ca.crt"])
		for _, caller := range []client{inCluster(), withOurToken} {
			o := create(t, widgets)
			equal(t, "user", caller.whoami(), first.user)
			caller.put(o.status, o.staleWrite()).rescued()
		}

		// An operator may hand its client's token and CA to another service.
		reused := func() string {
			config := try(rig.LoadKubeconfig(s.Kubeconfig))(t)
			return connect(t, &rest.Config{
				Host: cluster.Admin().Host, BearerToken: config.BearerToken, TLSClientConfig: rest.TLSClientConfig{CAFile: config.CAFile},
			}).whoami()
		}
		equal(t, "user past the proxy", reused(), first.user)

		folder := try(os.Stat(mounted))(t)
		files["token"], files["ca.crt"] = second.BearerToken, files["ca.crt"]+string(try(rig.NewCA())(t).Cert)
		project(t, volume, files)
		equal(t, "user in-cluster", inCluster().whoami(), second.user)
		eventually(t, "user with our token", second.user, withOurToken.whoami)
		eventually(t, "the new CA in the mounted bundle", true, func() bool {
			return strings.Contains(readFile(t, filepath.Join(mounted, "ca.crt")), files["ca.crt"])
		})
		eventually(t, "user past the proxy", second.user, reused)
		// A bind mount would keep showing a folder that was replaced.
		must(t, s.Restart(patient(t)))
		equal(t, "the mounted folder is the same", os.SameFile(folder, try(os.Stat(mounted))(t)), true)
		// The first token now stands for a client that has read the kubeconfig only once.
		equal(t, "user with the first token", withOurToken.tuned(func(*http.Transport) {}).whoami(), second.user)
		stranger := newAccount(t)
		equal(t, "user with another token", s.with("Authorization", "Bearer "+stranger.BearerToken).whoami(), stranger.user)
	})
}

func TestAnExtraKubeconfigLeadsThroughAPortAndATokenOfItsOwn(t *testing.T) {
	t.Parallel()
	dir, tap, remote := t.TempDir(), newTap(t), newAccount(t, may("*", "*"))
	writeFile(t, filepath.Join(dir, "token"), remote.BearerToken)
	original := rig.Kubeconfig(tap.config)
	original.AuthInfos["test"] = &clientcmdapi.AuthInfo{TokenFile: "token"}
	original.Contexts["test"].Namespace = "remote"
	// This context shares its cluster and user with the current one, and must not be redirected with it.
	original.Contexts["other"] = &clientcmdapi.Context{Cluster: "test", AuthInfo: "test"}
	file, addr := filepath.Join(dir, "config"), try(rig.FreeAddr())(t)
	must(t, rig.WriteKubeconfig(file, original))

	s, o := start(t, "--extra-kubeconfig", addr+"="+file), create(t, widgets)
	published := filepath.Join(s.PublishDir, "kubeconfigs", file)
	config := try(rig.LoadKubeconfig(published))(t)
	extra := connect(t, config)
	equal(t, "server", config.Host, "https://"+addr)
	equal(t, "namespace", currentContext(t, published).Namespace, "remote")
	extra.put(o.status, o.staleWrite()).rescued()
	equal(t, "retries at the extra upstream", len(tap.requests(retry)), 1)

	equal(t, "the extra port's user", extra.whoami(), remote.user)
	equal(t, "the main port's user", s.whoami(), "admin")
	equal(t, "the main token at the extra port", extra.with("Authorization", s.header.Get("Authorization")).whoami(), "401")
	equal(t, "the extra token at the main port", s.with("Authorization", extra.header.Get("Authorization")).whoami(), "401")

	other := try(clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: published}, &clientcmd.ConfigOverrides{CurrentContext: "other"}).ClientConfig())(t)
	equal(t, "the other context's server", other.Host, tap.config.Host)
	equal(t, "the other context's user", connect(t, other).whoami(), remote.user)

	must(t, s.Restart(patient(t)))
	eventually(t, "the extra port's user after a restart", remote.user, extra.overHTTP1().whoami)

	must(t, rig.WriteKubeconfig(file, rig.Kubeconfig(cluster.Admin())))
	eventually(t, "the user after the file changed", "admin", extra.overHTTP1().whoami)
}

func TestAnExtraKubeconfigThatIsNotThereYetDoesNotStopTheProxy(t *testing.T) {
	t.Parallel()
	file, addr := filepath.Join(t.TempDir(), "config"), try(rig.FreeAddr())(t)
	s := start(t, "--extra-kubeconfig", addr+"="+file)
	contains(t, s.warning(), file)
	equal(t, "the main port's user", s.whoami(), "admin")

	must(t, rig.WriteKubeconfig(file, rig.Kubeconfig(cluster.Admin())))
	published := filepath.Join(s.PublishDir, "kubeconfigs", file)
	eventually(t, "the published server", "https://"+addr, func() string {
		if config, err := rig.LoadKubeconfig(published); err == nil {
			return config.Host
		}
		return ""
	})
	equal(t, "the extra port's user", connect(t, try(rig.LoadKubeconfig(published))(t)).whoami(), "admin")
}
