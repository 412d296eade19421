package proxy

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

const somePod = "/api/v1/namespaces/default/pods/a"

// echo answers with the request as it arrived, less its body, and with the body's digest.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Echo-Target", r.RequestURI)
	w.Header().Set("Echo-Body", digest(body))
	r.Host = ""
	dump, _ := httputil.DumpRequest(r, false)
	_, headers, _ := bytes.Cut(dump, []byte("\r\n"))
	_, _ = w.Write(headers)
}

func digest(data []byte) string { return fmt.Sprintf("%d bytes, %x", len(data), sha256.Sum256(data)) }

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func TestPathsAndQueriesArriveByteForByte(t *testing.T) {
	each(t, protocols, func(t *testing.T, protocol func(client) client) {
		upstream := serve(t, echo)
		for _, prefix := range []string{"", "/k8s/clusters/c-1"} {
			prefixed := *upstream
			prefixed.Host += prefix
			caller := protocol(startBefore(t, &prefixed).client)
			for _, target := range []string{
				"/", "/api/", "/api//v1", "/api/v1/../v1/./pods", "/api/v1/namespaces/a%2Fb/pods/%c3%A9%20", somePod + "/proxy/x//y/",
				somePod + "/exec?command=sh&command=-c&command=a+b%26c", somePod + "?", somePod + "?a&&b==%zz;c",
				somePod + "/status?dryRun=All&dryRun=All", "/api/v1/pods?watch=true&labelSelector=((",
			} {
				for _, method := range []string{http.MethodGet, http.MethodPut} {
					equal(t, method, caller.send(method, target, nil).is(http.StatusOK).Header.Get("Echo-Target"), prefix+target)
				}
			}
		}
	})
}

func TestRequestHeadersArriveAsTheyDoDirectly(t *testing.T) {
	each(t, protocols, func(t *testing.T, protocol func(client) client) {
		upstream := serve(t, echo)
		request := func(c client) string {
			return string(c.with("Impersonate-Group", "a, b", "c", "c").with("Impersonate-Extra-A%2fb", "é").with("Audit-Id", "7").
				with("Empty", "").with("User-Agent", "").with("Accept", protobufType+", "+jsonType).get(somePod).is(http.StatusOK).body)
		}
		equal(t, "headers", request(protocol(startBefore(t, upstream).client)), request(connect(t, upstream)))
	})
}

func TestHopByHopHeadersAreDropped(t *testing.T) {
	t.Parallel()
	caller := startBefore(t, serve(t, echo)).overHTTP1().with("Connection", "keep-alive, Private").with("Private", "a").
		with("Keep-Alive", "timeout=5").with("Proxy-Connection", "keep-alive").with("Proxy-Authorization", "Basic YTpi").with("Public", "a")
	arrived := string(caller.get(somePod).is(http.StatusOK).body)
	contains(t, arrived, "Public: a")
	lacks(t, arrived, "Private", "Keep-Alive", "Connection", "Proxy-")
}

func TestAnswersComeBackAsTheyDoDirectlyAndNothingIsRetried(t *testing.T) {
	each(t, protocols, func(t *testing.T, protocol func(client) client) {
		var code, requests atomic.Int64
		upstream := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header()["Warning"] = []string{`299 - "a, b"`, `299 - "c"`}
			w.Header().Set("Location", "/elsewhere")
			w.Header().Set("Retry-After", "1")
			w.Header().Set("Date", "Thu, 01 Jan 2026 00:00:00 GMT")
			w.WriteHeader(int(code.Load()))
			_, _ = io.WriteString(w, "neither JSON nor protobuf")
		})
		direct, proxied := protocol(connect(t, upstream)), protocol(startBefore(t, upstream).client)
		for _, want := range []int{200, 201, 302, 307, 401, 404, 429, 500, 503, 504} {
			code.Store(int64(want))
			for _, method := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"} {
				requests.Store(0)
				a, b := direct.send(method, somePod+"/status", nil), proxied.send(method, somePod+"/status", nil).is(want)
				what := fmt.Sprint(method, " ", want)
				equal(t, what+": headers", b.Header, a.Header)
				equal(t, what+": body", b.body, a.body)
				equal(t, what+": requests", requests.Load(), 2)
			}
		}
	})
}

func TestRequestBodiesOfAnySizeArriveWhole(t *testing.T) {
	each(t, protocols, func(t *testing.T, protocol func(client) client) {
		caller := protocol(startBefore(t, serve(t, echo)).client).with("Expect", "100-continue")
		for _, size := range []int{0, 1, 4 << 20, 4<<20 + 1, 9 << 20} {
			body := noise(size)
			// With io.MultiReader, Go does not know the length and sends no Content-Length.
			for _, reader := range []io.Reader{bytes.NewReader(body), io.MultiReader(bytes.NewReader(body))} {
				response := try(caller.open(patient(t), http.MethodPut, somePod+"/status", reader))(t)
				must(t, response.Body.Close())
				equal(t, "body", response.Header.Get("Echo-Body"), digest(body))
			}
		}
	})
}

func TestGzipIsRelayedOnlyToThoseWhoAskForIt(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets, ballast)
	raw := s.tuned(func(transport *http.Transport) { transport.DisableCompression = true })
	want := o.rival.get(o.path).body
	equal(t, "plain", digest(raw.get(o.path).body), digest(want))

	packed := raw.with("Accept-Encoding", "gzip").get(o.path)
	equal(t, "Content-Encoding", packed.Header.Get("Content-Encoding"), "gzip")
	equal(t, "unpacked", digest(try(io.ReadAll(try(gzip.NewReader(bytes.NewReader(packed.body)))(t)))(t)), digest(want))

	equal(t, "Content-Encoding of a rescue", raw.put(o.status, o.staleWrite()).is(http.StatusOK).Header.Get("Content-Encoding"), "")
}

func TestHeadersAndEachPartOfAStreamAreForwardedAtOnce(t *testing.T) {
	each(t, protocols, func(t *testing.T, protocol func(client) client) {
		parts := make(chan string)
		caller := protocol(startBefore(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", jsonType)
			for part := ""; part != "end"; part = receive(t, "the next part", parts) {
				_, _ = io.WriteString(w, part)
				flush(w)
			}
		})).client)
		for _, path := range []string{somePod + "/log?follow=true", "/api/v1/pods?watch=true&resourceVersion=1", "/api/v1/pods"} {
			body := caller.stream(patient(t), path)
			// Each part is sent only when the one before has arrived.
			for _, part := range []string{`{`, `"type":"ADDED","object":{"metadata":{"resourceVersion":"2`, "\"}}}\n", "]]not JSON\xff"} {
				parts <- part
				arrived := make([]byte, len(part))
				try(io.ReadFull(body, arrived))(t)
				equal(t, "part", string(arrived), part)
			}
			parts <- "end"
			must(t, body.end())
		}
	})
}

func TestAnAnswerThatBreaksOffDoesNotLookWhole(t *testing.T) {
	each(t, protocols, func(t *testing.T, protocol func(client) client) {
		caller := protocol(startBefore(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, strings.Repeat("a line of a log\n", 10000))
			flush(w)
			panic(http.ErrAbortHandler)
		})).client)
		for _, path := range []string{somePod + "/log", "/api/v1/pods"} {
			if answer, err := caller.attempt(patient(t), http.MethodGet, path, nil); err == nil && answer.StatusCode == http.StatusOK {
				t.Errorf("%s ended cleanly after %d bytes", path, len(answer.body))
			}
		}
	})
}

func TestARequestThatBreaksOffDoesNotLookWhole(t *testing.T) {
	each(t, protocols, func(t *testing.T, protocol func(client) client) {
		arriving, result := make(chan struct{}), make(chan error, 1)
		caller := protocol(startBefore(t, serve(t, func(_ http.ResponseWriter, r *http.Request) {
			close(arriving)
			_, err := io.Copy(io.Discard, r.Body)
			result <- err
		})).client)
		body, sender := io.Pipe()
		go func() {
			_, _ = sender.Write(noise(5 << 20))
			<-arriving
			sender.CloseWithError(io.ErrUnexpectedEOF)
		}()
		_, _ = caller.open(patient(t), http.MethodPost, somePod+"/proxy/upload", body)
		if receive(t, "the end of the upload", result) == nil {
			t.Error("the server read the part as a whole body")
		}
	})
}

func TestOnlyTheStatusSubresourceIsAStatusWrite(t *testing.T) {
	t.Parallel()
	s := startBefore(t, serve(t, alwaysConflict))
	for path, want := range map[string]bool{
		"/api/v1/namespaces/x/status":                         true,
		"/api/v1/namespaces/status/status":                    true,
		"/api/v1/namespaces/status/pods/status/status":        true,
		"/api/v1/nodes/x/status":                              true,
		"/apis/g.test/v1/things/api/status":                   true,
		"/apis/g.test/v1/namespaces/apis/things/v1/status":    true,
		"/api/v1/namespaces/x/configmaps/status":              false,
		"/api/v1/namespaces/status":                           false,
		"/api/v1/nodes/status":                                false,
		"/api/v1/namespaces/x/services/x/proxy/status":        false,
		"/api/v1/nodes/x/proxy/api/v1/namespaces/x/status":    false,
		"/apis/apps/v1/namespaces/x/deployments/status/scale": false,
		"/status": false,
	} {
		answer := s.put(path, y(`metadata: {name: x, resourceVersion: "1"}`)).is(http.StatusConflict)
		equal(t, path+" is a status write", !slices.Contains([]string{"", "returned; reason=not_enabled"}, answer.outcome()), want)
	}
	s.counts(6, "restatus_status_writes_total")
}
