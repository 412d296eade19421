package history

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
)

// handOutTheStoredVersion is a faulty proxy: it puts the stored resourceVersion into each rescued answer.
// After a hidden answer there is no fence, so the caller's stale copy then passes for a current one.
func handOutTheStoredVersion(restatus http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(request *http.Request) (*http.Response, error) {
		answer, err := restatus.RoundTrip(request)
		if err != nil || answer.Header.Get("Restatus-Outcome") != "rescued" {
			return answer, err
		}
		rescued, err := readObject(answer)
		if err != nil {
			return nil, err
		}
		get := request.Clone(request.Context())
		get.Method, get.Body, get.GetBody, get.ContentLength = http.MethodGet, nil, nil, 0
		get.URL.Path = strings.TrimSuffix(get.URL.Path, "/status")
		got, err := restatus.RoundTrip(get)
		if err != nil {
			return nil, err
		}
		stored, err := readObject(got)
		if err != nil {
			return nil, err
		}
		if stored != nil {
			rescued.meta().SetResourceVersion(stored.meta().GetResourceVersion())
		}
		body, err := json.Marshal(rescued)
		answer.Body = io.NopCloser(bytes.NewReader(body))
		return answer, err
	})
}

func readObject(answer *http.Response) (object, error) {
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if err != nil {
		return nil, err
	}
	return decode(body)
}

// hideOwnWrites is a faulty proxy: it gives each request a caller of its own. restatus then takes a
// writer's earlier writes for someone else's, and finds none of its fences, as if it forgot both.
func hideOwnWrites(restatus http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(request *http.Request) (*http.Response, error) {
		request = request.Clone(request.Context())
		request.Header.Set("User-Agent", "caller/"+request.Header.Get(attemptHeader))
		return restatus.RoundTrip(request)
	})
}

func TestTheCheckerCatchesAProxyThatHandsOutTheStoredVersion(t *testing.T) {
	wantCaught(t, Options{StandIn: handOutTheStoredVersion}, Unearned, Edit, Deletion)
}

func TestTheCheckerCatchesAProxyThatForgetsOwnWritesAndFences(t *testing.T) {
	wantCaught(t, Options{Args: setting{"disjoint", true}.args(), StandIn: hideOwnWrites}, Dropped, Twice, Edit, Deletion)
}
