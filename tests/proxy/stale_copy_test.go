package proxy

import (
	"net/http"
	"testing"

	"restatus.dev/tests/rig"
)

func startUnguarded(t *testing.T) sidecar {
	t.Helper()
	return startWith(t, rig.ProxyOptions{Upstream: cluster.Admin(), Unguarded: true})
}

// rescuedOver has a rescue step over an edit. It returns the caller's old copy under the answer's version.
func rescuedOver(caller client, o object, edit func()) doc {
	caller.t.Helper()
	ours := o.read().withCondition("Ours")
	edit()
	return ours.withVersionOf(caller.put(o.status, ours).rescued())
}

func TestAStaleCopyDoesNotUndoWhatARescueSteppedOver(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		guarded, unguarded, refusals := start(t), startUnguarded(t), 0
		for _, c := range []struct{ size, edit, field, subresource string }{
			{"{}", w.specEdit, "spec", ""},
			{ballast, w.specEdit, "spec", ""},
			{"{}", `metadata: {labels: {theirs: a}}`, "metadata.labels", ""},
			{"{}", `metadata: {finalizers: [test.dev/theirs]}`, "metadata.finalizers", ""},
			{`metadata: {annotations: {gone: a}}`, `metadata: {annotations: {gone: null}}`, "metadata.annotations", ""},
			{"{}", "", "status.conditions", "/status"},
			{ballast, "", "status.conditions", "/status"},
		} {
			survives := func(s sidecar, code int) bool {
				caller, o := s.speaking(w.encoding), create(t, w.kind, c.size)
				stale := rescuedOver(caller, o, func() {
					if c.edit == "" {
						o.addCondition("Theirs")
					} else {
						o.edit("%s", c.edit)
					}
				})
				before := o.read().text(c.field)
				if answer := caller.put(o.path+c.subresource, stale).is(code); code == http.StatusConflict {
					answer.isStatus().doc().has(t, `reason: Conflict`)
				}
				return o.read().text(c.field) == before
			}
			equal(t, c.field+" survives without the guard", survives(unguarded, http.StatusOK), false)
			equal(t, c.field+" survives with the guard", survives(guarded, http.StatusConflict), true)
			refusals++
		}
		guarded.counts(refusals, "restatus_stale_writes_refused_total", "resource="+w.resource)
	})
}

func TestAStaleCopyIsStillCaught(t *testing.T) {
	// Each takes the stale copy, does something that must not disarm the guard, and returns the copy.
	each(t, map[string]func(client, object, doc) doc{
		"after a harmless status write": func(c client, o object, stale doc) doc {
			stale = stale.withCondition("Next")
			return stale.withVersionOf(c.put(o.status, stale).ok())
		},
		"after a second rescue": func(c client, o object, stale doc) doc {
			stale = stale.withCondition("Next")
			o.touch()
			return stale.withVersionOf(c.put(o.status, stale).rescued()).set("metadata.labels", o.read().at("metadata.labels"))
		},
		"after a patch": func(c client, o object, stale doc) doc {
			patch := `metadata: {annotations: {ours: a}}`
			return stale.with("%s", patch).withVersionOf(c.patch(o.path, y("%s", patch)).ok())
		},
		"after a dry run of it": func(c client, o object, stale doc) doc {
			c.put(o.path+"?dryRun=All", stale)
			return stale
		},
		"after another client's fresh write": func(c client, o object, stale doc) doc {
			c.with("User-Agent", "another/1.0").put(o.path, o.read()).ok()
			return stale
		},
		"without its UID": func(_ client, _ object, stale doc) doc { return stale.with(`metadata: {uid: null}`) },
	}, func(t *testing.T, meanwhile func(client, object, doc) doc) {
		s := start(t)
		for _, w := range wires {
			caller, o := s.speaking(w.encoding), create(t, w.kind)
			stale := meanwhile(caller, o, rescuedOver(caller, o, func() { o.edit("%s", w.specEdit) }))
			caller.put(o.path, stale).is(http.StatusConflict)
			o.read().has(t, "%s", w.specEdit)
		}
	})
}

// The base of such a write holds their condition, so a merge alone would read it as removed on purpose.
func TestAStaleCopyThatConflictsIsNotRescuedIntoALostWrite(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		caller, o := start(t).speaking(w.encoding), create(t, w.kind)
		stale := rescuedOver(caller, o, func() { o.addCondition("Theirs") })
		o.touch()
		caller.put(o.status, stale.withCondition("Next")).is(http.StatusConflict)
		equal(t, "conditions", o.read().conditions(), "Theirs,Ours")
	})
}

func TestAStaleStatusWriteDoesNotUndoMetadataWhereStatusWritesIt(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		caller, o := start(t).speaking(encoding), create(t, services)
		stale := rescuedOver(caller, o, func() { o.edit(`metadata: {annotations: {theirs: a}}`) })
		caller.put(o.status, stale.withCondition("Next")).is(http.StatusConflict)
		o.read().has(t, `metadata: {annotations: {theirs: a}}`)
	})
}

func TestAStaleStatusWritePassesWhereItCannotUndoTheEdit(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	stale := rescuedOver(s.client, o, func() { o.edit(`{metadata: {labels: {theirs: a}}, spec: {size: 2}}`) })
	s.put(o.status, stale.withCondition("Next")).ok()
	o.read().has(t, `{metadata: {labels: {theirs: a}}, spec: {size: 2}}`)
}

func TestACallerThatTookTheWholeAnswerPasses(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		s, o := start(t), create(t, w.kind)
		caller := s.speaking(w.encoding)
		o.edit("%s", w.specEdit)
		o.touch()
		o.addCondition("Theirs")
		answer := caller.put(o.status, o.created.withCondition("Ours")).rescued()
		answer = caller.put(o.status, answer.withCondition("Next")).ok()
		caller.put(o.path, answer.with(`metadata: {finalizers: [test.dev/ours]}`)).ok()

		equal(t, "conditions", o.read().conditions(), "Theirs,Ours,Next")
		o.read().has(t, "%s", w.specEdit)
		equal(t, "refusals", s.metric("restatus_stale_writes_refused_total"), 0)
	})
}

func TestADeliberateRevertIsRefusedAtMostOnce(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		caller, o := start(t).speaking(w.encoding), create(t, w.kind)
		rescuedOver(caller, o, func() { o.edit("%s", w.specEdit) })
		revert := func() reply { return caller.put(o.path, caller.get(o.path).ok().set("spec", o.created["spec"])) }
		if revert().StatusCode != http.StatusOK {
			revert().ok()
		}
		equal(t, "spec", o.read()["spec"], o.created["spec"])
	})
}

func TestAStaleCopyInAnotherAPIVersionIsCaught(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, gadgets)
	stale := rescuedOver(s.client, o, func() { o.edit("%s", gadgets.specEdit) })
	s.put(inV2(o.path), stale.set("apiVersion", "proxy.test/v2")).is(http.StatusConflict)
	o.read().has(t, "%s", gadgets.specEdit)
}

func TestAStaleCopyThatAlsoEditsTheSameListIsCaught(t *testing.T) {
	type edits struct{ base, theirs, ours string }
	each(t, map[string]edits{
		"both append":            {`[{name: a, image: a, args: [x]}]`, `[{name: a, image: a, args: [x, theirs]}]`, `[{name: a, image: a, args: [x, ours]}]`},
		"both add the first":     {`[{name: a, image: a}]`, `[{name: a, image: a, args: [theirs]}]`, `[{name: a, image: a, args: [ours]}]`},
		"they removed an entry":  {`[{name: a, image: a, args: [x, z]}]`, `[{name: a, image: a, args: [x]}]`, `[{name: a, image: a, args: [x, z, ours]}]`},
		"other fields, one item": {`[{name: a, image: a}]`, `[{name: a, image: theirs}]`, `[{name: a, image: a, args: [ours]}]`},
		"we add an item first":   {`[{name: a, image: a}]`, `[{name: a, image: theirs}]`, `[{name: b, image: b}, {name: a, image: a}]`},
		"both add an item":       {`[{name: a, image: a}]`, `[{name: a, image: a}, {name: b, image: b}]`, `[{name: a, image: a}, {name: c, image: c}]`},
	}, func(t *testing.T, e edits) {
		containers := func(list string) string { return "spec: {template: {spec: {containers: " + list + "}}}" }
		for _, encoding := range encodings {
			caller, o := start(t).speaking(encoding), create(t, deployments, containers(e.base))
			stale := rescuedOver(caller, o, func() { o.edit("%s", containers(e.theirs)) })
			caller.put(o.path, stale.with("%s", containers(e.ours))).is(http.StatusConflict)
		}
	})
}

func TestACallerThatTookTheWholeAnswerIsRescuedAgain(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		caller, o := start(t).speaking(w.encoding), create(t, w.kind)
		o.addCondition("Theirs")
		answer := caller.put(o.status, o.created.withCondition("Ours")).rescued()
		o.touch()
		equal(t, "conditions", caller.put(o.status, answer.withCondition("Next")).rescued().conditions(), "Theirs,Ours,Next")
	})
}

// The controller fills in a default in memory, and means to store it after the status.
// This holds for JSON only: the spec in a protobuf status write cannot be read without its schema.
func TestAStaleCopyIsCaughtThoughTheCallerHadChangedThatFieldInIt(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, services)
	o.edit(`spec: {selector: {tier: chosen}}`)
	ours := o.created.with(`spec: {selector: {tier: default}}`).withCondition("Ours")
	s.put(o.path, ours.withVersionOf(s.put(o.status, ours).rescued())).is(http.StatusConflict)
	o.read().has(t, `spec: {selector: {tier: chosen}}`)
}

func TestAStaleCopyIsCaughtAfterAnOverwriteWithoutABase(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		s, tap := startTapped(t, "--strategy", "overwrite")
		tap.on(readBase, func(e exchange) { e.fail(http.StatusForbidden) })
		caller := s.speaking(w.encoding)
		for _, edit := range []string{w.specEdit, `metadata: {labels: {theirs: a}}`} {
			o := create(t, w.kind)
			caller.put(o.path, rescuedOver(caller, o, func() { o.edit("%s", edit) })).is(http.StatusConflict)
			o.read().has(t, "%s", edit)
		}
	})
}

func TestACallerThatTookBothAnswersPassesAfterTwoRescuesOverOneField(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		caller, o := start(t).speaking(encoding), create(t, deployments)
		answer := o.created
		for _, replicas := range []int{2, 3} {
			o.edit(`spec: {replicas: %d}`, replicas)
			answer = caller.put(o.status, answer.withCondition(unique("Step"))).rescued()
		}
		caller.put(o.path, answer.with(`metadata: {finalizers: [test.dev/ours]}`)).ok().has(t, `spec: {replicas: 3}`)
	})
}
