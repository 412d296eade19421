package proxy

import (
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"restatus.dev/tests/rig"
)

func startAt(t *testing.T, change func(*clientcmdapi.Cluster), env ...string) sidecar {
	t.Helper()
	kubeconfig, file := rig.Kubeconfig(cluster.Admin()), filepath.Join(t.TempDir(), "kubeconfig")
	change(kubeconfig.Clusters["test"])
	must(t, rig.WriteKubeconfig(file, kubeconfig))
	return startWith(t, rig.ProxyOptions{Args: []string{"--kubeconfig", file}, Env: env})
}

// works checks the three ways in which the proxy uses its upstream: a watch, a rescued write and an upgrade.
func (s sidecar) works() {
	s.t.Helper()
	o := create(s.t, widgets)
	events := s.watch(o.collection, o.following())
	s.put(o.status, o.staleWrite()).rescued()
	events.reaches(o.read())
	equal(s.t, "an upgrade", s.webSocket(o.collection+"?watch=true&"+o.following()).StatusCode, http.StatusSwitchingProtocols)
}

func TestAnUpstreamIsReachedAtEveryKindOfAddress(t *testing.T) {
	each(t, map[string]func(*testing.T, *clientcmdapi.Cluster){
		"IPv6": func(t *testing.T, c *clientcmdapi.Cluster) {
			c.Server = "https://" + newCable(t, "[::1]:0", cluster.Addr).addr
		},
		"a name": func(_ *testing.T, c *clientcmdapi.Cluster) {
			c.Server = strings.Replace(c.Server, "127.0.0.1", "localhost", 1)
		},
		"a path prefix with a last slash": func(t *testing.T, c *clientcmdapi.Cluster) {
			c.Server = newTap(t, "/k8s/c-1").config.Host + "/k8s/c-1/"
		},
		"tls-server-name": func(t *testing.T, c *clientcmdapi.Cluster) {
			// The tap's certificate is valid for 127.0.0.1, but not for localhost.
			c.Server, c.TLSServerName = strings.Replace(newTap(t).config.Host, "127.0.0.1", "localhost", 1), "127.0.0.1"
		},
		"insecure-skip-tls-verify": func(_ *testing.T, c *clientcmdapi.Cluster) {
			c.CertificateAuthorityData, c.InsecureSkipTLSVerify = nil, true
		},
		"a gateway that speaks only HTTP/1.1": func(t *testing.T, c *clientcmdapi.Cluster) {
			c.Server = serveWith(t, []string{"http/1.1"}, toCluster(t).ServeHTTP).Host
		},
	}, func(t *testing.T, change func(*testing.T, *clientcmdapi.Cluster)) {
		startAt(t, func(c *clientcmdapi.Cluster) { change(t, c) }).works()
	})
}

func TestAnUpstreamWithTheWrongCertificateIsNotUsed(t *testing.T) {
	stranger := try(rig.NewCA())(t)
	each(t, map[string]func(*clientcmdapi.Cluster){
		"another name": func(c *clientcmdapi.Cluster) { c.TLSServerName = "other.test" },
		"another CA":   func(c *clientcmdapi.Cluster) { c.CertificateAuthorityData = stranger.Cert },
	}, func(t *testing.T, change func(*clientcmdapi.Cluster)) {
		contains(t, startAt(t, change).get("/version").is(http.StatusServiceUnavailable).isStatus().doc().text("message"), "certificate")
	})
}

// newTunnel is an HTTP proxy with a password. Whatever address it is asked for, it connects to the shared server.
func newTunnel(t *testing.T) (url string, tunnels *atomic.Int64) {
	tunnels = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("user:p@ss")) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		tunnels.Add(1)
		conn, _, err := http.NewResponseController(w).Hijack()
		must(t, err)
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		splice(conn, cluster.Addr)
	}))
	t.Cleanup(server.Close)
	return "http://user:p%40ss@" + server.Listener.Addr().String(), tunnels
}

func TestAnHTTPProxyIsUsedWhereClientGoWouldUseIt(t *testing.T) {
	type route struct {
		host, noProxy string
		inKubeconfig  bool
		tunnelled     bool
	}
	// Linux and macOS connect 0.0.0.0 to this machine, but it is not a loopback address, so HTTPS_PROXY applies to it.
	each(t, map[string]route{
		"proxy-url":                       {"127.0.0.1", "", true, true},
		"proxy-url in spite of NO_PROXY":  {"127.0.0.1", "*", true, true},
		"HTTPS_PROXY":                     {"0.0.0.0", "10.0.0.0/8,.svc", false, true},
		"HTTPS_PROXY, in a NO_PROXY CIDR": {"0.0.0.0", ".svc, 0.0.0.0/8", false, false},
		"HTTPS_PROXY, for loopback":       {"127.0.0.1", "", false, false},
	}, func(t *testing.T, r route) {
		url, tunnels := newTunnel(t)
		env := []string{"NO_PROXY=" + r.noProxy}
		if !r.inKubeconfig {
			env = append(env, "HTTPS_PROXY="+url)
		}
		_, port, _ := net.SplitHostPort(cluster.Addr)
		s := startAt(t, func(c *clientcmdapi.Cluster) {
			c.Server, c.TLSServerName = "https://"+net.JoinHostPort(r.host, port), "localhost"
			if r.inKubeconfig {
				c.ProxyURL = url
			}
		}, env...)
		s.works()
		equal(t, "a request and an upgrade were tunnelled", tunnels.Load() >= 2, r.tunnelled)
		equal(t, "anything was tunnelled", tunnels.Load() > 0, r.tunnelled)
		lacks(t, s.Output(), "p@ss", "p%40ss")
	})
}
