package proxy

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
)

var quiet = log.New(io.Discard, "", 0)

// connKey is the context key under which a scripted upstream keeps a request's connection, for hangUp.
type connKey struct{}

// serve starts a scripted upstream, for what the real server cannot be made to do or to show.
// It has the real one's CA and takes the same token.
func serve(t *testing.T, handler http.HandlerFunc) *rest.Config {
	t.Helper()
	return serveWith(t, []string{"h2", "http/1.1"}, handler)
}

func serveWith(t *testing.T, alpn []string, handler http.HandlerFunc) *rest.Config {
	t.Helper()
	pair := try(cluster.CA.Server("127.0.0.1"))(t)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{try(pair.TLS())(t)}, NextProtos: alpn}
	server.EnableHTTP2 = true
	server.Config.ErrorLog = quiet
	server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	config := cluster.Admin()
	config.Host = server.URL
	return config
}

// hangUp closes the whole connection that a request came on.
func hangUp(r *http.Request) {
	_ = r.Context().Value(connKey{}).(*tls.Conn).NetConn().Close()
	panic(http.ErrAbortHandler)
}

func flush(w http.ResponseWriter) { w.(http.Flusher).Flush() }

// The steps of a rescue, as the API server sees them.
const (
	firstWrite = "first write"
	readTheirs = "read theirs"
	readBase   = "read base"
	dryRun     = "dry run"
	retry      = "retry"
	watching   = "watch"
)

// exchange is a request that reached a tap.
type exchange struct {
	*http.Request
	step string
	w    http.ResponseWriter
	real http.Handler
}

func (e exchange) forward() { e.real.ServeHTTP(e.w, e.Request) }

// apply sends the request to the real server, and returns the answer without passing it on to the proxy.
func (e exchange) apply() *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	e.real.ServeHTTP(answer, e.Request)
	return answer
}

func (e exchange) answer(with *httptest.ResponseRecorder) {
	for name, values := range with.Header() {
		e.w.Header()[name] = values
	}
	e.w.WriteHeader(with.Code)
	_, _ = e.w.Write(with.Body.Bytes())
}

func (e exchange) fail(code int) { writeStatus(e.w, code) }

func writeStatus(w http.ResponseWriter, code int) {
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(code)
	_, _ = w.Write(y(`{apiVersion: v1, kind: Status, status: Failure, message: scripted, code: %d}`, code).json())
}

func alwaysConflict(w http.ResponseWriter, _ *http.Request) { writeStatus(w, http.StatusConflict) }

// tap stands between a proxy and the real server, to record requests and to interfere with them.
type tap struct {
	config *rest.Config

	mu    sync.Mutex
	seen  []exchange
	hooks map[string]func(exchange)
}

func toCluster(t *testing.T) http.Handler {
	target := try(url.Parse(cluster.Admin().Host))(t)
	return &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     admin(t).tuned(func(transport *http.Transport) { transport.DisableCompression = true }).transport,
		FlushInterval: -1,
		ErrorLog:      quiet,
	}
}

// newTap serves the real API at its root and under each prefix.
func newTap(t *testing.T, prefixes ...string) *tap {
	t.Helper()
	real := toCluster(t)
	routes := http.NewServeMux()
	routes.Handle("/", real)
	for _, prefix := range prefixes {
		routes.Handle(prefix+"/", http.StripPrefix(prefix, real))
	}
	p := &tap{hooks: map[string]func(exchange){}}
	p.config = serve(t, func(w http.ResponseWriter, r *http.Request) {
		e := exchange{Request: r, w: w, real: routes}
		p.record(&e)(e)
	})
	return p
}

// startTapped runs a proxy with a tap between it and the shared API server.
func startTapped(t *testing.T, args ...string) (sidecar, *tap) {
	t.Helper()
	p := newTap(t)
	return startBefore(t, p.config, args...), p
}

func (p *tap) record(e *exchange) func(exchange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch query := e.URL.Query(); {
	case query.Has("watch"):
		e.step = watching
	case query.Get("resourceVersionMatch") == "Exact":
		e.step = readBase
	case e.Method == http.MethodGet:
		e.step = readTheirs
	case !slices.ContainsFunc(p.seen, func(e exchange) bool { return e.step == firstWrite }):
		e.step = firstWrite
	case query.Has("dryRun"):
		e.step = dryRun
	default:
		e.step = retry
	}
	p.seen = append(p.seen, *e)
	if hook := p.hooks[e.step]; hook != nil {
		return hook
	}
	return exchange.forward
}

// on hands the requests of a step to a hook. A nil hook sends them to the real server again.
func (p *tap) on(step string, hook func(exchange)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hooks[step] = hook
}

// requests returns the recorded requests of the given steps, or all of them if no step is given.
func (p *tap) requests(steps ...string) []exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.seen), func(e exchange) bool {
		return len(steps) > 0 && !slices.Contains(steps, e.step)
	})
}
