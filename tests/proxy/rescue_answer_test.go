package proxy

import (
	"net/http"
	"net/url"
	"testing"
)

// unmarked is an answer without its marker.
func (d doc) unmarked() doc { return d.with(`metadata: {selfLink: null}`) }

func TestTheAnswerIsBaseWithTheCallersChangeAndNothingOfTheirs(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		s := start(t)
		for _, size := range []string{"{}", ballast} {
			o := create(t, w.kind, size, `metadata: {finalizers: [test.dev/hold]}`)
			o.edit("%s", w.specEdit)
			o.edit(`metadata: {labels: {theirs: a}, annotations: {theirs: a}}`)
			o.addCondition("Theirs")
			o.remove()
			caller := s.speaking(w.encoding)
			// The server discards a spec that is sent with a status.
			answer := caller.put(o.status, o.created.with("%s", otherSpec[w.resource]).withCondition("Ours")).rescued()

			want := o.created.set("status.conditions", []any{o.read().list("status.conditions")[1]})
			equal(t, "the answer", plain(answer.unmarked()), plain(want))
			link := try(url.Parse(answer.text("metadata.selfLink")))(t)
			equal(t, "the marker's path", link.Path, o.path)
			equal(t, "what the marker leads to", caller.get(link.String()).ok().version(), o.read().version())
		}
	})
}

func TestTheAnswerIsJSONUnlessOnlyProtobufIsAccepted(t *testing.T) {
	type accepting struct{ accept, want string }
	each(t, map[string]accepting{
		"client-go":          {protobufType + "," + jsonType, jsonType},
		"controller-runtime": {protobufType + ", */*", jsonType},
		"CBOR first":         {"application/cbor," + jsonType + ";q=0.9", jsonType},
		"a table first":      {jsonType + ";as=Table;v=v1;g=meta.k8s.io," + jsonType, jsonType},
		"protobuf alone":     {protobufType, protobufType},
	}, func(t *testing.T, a accepting) {
		caller, o := start(t).speaking(protobufType).with("Accept", a.accept), create(t, deployments)
		o.addCondition("Theirs")
		answer := caller.put(o.status, o.created.withCondition("Ours"))
		equal(t, "Content-Type", answer.Header.Get("Content-Type"), a.want)
		answer.rescued().has(t, `{apiVersion: apps/v1, kind: Deployment}`)
		equal(t, "conditions", caller.put(o.status, answer.doc().withCondition("Next")).rescued().conditions(), "Ours,Next")
	})
}

func TestARescueThatCouldNotBeAnsweredInProtobufIsNotSent(t *testing.T) {
	t.Parallel()
	o := create(t, services)
	theirs := o.addCondition("Theirs")
	start(t).with("Accept", protobufType).put(o.status, o.created.withCondition("Ours")).returned("encoding")
	equal(t, "the stored object", o.read(), theirs)
}

func TestTheAnswerShowsTheServersDefaultsAndPruning(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, edit := range []func(object){func(o object) { o.touch() }, func(o object) { o.addCondition("Theirs") }} {
		o := create(t, gadgets)
		edit(o)
		// A custom resource's status subresource ignores metadata.
		ours := o.created.with(`{metadata: {labels: {ours: a}}, status: {ports: [{name: a, unknown: 1}]}}`)
		answer := s.put(o.status, ours).rescued()
		answer.has(t, `{metadata: {labels: null}, status: {conditions: null, ports: [{name: a, state: unknown}]}}`)
		s.put(o.status, answer.with(`status: {ports: [{name: a, state: up}]}`)).rescued()
	}
}

func TestTheServersOwnAnswerGoesBackIfNothingWasSkipped(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		caller, o := start(t).speaking(w.encoding), create(t, w.kind)
		o.touch()
		o.edit(`metadata: {labels: null}`)
		answer := caller.put(o.status, o.created.withCondition("Ours")).rescued()
		equal(t, "the answer", plain(answer), plain(o.read()))
		caller.put(o.path, answer.with(finalizer)).ok()
	})
}

func TestWithoutABaseTheAnswerIsTheCallersBodyAndOpensNothing(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		s, tap := startTapped(t, "--strategy", "overwrite")
		tap.on(readBase, func(e exchange) { e.fail(http.StatusForbidden) })
		caller, o := s.speaking(w.encoding), create(t, w.kind)
		o.edit("%s", w.specEdit)
		answer := caller.put(o.status, o.created.withCondition("Ours")).rescued()
		equal(t, "the answer without its status", plain(answer.unmarked().set("status", nil)), plain(o.created.set("status", nil)))
		equal(t, "conditions", answer.conditions(), "Ours")
		caller.put(o.path, answer.with(finalizer)).is(http.StatusConflict)
	})
}
