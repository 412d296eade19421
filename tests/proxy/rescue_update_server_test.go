package proxy

import (
	"encoding/base64"
	"net/http"
	"testing"

	"restatus.dev/tests/rig"
)

// These tests are about what the API server itself does around an update.

// A typed client leaves out a field that has its zero value, and the server fills the default in again.
func TestADefaultThatTheClientOmitsComesBack(t *testing.T) {
	t.Parallel()
	s, o := start(t, everyScope), create(t, gadgets)
	ours := o.created.with(`spec: {paused: null}`).with(finalizer)
	o.touch()
	s.put(o.path, ours).rescued().has(t, `spec: {paused: false}`)
	o.read().has(t, `{metadata: {generation: 1}, spec: {paused: false}}`)

	// restatus has no schema, so the omitted field looks like a change of the spec. It must not undo the other writer's.
	o = create(t, gadgets)
	ours = o.created.with(`spec: {paused: null}`).with(finalizer)
	o.edit(`spec: {size: 2}`)
	s.put(o.path, ours).returned("collision")
	disjoint := start(t, everyScope, "--strategy=disjoint")
	disjoint.put(o.path+"?dryRun=All", ours).rescued().has(t, `spec: {size: 1, paused: false}`)
	o.edit(`spec: {paused: true}`)
	disjoint.put(o.path, ours).returned("collision")
}

func TestAnOlderClientDropsOnlyTheFieldsThatItWouldHaveDroppedDirectly(t *testing.T) {
	t.Parallel()
	s := start(t, everyScope, "--strategy=disjoint")
	o := create(t, widgets, `spec: {unknown: old}`)
	o.edit(`spec: {newer: theirs}`)
	s.put(o.path, o.created.with(`spec: {unknown: null}`).with(finalizer)).rescued()
	o.read().has(t, `spec: {size: 1, unknown: null, newer: theirs}`)

	o = create(t, widgets, `spec: {unknown: old}`)
	o.edit(`spec: {unknown: theirs}`)
	s.put(o.path, o.created.with(`spec: {unknown: null}`).with(finalizer)).returned("collision")
}

func TestAChangeOfAnImmutableFieldSurfacesOnTheNextFreshUpdate(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		s, o := start(t, everyScope), create(t, deployments)
		const edit = `spec: {selector: {matchLabels: {app: b}}, template: {metadata: {labels: {app: b}}}}`
		theirs := o.touch()
		s.speaking(encoding).put(o.path, o.created.with(edit)).returned("rejected")
		s.speaking(encoding).put(o.path, theirs.with(edit)).is(http.StatusUnprocessableEntity)
		eventually(t, "entries in the log", 1, func() int { return len(s.mentions(o)) })
		contains(t, s.mentions(o)[0], "code:422")
	})
}

// The caller's copy has no node, which the server would refuse as a change of an immutable field.
func TestAFinalizerIsAddedToAPodThatWasBoundMeanwhile(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		o := createPod(t)
		o.rival.post(o.path+"/binding", y(`{apiVersion: v1, kind: Binding, metadata: {name: %s}, target: {name: a}}`, o.name)).is(http.StatusCreated)
		caller := start(t, everyScope).speaking(encoding).with("User-Agent", "first/1.0")
		caller.put(o.path, o.created.with(finalizer)).rescued().has(t, `spec: {nodeName: null}`)
		o.read().has(t, `{metadata: {finalizers: [test.dev/ours]}, spec: {nodeName: a}}`)

		// Now add a finalizer in a follow-up, with client-go's Accept header.
		caller = start(t).speaking(encoding).with("Accept", encoding+","+jsonType)
		answer := caller.put(o.status, o.created.withCondition("Gate")).rescued()
		caller.put(o.path, answer.with(`metadata: {finalizers: [test.dev/next]}`)).rescued()
		o.read().has(t, `{metadata: {finalizers: [test.dev/ours, test.dev/next]}, spec: {nodeName: a}}`)
	})
}

func TestAServiceKeepsWhatTheServerAllocated(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		const wanted = `spec: {clusterIP: null, clusterIPs: null, type: NodePort, ports: [{port: 80}]}`
		allocated := func(d doc) string { return d.text("spec.clusterIP") + " " + d.list("spec.ports")[0].text("nodePort") }
		o := create(t, services, wanted)
		o.addCondition("Theirs")
		answer := start(t, everyScope).speaking(encoding).put(o.path, o.created.with(wanted).with("%s", services.specEdit)).rescued()

		contains(t, allocated(o.created), "10.0.")
		equal(t, "the answer's address and port", allocated(answer), allocated(o.created))
		equal(t, "the stored address and port", allocated(o.read()), allocated(o.created))
		o.read().has(t, "%s", services.specEdit)
	})
}

func TestNoLogOrReportHoldsAValueOfASecret(t *testing.T) {
	each(t, map[string][]string{"explained": nil, "rescued": {everyScope, "--rule=secrets=disjoint"}}, func(t *testing.T, flags []string) {
		s := start(t, append(flags, "--log-level=trace")...)
		value := base64.StdEncoding.EncodeToString([]byte("classified"))
		for _, encoding := range encodings {
			o := create(t, secrets, `stringData: {token: classified-1}`)
			o.edit(`stringData: {token: classified-2}`)
			caller := s.speaking(encoding)
			caller.put(o.path, o.created.with(`stringData: {token: classified-3}`)).is(http.StatusConflict)
			if answer := caller.put(o.path, o.created.with(`data: {other: %q}`, value)); flags != nil {
				answer.rescued()
				o.read().has(t, `data: {other: %q, token: %q}`, value, base64.StdEncoding.EncodeToString([]byte("classified-2")))
			}
		}
		s.counts(4, "restatus_update_conflicts_total")
		shown := s.report() + s.report("-o", "json") + try(rig.Get(patient(t), s.AdminURL+"/conflicts"))(t) + try(rig.Get(patient(t), s.AdminURL+"/metrics"))(t)
		s.Stop()
		s.logs("data.token")
		lacks(t, s.Output()+shown, "classified", value[:12])
	})
}

func TestTheLastFinalizersRemovalStillDeletesTheObject(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		caller := start(t, everyScope).speaking(w.encoding)
		for _, remove := range []func(object, doc) reply{
			func(o object, base doc) reply {
				return caller.put(o.path, base.with(`metadata: {finalizers: [test.dev/theirs]}`))
			},
			func(o object, base doc) reply {
				return caller.patch(o.path, y(`metadata: {finalizers: [test.dev/theirs]}`).withVersionOf(base))
			},
		} {
			o := create(t, w.kind, `metadata: {finalizers: [test.dev/ours, test.dev/theirs]}`)
			o.remove()
			base := o.read()
			theirs := o.edit(finalizer)
			equal(t, "the answer's version", remove(o, base).rescued().version(), theirs.version())
			o.rival.get(o.path).is(http.StatusNotFound)
		}
	})
}
