package history

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
)

// attemptHeader names the attempt that a request belongs to. restatus repeats a caller's headers in its
// retries. A tag in the object would also identify the attempt, but would change which writes conflict.
const attemptHeader = "History-Attempt"

// commit is a write that the API server accepted.
type commit struct {
	// attempt is the ID from the header. A creation has none.
	attempt string
	created bool
	// stored is the server's own answer. It is nil if a delete removed the object at once.
	stored *version
}

// gone says that the commit removed the object, by a delete or by taking its last finalizer.
func (c commit) gone() bool {
	if c.stored == nil {
		return true
	}
	for f := range c.stored.fields {
		if f.place == inFinalizers {
			return false
		}
	}
	return c.stored.fields[deleting] != ""
}

// recorder sits in front of the API server, and notes every write that the server accepts, whoever sent it.
// So the checker knows what became of a write even if the answer was rewritten or lost.
type recorder struct {
	logs map[string]*objectLog
	// fail reports that the record can no longer be trusted.
	fail func(error)
}

// objectLog has the commits for one object name. Its lock is held while a write is at the server, so the commits
// are in the server's order. Reads do not take the lock, so they can still race with writes.
type objectLog struct {
	sync.Mutex
	commits []commit
}

func newRecorder(fail func(error)) *recorder {
	r := &recorder{map[string]*objectLog{}, fail}
	for i := range mixes {
		r.logs[objectName(i)] = &objectLog{}
	}
	return r
}

// roundTripFunc lets a function serve as an http.RoundTripper.
type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// wrap records the writes that go through a transport to the API server.
func (r *recorder) wrap(server http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(request *http.Request) (*http.Response, error) {
		if request.Method == http.MethodGet || !strings.Contains(request.URL.Path, plural) || request.URL.Query().Has("dryRun") {
			return server.RoundTrip(request)
		}
		return r.record(server, request)
	})
}

func (r *recorder) record(server http.RoundTripper, request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	name := path.Base(strings.TrimSuffix(request.URL.Path, "/status"))
	if request.Method == http.MethodPost {
		created, err := decode(body)
		if err != nil {
			return nil, err
		}
		name = created.meta().GetName()
	}
	log := r.logs[name]
	log.Lock()
	defer log.Unlock()
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	// From here the write runs to its end even if its sender is killed, or nobody would know its result.
	request = request.Clone(context.WithoutCancel(request.Context()))
	request.Body = io.NopCloser(bytes.NewReader(body))
	request.Header.Del("Accept-Encoding")
	answer, err := log.send(server, request)
	if err != nil {
		r.fail(fmt.Errorf("the result of %s %s is unknown: %w", request.Method, request.URL.Path, err))
	}
	return answer, err
}

func (l *objectLog) send(server http.RoundTripper, request *http.Request) (*http.Response, error) {
	answer, err := server.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode >= http.StatusInternalServerError {
		return nil, fmt.Errorf("%s: %s", answer.Status, body)
	}
	if answer.StatusCode < http.StatusMultipleChoices {
		stored, err := decode(body)
		if err != nil {
			return nil, err
		}
		accepted := commit{attempt: request.Header.Get(attemptHeader), created: answer.StatusCode == http.StatusCreated}
		if stored != nil {
			accepted.stored = stored.version()
		}
		l.commits = append(l.commits, accepted)
	}
	copied := *answer
	copied.Body = io.NopCloser(bytes.NewReader(body))
	return &copied, nil
}

// current is the version that is stored now, or nil if the object is gone.
func (r *recorder) current(name string) *version {
	log := r.logs[name]
	log.Lock()
	defer log.Unlock()
	if len(log.commits) == 0 || log.commits[len(log.commits)-1].gone() {
		return nil
	}
	return log.commits[len(log.commits)-1].stored
}

// commits waits for the writes that are at the server, and returns the record for each name.
func (r *recorder) commits() map[string][]commit {
	all := map[string][]commit{}
	for name, log := range r.logs {
		log.Lock()
		all[name] = log.commits
		log.Unlock()
	}
	return all
}
