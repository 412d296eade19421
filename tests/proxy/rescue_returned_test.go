package proxy

import (
	"net/http"
	"testing"
)

func TestARecreatedObjectIsNotWrittenEvenByOverwrite(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		old := create(t, w.kind)
		old.remove()
		successor := create(t, w.kind, "metadata: {name: "+old.name+"}")
		ours := old.created.withCondition("Ours")
		for _, strategy := range []string{"safe", "overwrite"} {
			caller := start(t, "--strategy", strategy).speaking(w.encoding)
			caller.put(old.status, ours).returned("recreated")
			// If the caller leaves the UID out, only the base shows that the object was re-created.
			caller.put(old.status, ours.with(`metadata: {uid: null}`)).returned("recreated")
		}
		equal(t, "the new object", successor.read(), successor.created)
	})
}

func TestAnObjectRecreatedJustBeforeTheRetryIsNotWritten(t *testing.T) {
	t.Parallel()
	s, tap := startTapped(t, "--strategy", "overwrite")
	o := create(t, widgets)
	tap.on(retry, func(e exchange) {
		tap.on(retry, nil)
		o.remove()
		create(t, widgets, "metadata: {name: "+o.name+"}")
		e.forward()
	})
	s.put(o.status, o.staleWrite().with(`metadata: {uid: null}`)).returned("recreated")
	equal(t, "conditions", o.read().conditions(), "")
}

func TestADeletedObjectAnswersAsItDoesDirectly(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		o := create(t, w.kind)
		o.remove()
		ours := o.created.withCondition("Ours")
		direct := o.rival.speaking(w.encoding).put(o.status, ours)
		proxied := start(t).speaking(w.encoding).put(o.status, ours).is(direct.StatusCode)
		equal(t, "body", string(proxied.body), string(direct.body))
		o.rival.get(o.path).is(http.StatusNotFound)
	})
}

func TestAnObjectDeletedAfterTheConflictIsGone(t *testing.T) {
	t.Parallel()
	s, tap := startTapped(t)
	o := create(t, widgets)
	tap.on(firstWrite, func(e exchange) {
		conflict := e.apply()
		o.remove()
		e.answer(conflict)
	})
	s.put(o.status, o.staleWrite()).returned("gone")
	o.rival.get(o.path).is(http.StatusNotFound)
}

func TestAnObjectThatNeverHoldsStillExhaustsTheAttempts(t *testing.T) {
	t.Parallel()
	s, tap := startTapped(t)
	o := create(t, widgets)
	tap.on(retry, func(e exchange) {
		o.touch()
		e.forward()
	})
	s.put(o.status, o.staleWrite()).returned("exhausted")
	equal(t, "conditions", o.read().conditions(), "")
	// Fewer than five if the machine is so slow that the time runs out first.
	if retries := len(tap.requests(retry)); retries < 2 || retries > 5 {
		t.Errorf("%d retries, want 2 to 5", retries)
	}
	equal(t, "reads of the base", len(tap.requests(readBase)), 1)
}

func TestAnInvalidStatusSurfacesOnTheNextFreshWrite(t *testing.T) {
	invalid := map[string]string{"gadgets": `status: {count: 11}`, "deployments": `status: {replicas: -1}`}
	each(t, map[string]wire{"JSON": {gadgets, jsonType}, "protobuf": {deployments, protobufType}}, func(t *testing.T, w wire) {
		caller, o := start(t).speaking(w.encoding), create(t, w.kind)
		direct := o.rival.speaking(w.encoding)
		fresh := o.touch().with("%s", invalid[w.resource])
		stale := o.created.with("%s", invalid[w.resource])

		equal(t, "the 409", caller.put(o.status, stale).returned("rejected").body, direct.put(o.status, stale).body)
		equal(t, "the 422", caller.put(o.status, fresh).is(http.StatusUnprocessableEntity).body, direct.put(o.status, fresh).body)
	})
}

func TestAForbiddenWriteSurfaces(t *testing.T) {
	t.Parallel()
	reader, o := newAccount(t, may("get", "widgets"), may("list", "widgets")), create(t, widgets)
	ours := o.staleWrite()
	answer := startBefore(t, reader.Config).put(o.status, ours).is(http.StatusForbidden)
	equal(t, "the 403", answer.doc(), connect(t, reader.Config).put(o.status, ours).doc())
}

func TestAStatusInAnotherEncodingIsForwardedButNotRescued(t *testing.T) {
	t.Parallel()
	caller, o := start(t).speaking(yamlType), create(t, widgets)
	caller.put(o.status, o.staleWrite()).returned("encoding")
	// The answer could not be given in YAML either.
	caller.with("Content-Type", jsonType).put(o.status, o.staleWrite()).returned("encoding")
	equal(t, "conditions", caller.put(o.status, o.read().withCondition("Fresh")).ok().conditions(), "Fresh")
}

func TestAVersionThatTheObjectNeverHadIsNoBase(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	between := create(t, widgets).created
	o.touch()
	s.put(o.status, o.created.withCondition("Ours").withVersionOf(between)).returned("no_base")
	equal(t, "conditions", o.read().conditions(), "")
}

func TestByDefaultOnlyAStatusPutWithAVersionIsRetried(t *testing.T) {
	t.Parallel()
	s, tap := startTapped(t, "--strategy", "overwrite")
	o := create(t, services)
	ours := o.staleWrite()

	s.put(o.path, ours).is(http.StatusConflict)
	s.patch(o.path, ours).is(http.StatusConflict)
	s.patch(o.status, ours).is(http.StatusConflict)
	s.put(o.status, ours.with(`metadata: {resourceVersion: null, uid: another}`)).is(http.StatusConflict)

	equal(t, "writes that reached the server", len(tap.requests(firstWrite, dryRun, retry)), 4)
	equal(t, "conditions", o.read().conditions(), "")
	eventually(t, "conflicts counted", 4, func() int {
		return s.metric("restatus_other_conflicts_total", "resource=services") + s.metric("restatus_conflicts_total", "outcome=returned")
	})
}

func TestAStatusPutWithoutAVersionIsForwarded(t *testing.T) {
	t.Parallel()
	o := create(t, services)
	start(t).put(o.status, o.staleWrite().with(`metadata: {resourceVersion: null}`)).ok()
	equal(t, "conditions", o.read().conditions(), "Ours")
}
