package workload_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"restatus.dev/tests/rig"
)

// startPlainRetry starts a proxy that only hides a status write's 409, and returns a kubeconfig that leads to it.
func startPlainRetry(t *testing.T, upstream *rest.Config) string {
	t.Helper()
	target, err := url.Parse(upstream.Host)
	if err != nil {
		t.Fatal(err)
	}
	transport, err := rest.TransportFor(upstream)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:   func(request *httputil.ProxyRequest) { request.SetURL(target) },
		Transport: plainRetry{transport},
		// Each watch would be logged as broken when the controller is killed.
		ErrorLog: log.New(io.Discard, "", 0),
	})
	t.Cleanup(server.Close)
	kubeconfig, err := rig.KubeconfigFile(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return kubeconfig
}

// plainRetry resends a status under the current resourceVersion, and hands back the server's answer.
type plainRetry struct{ next http.RoundTripper }

func (p plainRetry) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodPut || !strings.HasSuffix(request.URL.Path, "/status") {
		return p.next.RoundTrip(request)
	}
	var object unstructured.Unstructured
	if err := json.NewDecoder(request.Body).Decode(&object); err != nil {
		return nil, err
	}
	for {
		body, err := object.MarshalJSON()
		if err != nil {
			return nil, err
		}
		response, err := p.send(request, http.MethodPut, body)
		if err != nil || response.StatusCode != http.StatusConflict {
			return response, err
		}
		response.Body.Close()
		version, err := p.currentVersion(request)
		if err != nil {
			return nil, err
		}
		object.SetResourceVersion(version)
	}
}

func (p plainRetry) currentVersion(put *http.Request) (string, error) {
	response, err := p.send(put, http.MethodGet, nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GET %s: %s", put.URL.Path, response.Status)
	}
	var current unstructured.Unstructured
	err = json.NewDecoder(response.Body).Decode(&current)
	return current.GetResourceVersion(), err
}

// send makes a request with the address and headers of the original.
func (p plainRetry) send(original *http.Request, method string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(original.Context(), method, original.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = original.Header.Clone()
	// The transport decompresses an answer only if it asked for compression itself.
	request.Header.Del("Accept-Encoding")
	return p.next.RoundTrip(request)
}
