package proxy

import (
	"strconv"
	"testing"
)

// until reads on to the event of this version, and returns the types and versions of the events before it.
func (s stream) until(version doc) (events []string) {
	s.t.Helper()
	for {
		event := s.next()
		if event.text("object.metadata.resourceVersion") == version.version() && event.text("type") != "BOOKMARK" {
			return events
		}
		events = append(events, event.text("type")+" "+event.text("object.metadata.resourceVersion"))
	}
}

// nextChange is the next event that is not one of the server's own bookmarks.
func (s stream) nextChange() doc {
	s.t.Helper()
	for {
		if event := s.next(); event.text("type") != "BOOKMARK" {
			return event
		}
	}
}

func bookmarked(from doc) string { return "allowWatchBookmarks=true&resourceVersion=" + from.version() }

func TestAnEchoRepeatsTheLatestEventAndThenTheWatchsVersion(t *testing.T) {
	t.Parallel()
	s, namespace := start(t), newNamespace(t)
	o := admin(t).create(namespace, widgets)
	events := s.watch(o.collection, bookmarked(o.created))
	rescuedOver(s.client, o, widgets.specEdit)
	latest := o.touch()
	other := admin(t).create(namespace, widgets).created
	events.until(other)

	echo := events.nextChange()
	equal(t, "the echo", echo, doc{"type": "MODIFIED", "object": map[string]any(latest)})
	bookmark := events.next()
	bookmark.has(t, `{type: BOOKMARK, object: {apiVersion: proxy.test/v1, kind: Widget}}`)
	if number := func(d doc) int { return try(strconv.Atoi(d.version()))(t) }; number(asDoc(bookmark["object"])) < number(other) {
		t.Errorf("the bookmark %v takes the watch back before %s", bookmark, other.version())
	}
	equal(t, "the second echo", events.nextChange(), echo)
}

func TestARetryThatChangedNothingIsEchoedToo(t *testing.T) {
	t.Parallel()
	s, o := start(t), admin(t).create(newNamespace(t), widgets)
	theirs := o.editSpec()
	events := s.watch(o.collection, bookmarked(theirs))
	equal(t, "the answer's version", s.put(o.status, o.created).rescued().version(), o.created.version())
	equal(t, "the echo", asDoc(events.nextChange()["object"]), theirs)
}

func TestAWatchThatIsResumedTakesOverTheEcho(t *testing.T) {
	t.Parallel()
	s, o := start(t), admin(t).create(newNamespace(t), widgets)
	first := s.watch(o.collection, bookmarked(o.created)+"&timeoutSeconds=2")
	rescuedOver(s.client, o, widgets.specEdit)
	var last doc
	for event := (doc{}); first.events.Decode(&event) == nil; event = (doc{}) {
		last = asDoc(event["object"])
	}
	equal(t, "the echo", asDoc(s.watch(o.collection, bookmarked(last)).nextChange()["object"]), o.read())
}

func TestWhichWatchesGetNoEcho(t *testing.T) {
	type quiet struct {
		agent, query string
		then         func(sidecar, object)
	}
	each(t, map[string]quiet{
		"one that takes no bookmarks": {"controller/1.0", "allowWatchBookmarks=false&", func(sidecar, object) {}},
		"another program's":           {"another/1.0", "", func(sidecar, object) {}},
		"any, after a true answer":    {"controller/1.0", "", func(s sidecar, o object) { s.put(o.status, o.read().withCondition("Next")).ok() }},
		"any, after a deletion":       {"controller/1.0", "", func(_ sidecar, o object) { o.remove() }},
	}, func(t *testing.T, c quiet) {
		s, namespace := start(t), newNamespace(t)
		o, clock := admin(t).create(namespace, widgets), admin(t).create(newNamespace(t), widgets)
		events := s.with("User-Agent", c.agent).watch(o.collection, c.query+bookmarked(o.created))
		ticks := s.watch(clock.collection, bookmarked(clock.created))
		rescuedOver(s.client, o, widgets.specEdit)
		c.then(s, o)
		events.until(admin(t).create(namespace, widgets).created)

		// Two echoes of a later answer show that the time for two of this one has passed.
		rescuedOver(s.client, clock, widgets.specEdit)
		for range 3 {
			ticks.until(clock.read())
		}
		for _, event := range events.until(admin(t).create(namespace, widgets).created) {
			lacks(t, event, "MODIFIED")
		}
	})
}
