package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

const (
	jsonType     = "application/json"
	protobufType = "application/vnd.kubernetes.protobuf"
	yamlType     = "application/yaml"
)

var (
	encodings     = map[string]string{"JSON": jsonType, "protobuf": protobufType}
	protobufCodec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
)

// client sends single requests and shows the raw answers: it retries nothing and follows no redirect.
// Like client-go it asks for gzip.
type client struct {
	t         *testing.T
	host      string
	header    http.Header
	transport *http.Transport
}

func connect(t *testing.T, config *rest.Config) client {
	t.Helper()
	transport := &http.Transport{TLSClientConfig: tlsConfig(t, config), ForceAttemptHTTP2: true}
	t.Cleanup(transport.CloseIdleConnections)
	c := client{t: t, host: config.Host, header: http.Header{}, transport: transport}
	if config.BearerToken != "" {
		c = c.with("Authorization", "Bearer "+config.BearerToken)
	}
	return c.with("User-Agent", "controller/1.0").speaking(jsonType)
}

func tlsConfig(t *testing.T, config *rest.Config) *tls.Config {
	t.Helper()
	return try(rest.TLSConfigFor(config))(t)
}

// admin talks to the shared API server directly. It is the other writer of most conflicts.
func admin(t *testing.T) client {
	return connect(t, cluster.Admin()).with("User-Agent", "rival/1.0")
}

// with returns a copy that sends these values for a header. With no values, it leaves the header out.
func (c client) with(name string, values ...string) client {
	c.header = c.header.Clone()
	c.header[http.CanonicalHeaderKey(name)] = values
	return c
}

func (c client) speaking(mediaType string) client {
	return c.with("Content-Type", mediaType).with("Accept", mediaType)
}

// under is a copy that puts a prefix before every path.
func (c client) under(prefix string) client {
	c.host += prefix
	return c
}

// tuned returns a copy with a changed transport, and so with connections of its own.
func (c client) tuned(tune func(*http.Transport)) client {
	c.transport = c.transport.Clone()
	tune(c.transport)
	c.t.Cleanup(c.transport.CloseIdleConnections)
	return c
}

func (c client) overHTTP1() client {
	return c.tuned(func(transport *http.Transport) {
		transport.Protocols = &http.Protocols{}
		transport.Protocols.SetHTTP1(true)
		transport.TLSClientConfig.NextProtos = []string{"http/1.1"}
	})
}

var protocols = map[string]func(client) client{
	"HTTP1": client.overHTTP1,
	"HTTP2": func(c client) client { return c },
}

// open returns as soon as the headers of the answer arrive.
func (c client) open(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.host+path, body)
	if err != nil {
		return nil, err
	}
	request.Header = c.header.Clone()
	return c.transport.RoundTrip(request)
}

func (c client) attempt(ctx context.Context, method, path string, body []byte) (reply, error) {
	response, err := c.open(ctx, method, path, bytes.NewReader(body))
	if err != nil {
		return reply{t: c.t}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return reply{t: c.t, Response: response, body: answer}, err
}

func (c client) send(method, path string, body []byte) reply {
	c.t.Helper()
	return try(c.attempt(patient(c.t), method, path, body))(c.t)
}

// inBackground sends a request. If that fails, the reply has no Response.
func (c client) inBackground(method, path string, body doc) <-chan reply {
	result, encoded := make(chan reply, 1), c.encode(body)
	go func() {
		answer, err := c.attempt(c.t.Context(), method, path, encoded)
		if err != nil {
			answer = reply{t: c.t, body: []byte(err.Error())}
		}
		result <- answer
	}()
	return result
}

func (c client) encode(body doc) []byte {
	c.t.Helper()
	if c.header.Get("Content-Type") != protobufType {
		return body.json() // which is YAML too
	}
	typed := try(runtime.Decode(scheme.Codecs.UniversalDeserializer(), body.json()))(c.t)
	return try(runtime.Encode(protobufCodec, typed))(c.t)
}

func (c client) get(path string) reply {
	c.t.Helper()
	return c.send(http.MethodGet, path, nil)
}

func (c client) put(path string, body doc) reply {
	c.t.Helper()
	return c.send(http.MethodPut, path, c.encode(body))
}

func (c client) post(path string, body doc) reply {
	c.t.Helper()
	return c.send(http.MethodPost, path, c.encode(body))
}

func (c client) patch(path string, patch doc) reply {
	c.t.Helper()
	return c.with("Content-Type", "application/merge-patch+json").send(http.MethodPatch, path, patch.json())
}

// whoami is the user that the API server sees, or the status code if it refuses to say.
func (c client) whoami() string {
	c.t.Helper()
	answer := c.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", y(`{apiVersion: authentication.k8s.io/v1, kind: SelfSubjectReview}`))
	if answer.StatusCode != http.StatusCreated {
		return fmt.Sprint(answer.StatusCode)
	}
	return answer.doc().text("status.userInfo.username")
}
