package proxy

import (
	"net/http"
	"net/url"
	"testing"
)

// unmarked is an answer without its marker.
func (d doc) unmarked() doc { return d.with(`metadata: {selfLink: null}`) }

// isTrue checks that an answer is the stored object with a marker.
func (d doc) isTrue(o object) {
	t := o.rival.t
	t.Helper()
	equal(t, "the answer", plain(d.unmarked()), plain(o.read()))
	contains(t, d.text("metadata.selfLink"), o.path+"?restatus=", "resourceVersion="+d.version())
}

func TestTheAnswerIsTrueIfTheSpecWasLeftAlone(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		s := start(t, everyScope)
		for _, accept := range []string{w.encoding, w.encoding + ", */*"} {
			caller, o := s.speaking(w.encoding).with("Accept", accept), create(t, w.kind, ballast)
			o.touch()
			caller.put(o.status, o.contestedWrite()).rescued().isTrue(o)
			caller.put(o.path, o.staleWrite().with(finalizer)).rescued().isTrue(o)
			caller.patch(o.path, y(`metadata: {labels: {ours: a}}`).withVersionOf(o.staleWrite())).rescued().isTrue(o)
		}
	})
}

// fabric8 returns the answer as a separate object, so a new spec in it does no harm.
func TestFabric8GetsATrueAnswerWhateverChanged(t *testing.T) {
	each(t, map[string]func(sidecar) client{
		"known by its User-Agent": func(s sidecar) client { return s.with("User-Agent", fabric8) },
		"known by its WebSocket watch": func(s sidecar) client {
			caller := s.with("User-Agent", "renamed/1.0")
			caller.webSocket(secrets.in("default") + "?watch=true&fieldSelector=metadata.name%3Dnone")
			return caller
		},
	}, func(t *testing.T, connect func(sidecar) client) {
		s := start(t)
		caller := connect(s)
		for _, edit := range []func(object){func(o object) { o.editSpec() }, object.remove} {
			o, other := create(t, widgets, finalizer), create(t, widgets, finalizer)
			edit(o)
			edit(other)
			caller.put(o.status, o.created.withCondition("Ours")).rescued().isTrue(o)
			answer := s.put(other.status, other.created.withCondition("Ours")).rescued()
			equal(t, "the version that another caller is shown", answer.version(), other.created.version())
		}
	})
}

// Deployments count an annotation as a new generation.
func TestTheAnswerToANewImageDoesNotSayThatItsRolloutIsDone(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		o := create(t, deployments)
		base := o.editStatus(`observedGeneration: 1`)
		o.edit(`metadata: {annotations: {note: a}}`)
		ours := base.with(`spec: {template: {spec: {containers: [{name: a, image: new}]}}}`)
		start(t, everyScope).speaking(encoding).put(o.path, ours).rescued().has(t, `{metadata: {generation: 3}, status: {observedGeneration: 1}}`)
	})
}

func TestAHiddenAnswerIsBaseWithTheCallersChangeAndNothingOfTheirs(t *testing.T) {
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
		o.editSpec()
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
	o.editSpec()
	theirs := o.addCondition("Theirs")
	start(t).with("Accept", protobufType).put(o.status, o.created.withCondition("Ours")).returned("encoding")
	equal(t, "the stored object", o.read(), theirs)
}

func TestAHiddenAnswerShowsTheServersDefaultsAndPruning(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, edit := range []func(object){func(o object) { o.touch() }, func(o object) { o.addCondition("Theirs") }} {
		o := create(t, gadgets)
		o.editSpec()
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

func TestWithoutABaseTheAnswerIsTrueAndAllOfTheSpecIsFenced(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		s, tap := startTapped(t, "--strategy", "overwrite")
		tap.on(readBase, func(e exchange) { e.fail(http.StatusForbidden) })
		caller, o := s.speaking(w.encoding), create(t, w.kind)
		o.editSpec()
		answer := caller.put(o.status, o.created.withCondition("Ours")).rescued()
		answer.isTrue(o)
		caller.put(o.path, o.created.withVersionOf(answer)).returned("unseen_change")
		caller.put(o.status, answer.withCondition("Next")).ok()
	})
}
