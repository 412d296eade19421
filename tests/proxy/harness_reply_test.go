package proxy

import (
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// reply is a whole answer. Its checks end the test on an unexpected code.
type reply struct {
	*http.Response
	t    *testing.T
	body []byte
}

func (r reply) doc() doc {
	r.t.Helper()
	body := r.body
	switch mediaType := r.Header.Get("Content-Type"); {
	case strings.HasPrefix(mediaType, protobufType):
		typed, kind, err := protobufCodec.Decode(body, nil, nil)
		must(r.t, err)
		typed.GetObjectKind().SetGroupVersionKind(*kind)
		body = doc(try(runtime.DefaultUnstructuredConverter.ToUnstructured(typed))(r.t)).json()
	case strings.HasPrefix(mediaType, yamlType):
		body = try(yaml.YAMLToJSON(body))(r.t)
	}
	return try(parse(body))(r.t)
}

func (r reply) outcome() string { return r.Header.Get("Restatus-Outcome") }

func (r reply) is(code int) reply {
	r.t.Helper()
	if r.Response == nil {
		r.t.Fatalf("want %d, got no answer: %s", code, r.body)
	}
	if r.StatusCode != code {
		r.t.Fatalf("%s %s: want %d, got %d (outcome %q): %.600q", r.Request.Method, r.Request.URL.Path, code, r.StatusCode, r.outcome(), r.body)
	}
	return r
}

// ok expects a 200 that met no conflict, and returns its object.
func (r reply) ok() doc {
	r.t.Helper()
	equal(r.t, "outcome", r.is(http.StatusOK).outcome(), "")
	return r.doc()
}

func (r reply) rescued() doc {
	r.t.Helper()
	equal(r.t, "outcome", r.is(http.StatusOK).outcome(), "rescued")
	return r.doc()
}

func (r reply) returned(reason string) reply {
	r.t.Helper()
	equal(r.t, "outcome", r.is(http.StatusConflict).outcome(), "returned; reason="+reason)
	return r
}

// isStatus checks that the body is a Status with the answer's code, which client-go needs to recognise the error.
func (r reply) isStatus() reply {
	r.t.Helper()
	r.doc().has(r.t, `{apiVersion: v1, kind: Status, status: Failure, code: %d}`, r.StatusCode)
	return r
}
