package proxy

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

// timeouts is how many answers were held for the full time.
func (s sidecar) timeouts() int {
	s.t.Helper()
	return s.metric("restatus_cache_wait_seconds_count", "outcome=timeout")
}

func cachedVersion(store cache.Store, of doc) string {
	item, _, _ := store.GetByKey(of.text("metadata.namespace") + "/" + of.text("metadata.name"))
	if service, ok := item.(*corev1.Service); ok {
		return service.ResourceVersion
	}
	return ""
}

func TestAnAnswerWaitsForAWatchThatMustShowTheWrite(t *testing.T) {
	putStatus := func(c client, o object) { c.put(o.status, o.created.withCondition("Ours")).ok() }
	type covered struct {
		watch func(object) string // a path, up to its resourceVersion
		write func(client, object)
	}
	inNamespace := func(o object) string { return o.collection + "?watch=true" }
	each(t, map[string]covered{
		"in its namespace":   {inNamespace, putStatus},
		"in all namespaces":  {func(object) string { return gadgets.root + "/gadgets?watch=1" }, putStatus},
		"in another version": {func(o object) string { return inV2(inNamespace(o)) }, putStatus},
		"by labels": {func(o object) string {
			return inNamespace(o) + "&labelSelector=" + url.QueryEscape("app in (a, b),!old,tier!=db")
		}, putStatus},
		"by name":          {func(o object) string { return inNamespace(o) + "&fieldSelector=metadata.name%3D" + o.name }, putStatus},
		"a patch":          {inNamespace, func(c client, o object) { c.patch(o.path, y("%s", gadgets.specEdit)).ok() }},
		"a whole update":   {inNamespace, func(c client, o object) { c.put(o.path, o.created.with("%s", gadgets.specEdit)).ok() }},
		"a create":         {inNamespace, func(c client, o object) { c.create(o.created.text("metadata.namespace"), gadgets) }},
		"a 200 KiB object": {inNamespace, func(c client, o object) { c.patch(o.path, y("%s", ballast)).ok() }},
		"a rescue":         {inNamespace, func(c client, o object) { c.put(o.status, o.staleWrite()).rescued() }},
		"a returned 409, for their version": {inNamespace, func(c client, o object) {
			o.editStatus(`count: 1`)
			c.put(o.status, o.created.with(`status: {count: 2}`)).returned("state_changed")
		}},
	}, func(t *testing.T, c covered) {
		s, tap := startTapped(t, alwaysWait)
		tap.freezeWatches()
		o := admin(t).create(newNamespace(t), gadgets, `metadata: {labels: {app: a}}`)
		s.stream(patient(t), c.watch(o)+"&resourceVersion="+o.created.version())

		began := time.Now()
		c.write(s.client, o)
		if held := time.Since(began); held < 90*time.Millisecond {
			t.Errorf("answered after %v, before the watch showed the write or the wait ran out", held)
		}
		eventually(t, "timeouts", 1, s.timeouts)
	})
}

func TestAnAnswerDoesNotWaitForAWatchThatNeedNotShowTheWrite(t *testing.T) {
	type uncovered struct {
		kind
		flags, query string
		write        func(client, object)
	}
	label := func(c client, o object) { c.patch(o.path, y(`metadata: {labels: {written: a}}`)).ok() }
	events := kind{root: "/api/v1", resource: "events", template: `{apiVersion: v1, kind: Event}`}
	each(t, map[string]uncovered{
		"a label selector that excludes it": {widgets, "", "&labelSelector=app%3Db", label},
		"a set selector that excludes it":   {widgets, "", "&labelSelector=app+notin+(a)", label},
		"another name":                      {widgets, "", "&fieldSelector=metadata.name%3Dother", label},
		"a field that we cannot judge":      {services, "", "&fieldSelector=metadata.name!%3Dother,spec.type%3DNodePort", label},
		"initial events not yet ended":      {widgets, "", "&" + watchList, label},
		"another namespace":                 {widgets, "", "", func(c client, _ object) { label(c, create(c.t, widgets)) }},
		"another resource":                  {widgets, "", "", func(c client, o object) { c.create(o.created.text("metadata.namespace"), gadgets) }},
		"another prefix":                    {widgets, "", "", func(c client, o object) { label(c.under("/clusters/x"), o) }},
		"a write that changes nothing":      {widgets, "", "", func(c client, o object) { c.put(o.status, o.created).ok() }},
		"a dry run":                         {widgets, "", "", func(c client, o object) { c.put(o.status+"?dryRun=All", o.touch().withCondition("Dry")).ok() }},
		"a Lease":                           {leases, "", "", label},
		"an Event":                          {events, "", "", label},
		"--no-cache-wait":                   {widgets, "--no-cache-wait", "", label},
		"--strategy observe":                {widgets, "--strategy observe", "", label},
	}, func(t *testing.T, u uncovered) {
		tap, namespace := newTap(t, "/clusters/x"), newNamespace(t)
		tap.freezeWatches()
		s, patches := startBefore(t, tap.config, strings.Fields(alwaysWait+" "+u.flags)...), []string{`metadata: {labels: {app: a}}`}
		if u.kind == events {
			patches = append(patches, "involvedObject: {namespace: "+namespace+"}")
		}
		o := admin(t).create(namespace, u.kind, patches...)
		if u.kind == services {
			// Servers before 1.31 know no such field, and would refuse the watch.
			tap.on(watching, func(e exchange) { flush(e.w); <-e.Context().Done() })
		}
		s.watch(o.collection, "resourceVersion="+o.created.version()+u.query)

		u.write(s.client, o)
		equal(t, "timeouts", s.timeouts(), 0)
	})
}

func TestAWatchThatReconnectsHoldsNothingUp(t *testing.T) {
	t.Parallel()
	s, tap := startTapped(t, alwaysWait)
	tap.freezeWatches()
	o := create(t, widgets)
	must(t, s.watch(o.collection, o.following()).Close())
	s.counts(0, "restatus_open_watches")
	written := s.put(o.status, o.created.withCondition("Unwatched")).ok()

	// The new watch starts at that write, and so will never show it.
	s.watch(o.collection, o.following())
	s.put(o.status, written).ok()
	equal(t, "timeouts", s.timeouts(), 0)

	s.put(o.status, written.withCondition("Watched")).ok()
	eventually(t, "timeouts", 1, s.timeouts)
}

func TestAClientThatReadsItsWatchOnlyAfterWritingIsNotHeldUp(t *testing.T) {
	each(t, protocols, func(t *testing.T, protocol func(client) client) {
		const writes = 20
		s, o := start(t, alwaysWait), create(t, widgets, ballast)
		caller := protocol(s.client).tuned(smallWindow)
		events, versions := caller.watch(o.collection, o.following()), []doc{o.created}
		for i := range writes {
			versions = append(versions, caller.put(o.status, versions[i].with(`status: {step: %d}`, i)).ok())
		}
		if timeouts := s.timeouts(); timeouts > writes/2 {
			t.Errorf("%d of %d writes waited the full time", timeouts, writes)
		}
		for _, version := range versions[1:] {
			equal(t, "the next event", asDoc(events.next()["object"]).version(), version.version())
		}
	})
}

// smallWindow makes an unread HTTP/2 stream push back after 64 KiB instead of Go's 4 MiB.
func smallWindow(transport *http.Transport) {
	transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}
}

// fabric8 watches in this way.
func TestAnAnswerWaitsForAWatchOverAWebSocket(t *testing.T) {
	t.Parallel()
	s, o := start(t), admin(t).create(newNamespace(t), widgets, ballast)
	socket := s.webSocket(o.collection + "?watch=true&" + o.following())
	go func() { _, _ = io.Copy(io.Discard, socket.reader) }()
	eventually(t, "a wait that saw the write go by", true, func() bool {
		s.put(o.status, o.read().withCondition(unique("Step")).withVersionOf(o.staleWrite())).rescued()
		return s.metric("restatus_cache_wait_seconds_count", "outcome=reached") > 0
	})
}
