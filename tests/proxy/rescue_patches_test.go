package proxy

import (
	"net/http"
	"testing"
)

func TestALockedPatchNeedsNoRightToUpdate(t *testing.T) {
	t.Parallel()
	account := newAccount(t, may("list", "widgets"), may("patch", "widgets"), may("patch", "widgets/status"))
	s, o := startBefore(t, account.Config, everyScope), create(t, widgets)
	s.put(o.path, o.created).is(http.StatusForbidden)

	o.edit(`metadata: {finalizers: [test.dev/theirs]}`)
	s.patch(o.path, y(finalizer).withVersionOf(o.created)).rescued().isTrue(o)
	base := o.read()
	o.addCondition("Theirs")
	s.patch(o.status, doc{}.withCondition("Ours").withVersionOf(base)).rescued()

	o.read().has(t, `metadata: {finalizers: [test.dev/theirs, test.dev/ours]}`)
	equal(t, "conditions", o.read().conditions(), "Theirs,Ours")
	s.counts(2, "restatus_update_conflicts_total", "verb=patch", "outcome=rescued")
}

func TestARetriedPatchIsLockedOnTheirs(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		s, tap := startTapped(t, everyScope)
		o := create(t, w.kind, `metadata: {labels: {old: a}}`)
		o.editSpec()
		o.edit(`metadata: {finalizers: [test.dev/first]}`)
		tap.on(retry, func(e exchange) {
			tap.on(retry, nil)
			o.edit(`metadata: {finalizers: [test.dev/first, test.dev/second]}`)
			e.forward()
		})
		patch := y(`metadata: {finalizers: [test.dev/ours], labels: {old: null}}`).withVersionOf(o.created)
		s.speaking(w.encoding).patch(o.path, patch).rescued().has(t, `metadata: {finalizers: [test.dev/ours], labels: null}`)
		o.read().has(t, `metadata: {finalizers: [test.dev/first, test.dev/second, test.dev/ours], labels: null}`)
	})
}

func TestOtherPatchTypesAndFieldManagerConflictsAreReturned(t *testing.T) {
	t.Parallel()
	s, tap := startTapped(t, everyScope, "--strategy=overwrite")
	o := create(t, services)
	o.touch()
	applied := services.manifest().set("metadata.name", o.name).with("%s", services.specEdit)
	for mediaType, body := range map[string][]byte{
		"application/strategic-merge-patch+json": y(finalizer).withVersionOf(o.created).json(),
		"application/json-patch+json":            []byte(`[{"op":"replace","path":"/metadata/resourceVersion","value":"` + o.created.version() + `"}]`),
		"application/apply-patch+yaml":           applied.json(),
	} {
		s.with("Content-Type", mediaType).send(http.MethodPatch, o.path+"?fieldManager=ours", body).is(http.StatusConflict)
	}
	s.counts(3, "restatus_other_conflicts_total", "verb=patch")
	equal(t, "requests", len(tap.requests()), 3)
}
