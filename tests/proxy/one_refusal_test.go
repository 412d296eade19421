package proxy

import (
	"net/http"
	"testing"
)

// A controller often updates the object and then, deferred, the status of the same copy.
func TestARefusedUpdateDoesNotOpenTheStatusToTheSameCopy(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		caller, o := start(t).speaking(w.encoding), create(t, w.kind)
		stale := rescuedOver(caller, o, func() {
			o.edit("%s", w.specEdit)
			o.addCondition("Theirs")
		})
		caller.put(o.path, stale).is(http.StatusConflict)
		caller.put(o.status, stale).is(http.StatusConflict)
		equal(t, "conditions", o.read().conditions(), "Theirs,Ours")
	})
}

// Each patch carries the guard on to a new version, which must not give it a new refusal.
func TestADeliberateRevertGetsThroughThoughEachReconcilePatchesFirst(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		caller, o := start(t).speaking(w.encoding), create(t, w.kind)
		rescuedOver(caller, o, func() { o.edit("%s", w.specEdit) })
		for round, code := range []int{http.StatusConflict, http.StatusOK} {
			fresh := caller.patch(o.path, y(`metadata: {annotations: {round: "%d"}}`, round)).ok()
			caller.put(o.path, fresh.set("spec", o.created["spec"])).is(code)
		}
		equal(t, "spec", o.read()["spec"], o.created["spec"])
	})
}

func TestAStaleCopyIsCaughtThoughItsClientDroppedAZeroFromANamelessEntry(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets, `spec: {rules: [{host: a, tls: false}]}`)
	stale := rescuedOver(s.client, o, func() { o.edit(`spec: {rules: [{host: b}]}`) })
	s.put(o.path, stale.with(`spec: {rules: [{host: a}]}`)).is(http.StatusConflict)
	o.read().has(t, `spec: {rules: [{host: b}]}`)
}

func TestACallerWithOtherCredentialsDoesNotUseUpTheRefusal(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	stale := rescuedOver(s.client, o, func() { o.edit("%s", widgets.specEdit) })
	stranger := s.with("Authorization", "Bearer "+newAccount(t).BearerToken)
	stranger.put(o.path, stale).is(http.StatusConflict)
	stranger.put(o.path, stale).is(http.StatusForbidden)
	s.put(o.path, stale).is(http.StatusConflict)
	o.read().has(t, "%s", widgets.specEdit)
}
