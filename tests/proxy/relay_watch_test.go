package proxy

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"testing"
	"time"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// stream is an open watch. Nothing is read from it until the test says so.
type stream struct {
	t *testing.T
	io.ReadCloser
	events *json.Decoder
}

func (c client) watch(collection, query string) stream {
	c.t.Helper()
	return c.stream(patient(c.t), collection+"?watch=true&"+query)
}

func (c client) stream(ctx context.Context, path string) stream {
	c.t.Helper()
	response := try(c.open(ctx, http.MethodGet, path, nil))(c.t)
	c.t.Cleanup(func() { _ = response.Body.Close() })
	reply{t: c.t, Response: response}.is(http.StatusOK)
	events := json.NewDecoder(response.Body)
	events.UseNumber()
	return stream{c.t, response.Body, events}
}

// following is the query of a watch on this object alone, from its current version.
func (o object) following() string {
	return "fieldSelector=metadata.name%3D" + o.name + "&resourceVersion=" + o.read().version()
}

func (s stream) next() (event doc) {
	s.t.Helper()
	must(s.t, s.events.Decode(&event))
	return event
}

// reaches reads on until the event of this version.
func (s stream) reaches(version doc) {
	s.t.Helper()
	for s.next().text("object.metadata.resourceVersion") != version.version() {
	}
}

// end reads to the end, and returns nil if that was a clean one.
func (s stream) end() error {
	_, err := io.Copy(io.Discard, s)
	return err
}

// serviceCache runs a real informer on a namespace's Services, and returns once it has synced.
func serviceCache(t *testing.T, config *rest.Config, namespace string) cache.Store {
	t.Helper()
	factory := informers.NewSharedInformerFactoryWithOptions(kubernetes.NewForConfigOrDie(config), 0, informers.WithNamespace(namespace))
	informer := factory.Core().V1().Services().Informer()
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	eventually(t, "the informer's sync", true, informer.HasSynced)
	return informer.GetStore()
}

// slowWatches passes each part of a watch through gate, after the headers.
func (p *tap) slowWatches(gate func(context.Context)) {
	p.on(watching, func(e exchange) {
		e.w = gatedWriter{e.w, func() { gate(e.Context()) }}
		e.forward()
	})
}

// freezeWatches lets watches open, but never show an event.
func (p *tap) freezeWatches() { p.slowWatches(func(ctx context.Context) { <-ctx.Done() }) }

// gatedWriter sends the headers at once, and calls gate before each part of the body.
type gatedWriter struct {
	http.ResponseWriter
	gate func()
}

func (g gatedWriter) WriteHeader(code int) {
	g.ResponseWriter.WriteHeader(code)
	g.Flush()
}

func (g gatedWriter) Write(data []byte) (int, error) {
	g.gate()
	return g.ResponseWriter.Write(data)
}

func (g gatedWriter) Flush() { flush(g.ResponseWriter) }

// lag is how far a slow watch trails a write's answer: well inside the 100 ms that the proxy waits.
const lag = 25 * time.Millisecond

const watchList = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"

func TestWatchListsAreServed(t *testing.T) {
	t.Parallel()
	for _, c := range []client{admin(t), start(t).client} {
		o := admin(t).create(newNamespace(t), widgets)
		events := c.watch(o.collection, watchList)
		events.next().has(t, `{type: ADDED, object: {metadata: {name: %s}}}`, o.name)
		events.next().has(t, `{type: BOOKMARK, object: {metadata: {annotations: {k8s.io/initial-events-end: "true"}}}}`)
		events.reaches(o.touch())
	}
}

func TestAWatchShowsTheSameBytesAsDirectly(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		s, o := start(t), create(t, services)
		path := o.collection + "?watch=true&timeoutSeconds=3&" + o.following()
		o.edit("%s", ballast)
		o.addCondition("Ready")
		o.remove()

		var answers []<-chan reply
		for _, c := range []client{o.rival, s.client, s.overHTTP1()} {
			answers = append(answers, c.with("Accept", encoding).inBackground(http.MethodGet, path, nil))
		}
		direct := receive(t, "the direct watch", answers[0]).is(http.StatusOK)
		contains(t, string(direct.body), "MODIFIED", "DELETED")
		for _, answer := range answers[1:] {
			proxied := receive(t, "the proxied watch", answer).is(http.StatusOK)
			equal(t, "Content-Type", proxied.Header.Get("Content-Type"), direct.Header.Get("Content-Type"))
			equal(t, "events", string(proxied.body), string(direct.body))
		}
	})
}

func TestAWatchThatTheClientClosesIsClosedUpstream(t *testing.T) {
	each(t, protocols, func(t *testing.T, protocol func(client) client) {
		s, tap := startTapped(t)
		o := create(t, widgets)
		events := protocol(s.client).watch(o.collection, o.following())
		s.counts(1, "restatus_open_watches")
		equal(t, "Accept-Encoding asks for gzip", tap.requests(watching)[0].Header.Get("Accept-Encoding") == "gzip", false)

		must(t, events.Close())
		receive(t, "the end of the upstream watch", tap.requests(watching)[0].Context().Done())
		s.counts(0, "restatus_open_watches")
	})
}
