package proxy

import (
	"net/http"
	"testing"
)

// In these tests a change, often the condition Earlier, is stored after the caller's base. If the caller made that
// change itself, its stale write may be meant to undo it, and a merge would silently keep it.

func TestAWriteThatTheCallerHasNotSeenOfItsOwnStopsARescue(t *testing.T) {
	each(t, map[string]func(client, object){
		"PUT": func(c client, o object) { c.put(o.status, o.created.withCondition("Earlier")).ok() },
		"PATCH": func(c client, o object) {
			c.patch(o.status, doc{}.withCondition("Earlier")).ok()
		},
		"PUT in protobuf": func(c client, o object) {
			c.speaking(protobufType).put(o.status, o.created.withCondition("Earlier")).ok()
		},
		"PUT in YAML": func(c client, o object) {
			c.with("Content-Type", yamlType).put(o.status, o.created.withCondition("Earlier")).ok()
		},
		"PUT without a version or UID": func(c client, o object) {
			c.put(o.status, o.created.withCondition("Earlier").with(`metadata: {resourceVersion: null, uid: null}`)).ok()
		},
		"PATCH with an answer in gzip": func(c client, o object) {
			c.patch(o.status, y("%s", ballast).withCondition("Earlier")).ok()
		},
		"rescued PUT": func(c client, o object) {
			o.touch()
			c.put(o.status, o.created.withCondition("Earlier")).rescued()
		},
		"PUT before another client's": func(c client, o object) {
			written := c.put(o.status, o.created.withCondition("Earlier")).ok()
			c.with("User-Agent", "another/1.0").put(o.status, written.withCondition("Other")).ok()
		},
	}, func(t *testing.T, write func(client, object)) {
		s, o := start(t), create(t, services)
		write(s.client, o)
		s.put(o.status, o.created.withCondition("Later")).returned("own_write_unseen")
		s.counts(1, "restatus_conflicts_total", "reason=own_write_unseen", "cause=own_write", "needs=merge")
	})
}

func TestOtherWritesAreNotTheCallersOwn(t *testing.T) {
	each(t, map[string]func(client, object){
		"another User-Agent": func(c client, o object) {
			c.with("User-Agent", "another/1.0").put(o.status, o.read().withCondition("Other")).ok()
		},
		"a dry run":    func(c client, o object) { c.put(o.status+"?dryRun=All", o.read().withCondition("Dry")).ok() },
		"a label edit": func(c client, o object) { c.patch(o.path, y(`metadata: {labels: {a: b}}`)).ok() },
		"a refused write": func(c client, o object) {
			c.patch(o.status, y(`status: {count: 11}`)).is(http.StatusUnprocessableEntity)
		},
		"another object": func(c client, _ object) { c.patch(create(c.t, gadgets).status, y(`status: {count: 1}`)).ok() },
	}, func(t *testing.T, write func(client, object)) {
		s, o := start(t), create(t, gadgets)
		base := s.put(o.status, o.created.withCondition("Seen")).ok()
		write(s.client, o)
		o.addCondition("Earlier")
		s.put(o.status, base.withCondition("Later")).rescued()
		contains(t, o.read().conditions(), "Seen,", "Earlier,Later")
	})
}

func TestAWriteCountsAsOwnBeforeItsAnswerArrives(t *testing.T) {
	each(t, map[string]string{"PUT": jsonType, "PATCH": "application/merge-patch+json"}, func(t *testing.T, mediaType string) {
		s, tap := startTapped(t)
		o := create(t, widgets)
		applied, lose := make(chan struct{}), make(chan struct{})
		tap.on(firstWrite, func(e exchange) {
			e.apply()
			close(applied)
			receive(t, "the second write", lose)
			panic(http.ErrAbortHandler)
		})
		method, body := http.MethodPut, o.created
		if mediaType != jsonType {
			method, body = http.MethodPatch, doc{}
		}
		first := s.with("Content-Type", mediaType).inBackground(method, o.status, body.withCondition("Earlier"))
		receive(t, "the first write", applied)
		s.put(o.status, o.created.withCondition("Later")).returned("own_write_unseen")

		close(lose)
		receive(t, "the lost answer", first)
		s.put(o.status, o.created.withCondition("Later")).returned("own_write_unseen")
	})
}

func TestAWriteThroughAnotherAPIVersionIsOwnToo(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, gadgets)
	s.patch(inV2(o.status), doc{}.withCondition("Earlier")).ok()
	s.put(o.status, o.created.withCondition("Later")).returned("own_write_unseen")
}

func TestARestartDoesNotHideAnOwnWrite(t *testing.T) {
	each(t, map[string]func(client, object, doc){
		"that added a condition": func(c client, o object, base doc) { c.put(o.status, base.withCondition("Earlier")).ok() },
		// Such a write leaves no new time in managedFields.
		"that only removed a field": func(c client, o object, _ doc) { c.patch(o.status, y(`status: {conditions: null}`)).ok() },
		// The other writer takes the whole list over, and with it the caller's entry in managedFields.
		"that another writer followed": func(c client, o object, base doc) {
			c.put(o.status, base.withCondition("Earlier")).ok()
			o.addCondition("Theirs")
		},
	}, func(t *testing.T, write func(client, object, doc)) {
		s, o := start(t), create(t, widgets)
		base := o.addCondition("Old")
		write(s.client, o, base)
		theirs := o.read()
		s.restart()
		s.put(o.status, base.withCondition("Later")).returned("own_write_unseen")
		equal(t, "the stored object", o.read(), theirs)
	})
}

func TestAWriteByTheCallersFieldManagerBeforeTheFirstStartIsOwn(t *testing.T) {
	each(t, map[string]string{"by its User-Agent": "", "by name": "?fieldManager=named"}, func(t *testing.T, query string) {
		o := create(t, widgets)
		connect(t, cluster.Admin()).put(o.status+query, o.created.withCondition("Earlier")).ok()
		s := start(t)
		s.put(o.status+query, o.created.withCondition("Later")).returned("own_write_unseen")
		s.counts(1, "restatus_conflicts_total", "cause=own_write")
	})
}

func TestAnotherManagersWriteBeforeARestartIsStillRescued(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	o.addCondition("Theirs")
	s.restart()
	s.put(o.status, o.created.withCondition("Ours")).rescued()
	equal(t, "conditions", o.read().conditions(), "Theirs,Ours")
}

func TestAnEditThroughAnotherSubresourceIsOwnToo(t *testing.T) {
	t.Parallel()
	s, o := start(t, everyScope), create(t, deployments)
	s.patch(o.path+"/scale", y(`spec: {replicas: 5}`)).ok()
	s.put(o.path, o.created.with(finalizer)).returned("own_write_unseen")
}

func TestAWriteThatChangedNothingIsNotOwn(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets, finalizer)
	o.addCondition("Theirs")
	s.patch(o.path, y(finalizer)).ok()
	s.put(o.status, o.created.withCondition("Ours")).rescued()
}

// The API server can store a write after its sender has given up on it, and so after that sender's next write.
func TestAnOwnWriteThatLandsLateIsNotTakenForAnotherWriters(t *testing.T) {
	t.Parallel()
	s, tap := startTapped(t)
	o := create(t, widgets)
	tap.on(firstWrite, func(e exchange) { hangUp(e.Request) })
	late := doc{}.withCondition("Busy")
	s.patch(o.status, late).is(http.StatusBadGateway)
	base := s.patch(o.status, y(`status: {count: 1}`)).ok()
	o.rival.with("User-Agent", "controller/1.0").patch(o.status, late).ok()

	// The controller means to be no longer busy. A merge would keep that condition.
	s.put(o.status, base.withCondition("Done")).returned("own_write_unseen")
}
