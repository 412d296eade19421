package kubeconfig

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

// relay passes requests on to the API server, with these credentials unless they bring their own.
func relay(config *rest.Config) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(config.Host)))
	proxy.Transport = must(rest.TransportFor(config))
	return proxy
}

// serve returns the URL of a server, which speaks plain HTTP if it has no TLS settings.
func (s *scene) serve(handler http.Handler, config *tls.Config) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if server.TLS, server.EnableHTTP2 = config, true; config == nil {
		server.Start()
	} else {
		server.StartTLS()
	}
	s.t.Cleanup(server.Close)
	return server.URL
}

// showing returns the TLS settings of a server that presents this chain, which starts with its own certificate.
func showing(chain ...*pair) *tls.Config {
	certificate := tls.Certificate{PrivateKey: chain[0].key}
	for _, p := range chain {
		certificate.Certificate = append(certificate.Certificate, p.cert.Raw)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}
}

// front puts a TLS server in front of the API server, and adds these fields to the kubeconfig's cluster.
func front(config *tls.Config, fields string) setup {
	return func(s *scene) { server("server: " + s.serve(relay(cluster.Anonymous()), config) + ", " + fields)(s) }
}

// tunnel is an HTTP proxy that leads only to the API server.
func tunnel(w http.ResponseWriter, _ *http.Request) {
	upstream := must(net.Dial("tcp", cluster.Addr))
	defer upstream.Close()
	conn, _, err := http.NewResponseController(w).Hijack()
	check(err)
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(conn, upstream) }()
	_, _ = io.Copy(upstream, conn)
}

func TestServerAddresses(t *testing.T) {
	// Like `kubectl proxy`, this server adds its own credentials, Bob's, to a request that has no token.
	inTheClear := func(host string, pairs ...string) setup {
		return func(s *scene) {
			config := cluster.Anonymous()
			config.BearerToken = bobToken
			url := host + strings.TrimPrefix(s.serve(relay(config), nil), "http://127.0.0.1")
			edit(append(pairs, "    certificate-authority-data: $CA\n", "", "$SERVER", url)...)(s)
		}
	}
	throughProxy := func(issuer *pair) setup {
		return func(s *scene) {
			config := showing(issue(issuer, loopback))
			config.NextProtos = []string{"http/1.1"}
			server("server: $SERVER, certificate-authority-data: $CA, proxy-url: " + s.serve(http.HandlerFunc(tunnel), config))(s)
		}
	}
	compare(t, map[string]example{
		"a last slash":         works(alice, edit("$SERVER", "$SERVER/")),
		"a scheme in capitals": works(alice, edit("$SERVER", "HTTPS://$ADDR")),
		"no scheme, and a CA":  tolerated(alice, edit("$SERVER", "$ADDR")),
		// 0.0.0.0 reaches the loopback listener too, but restatus does not treat it as a loopback address.
		"plain HTTP gets no token":           works(bob, inTheClear("http://0.0.0.0")).inEveryCommand(),
		"plain HTTP on loopback gets it":     {setup: inTheClear("http://127.0.0.1"), kubectl: bob, restatus: alice},
		"plain HTTP needs no user":           works(bob, inTheClear("http://127.0.0.1", "user: u", "user: gone")),
		"plain HTTP without a scheme":        works(bob, inTheClear("127.0.0.1", "    user: u\n", "")),
		"an HTTPS proxy under the same CA":   works(alice, throughProxy(clientCA())).inEveryCommand(),
		"an HTTPS proxy under an unknown CA": fails("not signed by a trusted", throughProxy(issue(nil, authority))),
	})
}
