package history

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"restatus.dev/tests/rig"
)

// client sends each request exactly once. client-go would retry some of them without the checker knowing.
type client struct {
	http *http.Client
	// collection is the URL of the race's Tallies, and caller is the User-Agent.
	collection, caller string
}

// response is an HTTP answer, with its Restatus-Outcome header as the outcome.
type response struct {
	code    int
	outcome string
	body    []byte
}

func newClient(config *rest.Config, namespace, caller string) (*client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = caller
	transport, err := rest.HTTPClientFor(config)
	return &client{transport, config.Host + "/apis/" + group + "/v1/namespaces/" + namespace + "/" + plural, caller}, err
}

func (c *client) get(ctx context.Context, name string) (response, error) {
	return c.do(ctx, http.MethodGet, "/"+name, "", nil)
}

func (c *client) create(ctx context.Context, name string) (response, error) {
	return c.do(ctx, http.MethodPost, "", "", object{
		"apiVersion": group + "/v1", "kind": kind, "metadata": map[string]any{"name": name}, "spec": map[string]any{},
	})
}

func (c *client) write(ctx context.Context, name string, a *attempt) (response, error) {
	path := "/" + name
	if a.verb.ofStatus() {
		path += "/status"
	}
	return c.do(ctx, a.verb.method(), path, a.id, a.body)
}

func (c *client) do(ctx context.Context, method, path, id string, body object) (response, error) {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body) // it holds only what JSON can
	}
	request, err := http.NewRequestWithContext(ctx, method, c.collection+path, bytes.NewReader(content))
	if err != nil {
		return response{}, err
	}
	request.Header.Set("Accept", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	} else if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if id != "" {
		request.Header.Set(attemptHeader, id)
	}
	answer, err := c.http.Do(request)
	if err != nil {
		return response{}, err
	}
	defer answer.Body.Close()
	content, err = io.ReadAll(answer.Body)
	return response{answer.StatusCode, answer.Header.Get("Restatus-Outcome"), content}, err
}

// watch keeps a watch open until ctx ends, as a controller's informer would. That brings the cache wait into play.
func (c *client) watch(ctx context.Context) {
	for ctx.Err() == nil {
		// An error only means that restatus is down, or that the race is over.
		_ = rig.Until(ctx, func(attempt context.Context) error {
			listed, err := c.do(attempt, http.MethodGet, "?limit=1", "", nil)
			if err != nil {
				return err
			}
			list, err := decode(listed.body)
			if err != nil {
				return err
			}
			_, err = c.do(attempt, http.MethodGet, "?watch=1&timeoutSeconds=30&resourceVersion="+list.meta().GetResourceVersion(), "", nil)
			return err
		})
	}
}

// decode returns nil for a Status, which is the answer to a delete that removed the object at once.
func decode(body []byte) (object, error) {
	var decoded map[string]any
	if err := json.Unmarshal(body, &decoded); err != nil || decoded["kind"] == "Status" {
		return nil, err
	}
	return decoded, nil
}
